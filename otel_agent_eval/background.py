"""Repeats a job on a thread of its own, with rests in proportion to what it costs."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Self

logger = logging.getLogger("otel_agent_eval")

_CLOSE_SECONDS = 10.0


class Repeating:
    def __init__(
        self,
        job: Callable[[], float | None],
        *,
        seconds: float,
        failure: str,
        rest_per_run: float = 10,
        longest_rest: float = 60,
        retry_seconds: float = 0,
    ) -> None:
        """It rests `rest_per_run` times as long as a run takes, from `seconds` to `longest_rest`.

        A job may return the seconds that it needs a rest for. Its other time then counts as rest.
        `failure` says what a failed run means. After one it waits at least `retry_seconds`.
        """
        self.error: str | None = None  # why the last run failed
        self.closed = threading.Event()
        self._job, self._failure = job, failure
        self._shortest, self._longest, self._retry_seconds = seconds, longest_rest, retry_seconds
        self._rest_per_run = rest_per_run
        # Rests go by the quicker of the last two runs, so that one slow run stalls nothing.
        self._costs = deque([0.0], maxlen=2)
        self._thread = threading.Thread(target=self._run, name=__name__, daemon=True)

    @property
    def problem(self) -> str | None:
        return None if self.error is None else f"{self._failure}: {self.error}"

    @property
    def rest(self) -> float:
        """In seconds, at the job's present cost."""
        return min(max(self._shortest, min(self._costs) * self._rest_per_run), self._longest)

    def start(self, *, after: float = 0) -> Self:
        self._delay = after
        self._thread.start()
        return self

    def close(self, seconds: float | None = _CLOSE_SECONDS) -> bool:
        """Waits that long for a run to end, and says whether it did."""
        self.closed.set()
        if self._thread.is_alive():
            self._thread.join(seconds)
        return not self._thread.is_alive()

    def stop_if_closed(self) -> None:
        """For a long job to call now and then."""
        if self.closed.is_set():
            raise InterruptedError

    def report(self, error: Exception) -> None:
        """Logs a failure, unless it is the same as the last."""
        if str(error) != self.error:
            self.error = str(error)
            logger.warning("%s", self.problem)

    def _run(self) -> None:
        rest = self._delay
        while not self.closed.wait(rest):
            began, cost, at_least = time.monotonic(), None, 0.0
            try:
                cost = self._job()
                self.error = None
            except InterruptedError:
                pass
            except Exception as error:  # the disk, or the network, may come back
                self.report(error)
                at_least = self._retry_seconds
            took = time.monotonic() - began
            self._costs.append(took if cost is None else cost)
            rest = max(self.rest - (took - self._costs[-1]), at_least)
