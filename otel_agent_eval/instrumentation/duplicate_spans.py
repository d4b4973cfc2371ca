"""Drops other tracers' duplicates of our spans, which would count every step twice."""

from weakref import WeakKeyDictionary

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.sdk.trace import Span

from otel_agent_eval.instrumentation.contexts import span_in

_SCOPES = {
    "langsmith",
    "openinference.instrumentation.langchain",
    "opentelemetry.instrumentation.langchain",  # OpenLLMetry
}
_kept_ancestors: WeakKeyDictionary[trace.Span, trace.Span] = WeakKeyDictionary()


def is_duplicate(span: object) -> bool:
    scope = getattr(span, "instrumentation_scope", None)
    return scope is not None and scope.name in _SCOPES


def note_duplicate(span: trace.Span) -> None:
    """Maps it to the current span, since the parent that it names is another duplicate."""
    current = trace.get_current_span()
    _kept_ancestors[span] = (
        _kept_ancestors.get(current, current) if is_duplicate(current) else current
    )


def skip_duplicates(within: Context) -> Context:
    """Duplicates are dropped, so none may be a span's parent."""
    span = span_in(within)
    if not is_duplicate(span):
        return within
    return trace.set_span_in_context(_kept_ancestors.get(span, trace.INVALID_SPAN), within)


def reparent(span: Span, within: Context | None) -> None:
    """Gives a starting span the parent that it would have had, had our callback run last.

    LangChain calls its handlers in no fixed order, and the SDK has no public way to do this.
    """
    parent = trace.get_current_span() if within is None else span_in(within)
    if is_duplicate(parent) and (kept := _kept_ancestors.get(parent)) and kept.is_recording():
        span._parent = above = kept.get_span_context()
        span._context = trace.SpanContext(
            above.trace_id, span.context.span_id, False, above.trace_flags, above.trace_state
        )
