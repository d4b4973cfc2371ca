"""Spans made by hand, for tests of what happens to them after tracing."""

from otel_agent_eval.model import Span

EPOCH_NS = 1_750_000_000_000_000_000


def trace_id(number):
    return f"{number:032x}"


def span(trace=1, number=1, *, parent=None, start=0, end=None, **fields):
    """`start` and `end` are in milliseconds."""
    return Span(
        trace_id=trace_id(trace),
        span_id=f"{number:016x}",
        parent_span_id=None if parent is None else f"{parent:016x}",
        start_ns=EPOCH_NS + start * 1_000_000,
        end_ns=EPOCH_NS + (start + 1 if end is None else end) * 1_000_000,
        **{"name": f"step {number}", **fields},
    )


def random_steps(draw, trace):
    """Spans so alike that many are retries, reports of one call, or tied in time."""
    for number in range(1, draw.randint(3, 10)):
        start, name = draw.randrange(4), draw.choice(["a", "a", "b_a"])
        kinds = [
            {"is_node": True, "node": name, "step": draw.choice([None, 1, 1, 2])},
            {"tool_name": name, "tool_call_id": draw.choice([None, "c"])},
            {"tool_name": name, "kind": draw.randint(1, 3), "tool_args": draw.choice([None, {}])},
            {"span_type": draw.choice(["generation", "agent"])},
        ]
        yield span(
            trace,
            number,
            parent=draw.choice([None, 1, 1, 1, max(number - 1, 1)]),
            start=start,
            end=start + draw.randrange(3),
            status_code=draw.choice([0, 2]),
            scope=draw.choice([None, None, None, "other"]),
            has_remote_parent=draw.random() < 0.3,
            **draw.choice(kinds),
        )


def record(trace, *, start=0, question="When?", **labels):
    """An agent's span with one node beneath it."""
    labels = {"app": "ferry", "version": "v1", **labels}
    texts = {"record_input": question, "record_output": "At nine."}
    root = {"span_type": "agent", "is_entry": True, **texts, **labels}
    return [
        span(trace, 1, start=start, end=start + 9, **root),
        span(trace, 2, parent=1, start=start + 1, node="answer", is_node=True, **labels),
    ]
