"""Lays a trace out as rows: a tree on the left, a waterfall on the right."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from otel_agent_eval.model import Span, Trace
from otel_agent_eval.model.billing import billed_spans, is_metered

_ALL_OPEN_UP_TO = 300  # spans


@dataclass(frozen=True, slots=True)
class TreeRow:
    span: Span
    level: int  # 1 for a root
    is_open: bool | None  # None for a leaf
    is_shown: bool
    n_failed_inside: int
    left: float  # per cent of the trace's duration
    width: float
    tokens: int | None  # of the model calls in it. None if it has none, or one is unknown
    cost_usd: float | None


def failures(trace: Trace) -> list[Span]:
    """The spans that failed, with those where an error began before those that it passed up to."""
    failed = [span for span in trace.spans if span.status == "error" and not span.cancelled]
    parents = {span.parent_span_id for span in failed}
    return sorted(failed, key=lambda span: span.span_id in parents)


def rows(trace: Trace, selected: Span) -> list[TreeRow]:
    """Every span once, after its parent. A long trace opens at its failures and the selection."""
    start = trace.spans[0].start_ns
    length = max(max(span.end_ns for span in trace.spans) - start, 1)
    inside = Counter(above.span_id for span in failures(trace) for above in trace.ancestors(span))
    opened = {*inside, *(span.span_id for span in trace.ancestors(selected))}
    calls = _calls_inside(trace)
    laid: dict[str, TreeRow] = {}
    # After the roots come the spans whose parents form a loop, as a foreign trace's may.
    for top in (*trace.roots, *trace.spans):
        waiting = [(top, 1, True)]
        while waiting:
            span, level, is_shown = waiting.pop()
            if span.span_id in laid:
                continue
            children = trace.children(span)
            is_open = len(trace.spans) <= _ALL_OPEN_UP_TO or level == 1 or span.span_id in opened
            left = min((span.start_ns - start) / length * 100, 99.2)
            width = max((span.end_ns - span.start_ns) / length * 100, 0.8)
            laid[span.span_id] = TreeRow(
                span,
                level,
                is_open if children else None,
                is_shown,
                inside[span.span_id],
                round(left, 1),
                round(width, 1),
                *_usage(calls.get(span.span_id, [])),
            )
            waiting += [(child, level + 1, is_shown and is_open) for child in reversed(children)]
    return list(laid.values())


def _calls_inside(trace: Trace) -> dict[str, list[Span]]:
    calls = defaultdict(list)
    for call in billed_spans(trace):
        for span in () if call.is_open else (call, *trace.ancestors(call)):
            calls[span.span_id].append(call)
    return calls


def _usage(calls: list[Span]) -> tuple[int | None, float | None]:
    if not calls:
        return None, None
    tokens = sum((call.input_tokens or 0) + (call.output_tokens or 0) for call in calls)
    costs = [call.cost_usd for call in calls if call.cost_usd is not None]
    return (
        tokens if all(map(is_metered, calls)) else None,
        sum(costs) if len(costs) == len(calls) else None,
    )
