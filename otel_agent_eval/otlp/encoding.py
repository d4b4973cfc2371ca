"""Turns raw spans into an OTLP request. The SDK's encoder takes only the SDK's own spans."""

import base64
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from typing import Any

import orjson
from google.protobuf import json_format

from otel_agent_eval.model import RawSpan
from otel_agent_eval.model.span import SCOPE
from otel_agent_eval.otlp.requests import ID_FIELDS, LOGS, OPEN_STEP, REMOTE_PARENT, TRACES


def request(spans: Iterable[RawSpan]) -> Any:
    message = TRACES.request()
    for resource, of_resource in groupby(spans, key=lambda span: span.resource):
        by_resource = message.resource_spans.add()
        _set_attributes(by_resource.resource.attributes, resource)
        for (name, version), of_scope in groupby(of_resource, lambda s: (s.scope, s.scope_version)):
            by_scope = by_resource.scope_spans.add(scope={"name": name, "version": version})
            for span in of_scope:
                _add_span(by_scope.spans, span)
    return message


def open_steps_request(reports: Iterable[RawSpan]) -> Any:
    """They go as log records, so that no backend for traces shows a step twice."""
    message = LOGS.request()
    for resource, of_resource in groupby(reports, key=lambda span: span.resource):
        by_resource = message.resource_logs.add()
        _set_attributes(by_resource.resource.attributes, resource)
        records = by_resource.scope_logs.add(scope={"name": SCOPE}).log_records
        for span in of_resource:
            record = records.add(
                event_name=OPEN_STEP,
                time_unix_nano=span.end_ns,
                trace_id=bytes.fromhex(span.trace_id),
                span_id=bytes.fromhex(span.span_id),
            )
            body = {name: getattr(span, name) for name in ("name", "start_ns", "kind", "scope")}
            place = {"parent": span.parent_span_id, "is_remote": span.has_remote_parent}
            _set_value(record.body, body | place)
            # An older Collector drops the field `event_name`.
            _set_attributes(record.attributes, {**span.attributes, "event.name": OPEN_STEP})
    return message


def json_lines(messages: Iterable[Any]) -> Iterator[bytes]:
    """A request to a line, as the Collector's file exporter writes."""
    for message in messages:
        yield orjson.dumps(_document(message), option=orjson.OPT_APPEND_NEWLINE)


def json_document(messages: Iterable[Any]) -> Iterator[bytes]:
    """All of the requests as one, a piece at a time."""
    yield b'{"resourceSpans":['
    resources = (each for message in messages for each in _document(message)["resourceSpans"])
    for place, resource in enumerate(resources):
        yield (b"," if place else b"") + orjson.dumps(resource)
    yield b"]}\n"


def _document(message: Any) -> Any:
    """OTLP/JSON is protobuf's JSON, except that ids are hex."""
    document = json_format.MessageToDict(message, use_integers_for_enums=True)
    scopes = (scope for r in document.get("resourceSpans", ()) for scope in r["scopeSpans"])
    for span in (span for scope in scopes for span in scope["spans"]):
        for holder in (span, *span.get("links", ())):
            for name in holder.keys() & ID_FIELDS:
                holder[name] = base64.b64decode(holder[name]).hex()
    return document


def _add_span(spans: Any, span: RawSpan) -> None:
    added = spans.add(
        trace_id=bytes.fromhex(span.trace_id),
        span_id=bytes.fromhex(span.span_id),
        parent_span_id=bytes.fromhex(span.parent_span_id or ""),
        trace_state=span.trace_state,
        flags=REMOTE_PARENT if span.has_remote_parent else 0,
        name=span.name,
        kind=span.kind,
        start_time_unix_nano=span.start_ns,
        end_time_unix_nano=span.end_ns,
        status={"code": span.status_code, "message": span.status_message},
        dropped_attributes_count=span.dropped_attributes,
        dropped_events_count=span.dropped_events,
        dropped_links_count=span.dropped_links,
    )
    _set_attributes(added.attributes, span.attributes)
    for event in span.events:
        added_event = added.events.add(name=event.name, time_unix_nano=event.time_ns)
        _set_attributes(added_event.attributes, event.attributes)
    for link in span.links:
        ids = {"trace_id": bytes.fromhex(link.trace_id), "span_id": bytes.fromhex(link.span_id)}
        _set_attributes(added.links.add(**ids).attributes, link.attributes)


def _set_attributes(pairs: Any, attributes: Mapping[str, Any]) -> None:
    for key, value in attributes.items():
        _set_value(pairs.add(key=key).value, value)


def _set_value(target: Any, value: Any) -> None:
    match value:
        case None:
            target.SetInParent()
        case bool():
            target.bool_value = value
        case int() if -(2**63) <= value < 2**63:
            target.int_value = value
        case float():
            target.double_value = value
        case bytes():
            target.bytes_value = value
        case list() | tuple():
            target.array_value.SetInParent()
            for item in value:
                _set_value(target.array_value.values.add(), item)
        case Mapping():
            target.kvlist_value.SetInParent()
            _set_attributes(target.kvlist_value.values, value)
        case _:
            target.string_value = str(value)
