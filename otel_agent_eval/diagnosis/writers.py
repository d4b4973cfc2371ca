"""Finds the span to blame for some words of the answer, when a score names none."""

from functools import cached_property

from otel_agent_eval.model import Span, Trace
from otel_agent_eval.model.conversation import messages_in

_OPENING = 60  # characters, by which the words are known in a reply


class Writers:
    def __init__(self, trace: Trace) -> None:
        self._trace = trace

    def of(self, words: str | None) -> str:
        """The first model call whose reply holds them, and not a guard that repeats them.

        Failing that it is the last model call, the last node, or the run itself.
        """
        trace = self._trace
        opening = (words or trace.output or "").strip()[:_OPENING]
        escaped = opening.replace('"', '\\"').replace("\n", "\\n")  # in structured output
        for call, reply in self._replies if opening else ():
            if opening in reply or escaped in reply:
                return call.span_id
        if self._calls:
            return self._calls[-1].span_id
        nodes = (span for span in reversed(trace.run_spans) if span.is_node)
        return next(nodes, trace.entry or trace.spans[0]).span_id

    @cached_property
    def _calls(self) -> list[Span]:
        calls = (span for span in self._trace.run_spans if span.span_type == "generation")
        return sorted(calls, key=lambda call: call.end_ns)

    @cached_property
    def _replies(self) -> list[tuple[Span, str]]:
        """The last need not be read, as it is blamed if no other is."""
        return [(call, reply_of(call)) for call in self._calls[:-1]]


def reply_of(call: Span) -> str:
    """The text that a model call wrote."""
    messages = messages_in(call.output)
    return (messages[0].text if messages else call.output or "").strip()
