"""Records, as a list and one at a time."""

import re
from collections import defaultdict
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any

from otel_agent_eval.conventions import json_text
from otel_agent_eval.conventions.annotations import checked_trace_id
from otel_agent_eval.model import InputError, Span
from otel_agent_eval.server.api import paging
from otel_agent_eval.server.dashboard.pages import records as list_page
from otel_agent_eval.server.dashboard.pages.record import findings_of
from otel_agent_eval.server.dashboard.request_context import RequestContext
from otel_agent_eval.service import Refusal
from otel_agent_eval.store.catalog import RECORD_COLUMNS
from otel_agent_eval.store.queries import Row

PARAMETERS = (*list_page.PARAMETERS, "limit", "page", "after")
_CURSOR = re.compile(r"(-?(?:inf|\d+\.?\d*(?:e[+-]?\d+)?))_(-?\d{1,18})_(\w{1,64})", re.ASCII)
_DIAGNOSIS = ("cause", "span_id", "span_name", "reason")
_SPAN = (
    *("span_id", "parent_span_id", "name", "span_type", "node", "is_node", "status"),
    *("status_message", "duration_ms", "input", "output", "truncated", "query_text"),
    *("retrieved_context", "tool_name", "tool_args", "model", "input_tokens", "output_tokens"),
    *("cost_usd", "attributes"),
)


def page(context: RequestContext) -> dict[str, Any]:
    """Lists records as JSON. It takes the parameters of `/records`, and `limit`."""
    (size, skip), chosen = paging.size_and_skip(context), list_page.record_filter(context)
    rows = context.queries.whole_records(chosen, size=size + 1, skip=skip, after=_after(context))
    following = None
    if len(rows) > size:
        cursor = "{place!r}_{start_us}_{trace_id}".format(**rows[size - 1])
        following = paging.address(context, page=None, after=cursor)
    return {"records": _records(context, rows[:size]), "next": following}


def one(context: RequestContext) -> dict[str, Any]:
    """Gives one record as JSON, with its spans and its scores' details."""
    trace_id = checked_trace_id(context.request.path_params["trace_id"])
    row = context.queries.whole_record(trace_id)
    trace = next(context.store.traces([trace_id]), None)
    if trace is None or row is None:
        raise Refusal(404, f"no record has the trace_id {trace_id}")
    scores = [asdict(score) for score in context.store.scores(trace_id)]
    found = findings_of(context, row, trace)
    row |= {"findings": list(map(asdict, found)), "is_pending": False}
    return _records(context, [row])[0] | {"scores": scores, "spans": list(map(_span, trace.spans))}


def _after(context: RequestContext) -> tuple[float, int, str] | None:
    if (given := context.text("after")) is None:
        return None
    if not (found := _CURSOR.fullmatch(given)):
        raise InputError(f"after comes from an earlier answer's next, and {given!r:.60} did not")
    return float(found[1]), int(found[2]), found[3]


def _records(context: RequestContext, rows: list[Row]) -> list[Row]:
    annotations = defaultdict(list)
    for each in context.queries.annotations_of_records(row["trace_id"] for row in rows):
        annotations[each.pop("trace_id")].append(each)
    return [
        {name: row[name] for name in RECORD_COLUMNS}
        | {
            "metadata": json_text.loads(row["metadata"]),
            "diagnosis": _diagnosis(row["findings"] or []),
            "findings": row["findings"] or [],
            "examined": not row["is_pending"],
            "scores": sorted(row["scores"] or (), key=lambda score: score["feedback"]),
            "annotations": annotations[row["trace_id"]],
        }
        for row in rows
    ]


def _diagnosis(findings: list[Row]) -> Row | None:
    faults = (each for each in findings if each["severity"] == "fault")
    return next(({name: each[name] for name in _DIAGNOSIS} for each in faults), None)


def _span(span: Span) -> Row:
    start = datetime.fromtimestamp(span.start_ns / 1e9, UTC)
    return {name: getattr(span, name) for name in _SPAN} | {"start_time": start}
