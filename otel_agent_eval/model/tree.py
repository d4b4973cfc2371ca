"""Walks the spans of a trace, each after its parent."""

from collections.abc import Iterator

from otel_agent_eval.model.span import Span
from otel_agent_eval.model.trace import Trace


def in_tree_order(trace: Trace) -> Iterator[tuple[Span, int]]:
    """Each span once with its depth, even if a foreign trace's parents form a loop."""
    seen = set()
    stack = [(span, 0) for span in reversed([*trace.roots, *trace.spans])]
    while stack:
        span, depth = stack.pop()
        if span.span_id not in seen:
            seen.add(span.span_id)
            yield span, depth
            stack += [(child, depth + 1) for child in reversed(trace.children(span))]
