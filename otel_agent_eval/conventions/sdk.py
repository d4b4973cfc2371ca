"""Turns a finished span of the OpenTelemetry SDK into plain data, and fills an open one."""

from collections.abc import Mapping
from typing import Any

from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.trace import Span

from otel_agent_eval.model import Event, Link, RawSpan

_SCALARS = frozenset((str, int, bool, float))


def set_attributes(span: Span, attributes: Mapping[str, Any]) -> None:
    """The SDK checks each value in Python, and leaves a scalar within its limits as it is."""
    held: Any = getattr(span, "_attributes", None)
    if (
        type(values := getattr(held, "_dict", None)) is dict
        and getattr(held, "max_value_len", 0) is None
        and len(values) + len(attributes) <= (getattr(held, "maxlen", 0) or 0)
        and _SCALARS.issuperset(map(type, attributes.values()))
        and span.is_recording()
    ):
        values.update(attributes)
    else:
        span.set_attributes(attributes)


def from_sdk(span: ReadableSpan) -> RawSpan:
    context, scope = span.context, span.instrumentation_scope
    return RawSpan(
        trace_id=f"{context.trace_id:032x}",
        span_id=f"{context.span_id:016x}",
        parent_span_id=f"{span.parent.span_id:016x}" if span.parent else None,
        has_remote_parent=bool(span.parent and span.parent.is_remote),
        name=span.name,
        start_ns=span.start_time or 0,
        end_ns=span.end_time or 0,
        kind=span.kind.value + 1,  # OTLP keeps 0 for "unspecified"
        status_code=span.status.status_code.value,
        status_message=span.status.description,
        trace_state=context.trace_state.to_header() if context.trace_state else None,
        scope=scope.name if scope else None,
        scope_version=(scope.version or None) if scope else None,
        attributes=_plain(span.attributes),
        events=tuple(Event(e.name, e.timestamp, _plain(e.attributes)) for e in span.events),
        links=tuple(
            Link(
                f"{link.context.trace_id:032x}",
                f"{link.context.span_id:016x}",
                _plain(link.attributes),
            )
            for link in span.links
        ),
        resource=_plain(span.resource.attributes),
        dropped_attributes=span.dropped_attributes,
        dropped_events=span.dropped_events,
        dropped_links=span.dropped_links,
    )


def _plain(attributes: Mapping[str, Any] | None) -> dict[str, Any]:
    return {
        key: list(value) if type(value) is tuple else value
        for key, value in (attributes or {}).items()
    }
