"""Chooses the spans whose usage adds up to a run's. The view `records` has the same rules."""

from typing import TYPE_CHECKING

from otel_agent_eval.model.span import Span

if TYPE_CHECKING:
    from otel_agent_eval.model.trace import Trace

_MOST_PLAIN_SPANS = 6  # as in the `records` view, where each costs a join


def billed_spans(trace: "Trace") -> list[Span]:
    """Agents and model wrappers repeat the usage of the calls beneath them, which counts once."""
    metered = list(filter(is_metered, trace.spans))
    calls = [span for span in metered if span.span_type == "generation"]
    wrappers = {_caller_id(span, trace) for span in calls or metered}
    billed = [span for span in calls or metered if span.span_id not in wrappers]
    if metered and not calls:
        return billed
    reporting = {span.span_id for span in calls}
    # Beside them may be an agent that alone reports its usage, such as a remote one.
    agents = [
        span
        for span in metered
        if span.span_type == "agent"
        and not any(_is_during(call, span, trace) for call in calls)
        and _caller_id(span, trace) not in reporting
        and all(_caller_id(other, trace) != span.span_id for other in metered)
    ]
    unreported = [
        span
        for span in trace.spans
        if span.span_type == "generation"
        and not (is_metered(span) or span.status == "error")
        and not (span.span_id in wrappers or _caller_id(span, trace) in reporting)
        # A step that is only labelled a generation names no model, and holds the real call.
        and (span.model is not None or not trace.children(span))
        and not any(_is_during(span, agent, trace) for agent in agents)
    ]
    return billed + agents + unreported


def is_metered(span: Span) -> bool:
    return (span.input_tokens, span.output_tokens) != (None, None)


def _is_during(call: Span, agent: Span, trace: "Trace") -> bool:
    """By time, since the view cannot follow parents to any depth."""
    return agent.start_ns <= call.start_ns <= agent.end_ns and bool(trace.children(agent))


def _caller_id(call: Span, trace: "Trace") -> str | None:
    """Its parent, or the span above any plain ones, such as HTTP requests, that hold it."""
    for _ in range(_MOST_PLAIN_SPANS):
        try:
            above = trace.span(call.parent_span_id or "")
        except KeyError:
            break
        if above.span_type != "other" or above.is_node or is_metered(above):
            break
        call = above
    return call.parent_span_id
