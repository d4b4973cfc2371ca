"""Rewrites as OTLP/JSON the traces that Tempo, Grafana and Jaeger let you download."""

from typing import Any

from otel_agent_eval.conventions import keys
from otel_agent_eval.conventions.dialects.values import parsed
from otel_agent_eval.otlp.requests import Rejections

_KINDS = {"internal": 1, "server": 2, "client": 3, "producer": 4, "consumer": 5}
_VALUES = {
    "bool": "boolValue",
    "int64": "intValue",
    "float64": "doubleValue",
    "binary": "bytesValue",
}
_FAULTS = (LookupError, TypeError, ValueError, AttributeError)
# Jaeger has no arrays, and holds one as JSON text. These are those of our own spans.
_ARRAYS = (
    *(keys.RETRIEVED_CONTEXT, keys.TRUNCATED, keys.NEXT_NODES),
    *(keys.SUB_AGENT_REPLIES, keys.FINISH_REASONS, keys.TAGS),
)


def as_otlp(document: Any, rejections: Rejections) -> Any:
    """Any other document is given back as it is."""
    match document:
        case {"trace": dict(inner)} | {"result": dict(inner)}:  # Tempo's API v2, and Jaeger's v3
            return as_otlp(inner, rejections) if inner else document
        case {"batches": batches}:
            return {"resourceSpans": _with_whole_ids(batches)}
        case {"data": [{"spans": list()}, *_] as traces}:
            return _of_jaeger(traces, rejections)
        case {"traceID": _, "spans": list()}:
            return _of_jaeger([document], rejections)
    return document


def _with_whole_ids(value: Any) -> Any:
    """Grafana leaves out a trace id's leading zeros."""
    if isinstance(value, list):
        return list(map(_with_whole_ids, value))
    if not isinstance(value, dict):
        return value
    if isinstance(given := value.get("traceId"), str):
        return value if given.endswith("=") else value | {"traceId": given.zfill(32)}
    return {key: _with_whole_ids(item) for key, item in value.items()}


def _of_jaeger(traces: list[Any], rejections: Rejections) -> dict[str, Any]:
    resources = []
    for trace in traces:
        spans = trace.get("spans") if isinstance(trace, dict) else None
        if not isinstance(spans, list):
            rejections.add('unreadable Jaeger trace: it has no list of "spans"')
            continue
        for span in spans:
            try:
                process = span.get("process") or trace["processes"][span["processID"]]
                resources.append(_resource_spans(span, process))
            except _FAULTS as error:
                rejections.add(f"unreadable Jaeger span: {type(error).__name__}: {error}")
    return {"resourceSpans": resources}


def _resource_spans(span: dict[str, Any], process: dict[str, Any]) -> dict[str, Any]:
    """Jaeger keeps in tags what OTLP has fields for."""
    tags = {tag["key"]: tag for tag in span.get("tags") or ()}

    def taken(*names: str) -> Any:
        return next(filter(None, [tags.pop(name, {}).get("value") for name in names]), None)

    references = list(span.get("references") or ())
    local = [each for each in references if each["traceID"] == span["traceID"]]
    parent = next((each for each in local if each["refType"] == "CHILD_OF"), None)
    parent = parent or next(iter(local), None)
    scope = {
        name: taken(f"otel.scope.{name}", f"otel.library.{name}") for name in ("name", "version")
    }
    status, has_failed = taken("otel.status_code"), taken("error") in (True, "true")
    converted = {
        **_ids(span),
        "parentSpanId": _ids(parent)["spanId"] if parent else span.get("parentSpanID"),
        "name": span["operationName"],
        "kind": _KINDS.get(taken("span.kind"), 1),
        "traceState": taken("w3c.tracestate"),
        "startTimeUnixNano": int(span["startTime"]) * 1000,
        "endTimeUnixNano": (int(span["startTime"]) + int(span.get("duration", 0))) * 1000,
        "status": {
            "code": 2 if has_failed or status == "ERROR" else int(status == "OK"),
            "message": taken("otel.status_description"),
        },
        "droppedAttributesCount": taken("otel.dropped_attributes_count"),
        "droppedEventsCount": taken("otel.dropped_events_count"),
        "droppedLinksCount": taken("otel.dropped_links_count"),
        "events": list(map(_event, span.get("logs") or ())),
        "links": [_ids(each) for each in references if each is not parent],
        "attributes": list(map(_attribute, tags.values())),
    }
    service = {"key": keys.SERVICE_NAME, "value": process.get("serviceName")}
    resource = {"attributes": list(map(_attribute, [service, *(process.get("tags") or ())]))}
    return {"resource": resource, "scopeSpans": [{"scope": scope, "spans": [converted]}]}


def _ids(holder: dict[str, Any]) -> dict[str, str]:
    """Jaeger leaves out leading zeros."""
    return {"traceId": holder["traceID"].zfill(32), "spanId": holder["spanID"].zfill(16)}


def _event(log: dict[str, Any]) -> dict[str, Any]:
    fields = {field["key"]: field for field in log.get("fields") or ()}
    return {
        "name": str(fields.pop("event", {}).get("value", "")),
        "timeUnixNano": int(log["timestamp"]) * 1000,
        "attributes": list(map(_attribute, fields.values())),
    }


def _attribute(tag: dict[str, Any]) -> dict[str, Any]:
    key, value = tag["key"], tag.get("value")
    if key in _ARRAYS and isinstance(items := parsed(value), list):
        values = [{"stringValue": str(item)} for item in items]
        return {"key": key, "value": {"arrayValue": {"values": values}}}
    return {"key": key, "value": {_VALUES.get(tag.get("type", ""), "stringValue"): value}}
