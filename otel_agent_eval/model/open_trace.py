"""A run that is still going, as `current_trace` gives it."""

from collections.abc import Callable, Iterable
from functools import cached_property

from otel_agent_eval.model.score import Score
from otel_agent_eval.model.span import Span
from otel_agent_eval.model.trace import Trace

# Given a feedback's name and the work of scoring, it does that work as a step of the run.
RunCheck = Callable[[str, Callable[[], Score]], Score]


class OpenTrace(Trace):
    """Its spans are read and masked on first use, since most callers want only the id."""

    def __init__(self, trace_id: str, read: Callable[[], Iterable[Span]], check: RunCheck) -> None:
        self._trace_id = trace_id
        self._read = read
        self.check = check

    @property
    def trace_id(self) -> str:
        return self._trace_id

    @cached_property
    def spans(self) -> tuple[Span, ...]:
        return Trace(self._read()).spans
