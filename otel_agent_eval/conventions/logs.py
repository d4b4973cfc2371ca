"""Keeps a model call's messages that came as log records, and joins them to its span on reading.

A log record is stored as a row of the spans table, under the span that it is of. So it may come
before or after that span, and summaries, pruning and compaction treat it as they do a late span.
The views `_texts` and `spans` make the same join in SQL.
"""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Any

from otel_agent_eval.conventions import json_text, keys
from otel_agent_eval.conventions.dialects import events, runs
from otel_agent_eval.conventions.dialects.values import text
from otel_agent_eval.model import RawSpan, Span


def read_log(record: RawSpan) -> Span | None:
    """Of a record as `otlp.decoding` gives it, with one event. None if it holds no message."""
    given, replies = events.messages(record.events)
    if not (given or replies):
        return None
    identity = json_text.dumps([record.parent_span_id, record.events])
    return Span(
        trace_id=record.trace_id,
        span_id=hashlib.blake2b(identity.encode(), digest_size=8).hexdigest(),
        parent_span_id=record.parent_span_id,
        name=record.name,
        start_ns=record.start_ns,
        end_ns=record.end_ns,
        scope=record.scope,
        events=record.events,
        resource=record.resource,
        app=text(record.resource.get(keys.SERVICE_NAME)),  # so that a prune finds it, span or not
        is_log=True,
        input=text(given or None),
        output=text(replies or None),
        **runs.call_texts(given, replies),
    )


def with_logs(rows: Collection[Span]) -> list[Span]:
    """The spans, each with its log records as events and in the fields that it had left empty."""
    logs: dict[str | None, list[Span]] = defaultdict(list)
    for row in sorted((r for r in rows if r.is_log), key=lambda r: (r.start_ns, r.span_id)):
        logs[row.parent_span_id].append(row)
    spans = (row for row in rows if not row.is_log)
    return [_joined(span, logs[span.span_id]) if span.span_id in logs else span for span in spans]


def _joined(span: Span, logs: list[Span]) -> Span:
    found = {
        "input": _one_array(log.input for log in logs),
        "output": _one_array(log.output for log in logs),
        "record_input": next((g.record_input for g in logs[::-1] if g.record_input), None),
        "record_output": next((g.record_output for g in logs if g.record_output), None),
    }
    empty: dict[str, Any] = {k: value for k, value in found.items() if getattr(span, k) is None}
    # An export that was imported again has them already.
    new = (event for log in logs for event in log.events if event not in span.events)
    return replace(span, events=(*span.events, *new), **empty)


def _one_array(arrays: Iterable[str | None]) -> str | None:
    items = [array[1:-1] for array in arrays if array]
    return f"[{','.join(items)}]" if items else None
