"""Scores and examines records in the background as they reach a store.

The store is the only queue, so ingest never waits, and a restart finds what was left undone.
"""

import hashlib
import logging
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

from filelock import FileLock, Timeout

from otel_agent_eval.diagnosis.finding import Detect, as_detectors
from otel_agent_eval.feedback.definition import as_feedbacks
from otel_agent_eval.judges.cache import fingerprint
from otel_agent_eval.model import InputError
from otel_agent_eval.scoring import batch
from otel_agent_eval.scoring.daemon_pool import let_the_process_exit
from otel_agent_eval.store import Store, examining, storage_of
from otel_agent_eval.store.files.layout import Layout

logger = logging.getLogger("otel_agent_eval")

_POLL_SECONDS = 0.5
_REST_PER_SEARCH = 20  # so that looking for work takes at most a twentieth of the time
_REST_PER_EXAMINATION = 4
_TURN_SECONDS = 5.0  # spent on a backlog before looking for newer records
_RETRY_SECONDS = 30.0
_CLOSE_SECONDS = 10.0


@dataclass(frozen=True, kw_only=True)
class ScoringState:
    sampling: float
    pending: int  # records, as of the last search
    problem: str | None  # why it has stopped, until a retry succeeds


class OnlineScorer:
    """OnlineScorer("traces.duckdb", [feedback.groundedness()], sampling=0.1).start()"""

    def __init__(
        self,
        database: str | os.PathLike[str],
        feedbacks: Iterable[Callable[..., Any]],
        sampling: float = 1.0,
        *,
        app: str | None = None,
        concurrency: int | None = None,
        detectors: Iterable[Detect] = (),
    ) -> None:
        if isinstance(sampling, bool) or not (
            isinstance(sampling, int | float) and 0 <= sampling <= 1
        ):
            raise InputError(f"the share of records to score is from 0 to 1, not {sampling!r}")
        self._store = Store(database)
        self._feedbacks = as_feedbacks(feedbacks)
        # A detector that failed would fail again at each look.
        self._scope = examining.Scope(
            detectors=as_detectors(detectors), app=app, retry_failed=False
        )
        self._sampling = sampling
        self._app = app
        is_paid = any(each.judge not in (None, "local") for each in self._feedbacks)
        # The local judge gets one thread, to leave the other cores to the agent.
        self._concurrency = concurrency or (
            batch.default_concurrency(self._feedbacks) if is_paid else 1
        )
        # Workers of one agent share a store. They take turns, or each would pay for every record.
        job = fingerprint(app, sorted((each.name, each.judge or "") for each in self._feedbacks))
        self._lock_file = Layout(self._store.path).root / f"scoring-{job[:12]}.lock"
        # Rests go by the quicker of the last two searches, so that one slow search stalls nothing.
        self._search_seconds = deque([0.0], maxlen=2)
        self._examine_at = 0.0
        self._pending = 0
        self._problem: str | None = None
        self._closed = threading.Event()
        self._thread = threading.Thread(
            target=self._run, name="otel_agent_eval.online", daemon=True
        )

    @property
    def state(self) -> ScoringState:
        return ScoringState(sampling=self._sampling, pending=self._pending, problem=self._problem)

    @property
    def _has_work(self) -> bool:
        return bool((self._feedbacks and self._sampling) or self._scope.detectors)

    def start(self) -> Self:
        if self._has_work:
            self._thread.start()
        return self

    def close(self) -> None:
        """Stops after the records in hand. The rest wait in the store for the next start."""
        self._closed.set()
        if self._thread.is_alive():
            self._thread.join(_CLOSE_SECONDS)
        if self._thread.is_alive():
            let_the_process_exit()

    def catch_up(self, seconds: float) -> bool:
        """Scores what is stored now, and says if that took less than `seconds`. Never raises."""
        try:
            return self._take_turn(seconds, wait=seconds, is_stopped=lambda: False)
        except Exception as error:
            self._report(error)
            return False

    def _run(self) -> None:
        rest = 0.0
        while not self._closed.wait(rest) and not _is_exiting():
            try:
                turn = max(_TURN_SECONDS, min(self._search_seconds) * _REST_PER_SEARCH)
                began = time.monotonic()
                self._take_turn(turn, wait=0, is_stopped=self._closed.is_set)
                pause = max(_POLL_SECONDS, min(self._search_seconds) * _REST_PER_SEARCH)
                rest, self._problem = max(pause - (time.monotonic() - began), 0), None
            except Exception as error:  # a judge's server, or the disk, may come back
                if not _is_exiting():
                    self._report(error)
                rest = _RETRY_SECONDS

    def _take_turn(self, seconds: float, *, wait: float, is_stopped: Callable[[], bool]) -> bool:
        """Newest first, so that a backlog never holds up what is happening now."""
        deadline = time.monotonic() + seconds
        if not (self._has_work and self._store.exists()):
            return True
        with suppress(Timeout), FileLock(self._lock_file, timeout=wait):
            todo = self._search() if self._feedbacks else {}
            self._pending = len(todo)
            while todo and time.monotonic() < deadline and not is_stopped():
                size = 1 if _is_exiting() else 4 * self._concurrency
                self._score(dict(todo.popitem() for _ in range(min(size, len(todo)))))
                self._pending = len(todo)
            if is_stopped() or (not wait and time.monotonic() < self._examine_at):
                return False
            return self._examine(deadline, is_stopped) and not todo
        return False

    def _examine(self, deadline: float, is_stopped: Callable[[], bool]) -> bool:
        """Every record, sampled or not, since it calls no model."""
        began, storage = time.monotonic(), storage_of(self._store)
        seconds = max(deadline - began, _POLL_SECONDS)
        is_done = examining.examine(storage, self._scope, seconds=seconds, is_stopped=is_stopped)
        self._examine_at = time.monotonic() + (time.monotonic() - began) * _REST_PER_EXAMINATION
        return is_done

    def _search(self) -> batch.Unscored:
        began = time.monotonic()
        # An error that was tried again at each look would be paid for without end.
        found = batch.unscored(self._store, self._feedbacks, app=self._app, retry_errors=False)
        todo = {key: found[key] for key in found if is_sampled(key, self._sampling)}
        self._search_seconds.append(time.monotonic() - began)
        return todo

    def _score(self, todo: batch.Unscored) -> None:
        if not _is_exiting():
            batch.score_records(self._store, todo, concurrency=self._concurrency)
            return
        for trace in self._store.traces(todo):  # no thread pool takes work any more
            self._store.add_scores(batch.score_trace(trace, todo[trace.trace_id]))

    def _report(self, error: Exception) -> None:
        if str(error) != self._problem:
            self._problem = str(error)
            logger.warning("records are not being scored, and will wait in the store: %s", error)


def is_sampled(trace_id: str, rate: float) -> bool:
    """The same in every process. Hashed, since a trace sampler may have chosen by the id's bits."""
    return int.from_bytes(hashlib.blake2b(trace_id.encode(), digest_size=6).digest()) < rate * 2**48


def _is_exiting() -> bool:
    return not threading.main_thread().is_alive()
