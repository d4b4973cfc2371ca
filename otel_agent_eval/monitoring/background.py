"""Repeats a job on a thread of its own, for as long as `serve` runs."""

import logging
import threading
import time
from collections.abc import Callable
from typing import Self

logger = logging.getLogger("otel_agent_eval")

_REST_PER_RUN = 10  # so that a job takes about a tenth of the time at most
_LONGEST_REST_SECONDS = 60.0
_CLOSE_SECONDS = 15.0


class Repeating:
    def __init__(self, job: Callable[[], object], *, seconds: float, failure: str) -> None:
        """It rests at least `seconds` between runs. `failure` says what a failed run means."""
        self.problem: str | None = None  # why the last run failed
        self._job, self._seconds, self._failure = job, seconds, failure
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._run, name=__name__, daemon=True)

    def start(self) -> Self:
        self._thread.start()
        return self

    def close(self) -> None:
        self._closed.set()
        if self._thread.is_alive():
            self._thread.join(_CLOSE_SECONDS)

    def stop_if_closed(self) -> None:
        """For a long job to call now and then."""
        if self._closed.is_set():
            raise InterruptedError

    def _run(self) -> None:
        rest = 0.0
        while not self._closed.wait(rest):
            began = time.monotonic()
            try:
                self._job()
                self.problem = None
            except InterruptedError:
                pass
            except Exception as error:  # the disk, or the network, may come back
                if (problem := f"{self._failure}: {error}") != self.problem:
                    logger.warning("%s", problem)
                self.problem = problem
            took = time.monotonic() - began
            rest = min(max(self._seconds, took * _REST_PER_RUN), _LONGEST_REST_SECONDS)
