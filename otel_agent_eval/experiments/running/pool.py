"""Works through an experiment's cases, so many at a time, and gives up on those that hang."""

import threading
import time
from collections import deque
from collections.abc import Iterator
from contextvars import copy_context

from otel_agent_eval.experiments.running.attempts import Abandoned, Attempt
from otel_agent_eval.experiments.running.targets import Target
from otel_agent_eval.scoring.daemon_pool import let_the_process_exit

_WATCH_SECONDS = 0.05
_BACKLOG = 1024  # ended runs that wait to be stored; past it, no new one starts


class Pool:
    """Its threads are daemons that fetch their own work, so neither a hung case nor a slow disk
    holds up the rest. With no threads, cases run in the caller's.
    """

    def __init__(self, target: Target, attempts: Iterator[Attempt], threads: int) -> None:
        self._target, self._attempts, self._threads = target, attempts, threads
        self._context = copy_context()
        self._changed = threading.Condition()
        self._running: set[Attempt] = set()
        self._ended: deque[Attempt] = deque()
        self._is_drained = self._has_abandoned = False
        self._interrupt: BaseException | None = None

    def batches(self) -> Iterator[list[Attempt]]:
        """The runs that ended since the last batch. While there are none, batches are empty."""
        if not self._threads:
            for attempt in self._attempts:
                self._run(attempt)
                yield [attempt]
            return
        for _ in range(self._threads):
            self._start_worker()
        while True:
            self._time_out()
            with self._changed:
                is_done = self._changed.wait_for(self._is_done, _WATCH_SECONDS)
            if self._interrupt is not None:
                raise self._interrupt
            yield self._take()
            if is_done:
                return

    def close(self) -> list[Attempt]:
        """Drops the runs in progress, and returns those that had ended."""
        with self._changed:
            self._is_drained = True
            running = list(self._running)
        for attempt in running:
            attempt.abandon(Abandoned("the experiment was interrupted"))
        if running or self._has_abandoned:
            let_the_process_exit()
        return self._take()

    def _is_done(self) -> bool:
        return self._interrupt is not None or (self._is_drained and not self._running)

    def _take(self) -> list[Attempt]:
        with self._changed:
            ended, self._ended = list(self._ended), deque()
            self._changed.notify_all()
        return ended

    def _time_out(self) -> None:
        now = time.monotonic()
        with self._changed:
            late = [attempt for attempt in self._running if attempt.deadline < now]
        for attempt in late:
            if attempt.time_out():
                self._has_abandoned = True
                self._hand_in(attempt)
                self._start_worker()

    def _start_worker(self) -> None:
        threading.Thread(target=self._work, name="otel_agent_eval.case", daemon=True).start()

    def _work(self) -> None:
        try:
            # A worker whose run was abandoned has been replaced.
            while (attempt := self._next()) and self._run(attempt):
                self._hand_in(attempt)
        except Abandoned:
            pass
        except BaseException as error:
            with self._changed:
                self._interrupt, self._is_drained = error, True
                self._changed.notify_all()

    def _run(self, attempt: Attempt) -> bool:
        return self._context.copy().run(attempt.run, self._target.name, self._target.run)

    def _next(self) -> Attempt | None:
        with self._changed:
            self._changed.wait_for(lambda: len(self._ended) < _BACKLOG or self._is_drained)
            if attempt := None if self._is_drained else next(self._attempts, None):
                self._running.add(attempt)
            else:
                self._is_drained = True
                self._changed.notify_all()
            return attempt

    def _hand_in(self, attempt: Attempt) -> None:
        with self._changed:
            self._running.discard(attempt)
            self._ended.append(attempt)
            if self._is_done():
                self._changed.notify_all()
