"""Records that began a moment ago, as alerts need them."""

import secrets
import time

from otel_agent_eval.model import Score, Span


def add_live(store, values, *, ago=0, feedback="groundedness", judge="local", **fields):
    """One record for each value, which is its score, "skipped", "error" or None for no score."""
    start = time.time_ns() - int(ago * 1e9)
    fields = {
        "app": "shop",
        "version": "v1",
        "span_type": "agent",
        "is_entry": True,
        "record_input": "my card is 4111",
        "record_output": "Noted.",
        "start_ns": start,
        "end_ns": start + fields.pop("ms", 100) * 10**6,
        **fields,
    }
    ids = [secrets.token_hex(16) for _ in values]
    store.add_spans(
        Span(trace_id=each, span_id="1" * 16, parent_span_id=None, name="agent", **fields)
        for each in ids
    )
    store.add_scores(
        Score(
            trace_id=trace_id,
            feedback=feedback,
            judge=judge,
            **({"status": value, "reason": "no"} if isinstance(value, str) else {"value": value}),
        )
        for trace_id, value in zip(ids, values, strict=True)
        if value is not None
    )
    return ids
