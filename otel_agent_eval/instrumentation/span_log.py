"""Holds a run's spans until it ends, so that the run can look at itself."""

import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from opentelemetry.sdk.trace import ReadableSpan

# Past either, the oldest spans go. The latest prompt still holds what the model was shown.
MAX_SPANS = 2000
MAX_CHARACTERS = 16_000_000


@dataclass
class Reported:
    """What has been said of a slow run, and when. See progress.py."""

    entry: ReadableSpan | None = None
    span_ids: set[int] = field(default_factory=set)
    state: str | None = None
    at: float = 0.0
    progress: object = None
    progress_at: float = 0.0


class SpanLog:
    reported: Reported | None = None
    labels: Callable[[], dict[str, Any]] = dict  # the run's user and the like, as known so far

    def __init__(self) -> None:
        self.open: dict[int, ReadableSpan] = {}  # by span id
        self.pending: dict[int, dict[str, Any]] = {}  # what a step will put on its span as it ends
        self._ended: deque[tuple[ReadableSpan, int]] = deque()
        self._characters = 0
        self.progress = 0  # counts the spans that have ended, and the tokens that were streamed
        self._lock = threading.RLock()  # the garbage collector may end a span at any time

    def end(self, span_id: int, span: ReadableSpan, characters: int) -> None:
        with self._lock:
            self.open.pop(span_id, None)
            self.pending.pop(span_id, None)
            self._ended.append((span, characters))
            self._characters += characters
            self.progress += 1
            while len(self._ended) > MAX_SPANS or self._characters > MAX_CHARACTERS:
                self._characters -= self._ended.popleft()[1]

    def snapshot(self) -> list[tuple[ReadableSpan, dict[str, Any]]]:
        """Each span, with the attributes that are not on it yet."""
        with self._lock:
            spans = [*(span for span, _ in self._ended.copy()), *self.open.copy().values()]
            return [(span, dict(self.pending.get(span.context.span_id, ()))) for span in spans]

    def clear(self) -> None:
        with self._lock:
            self.open.clear()
            self.pending.clear()
            self._ended.clear()
            self.labels, self.reported = dict, None
            self._characters = 0
