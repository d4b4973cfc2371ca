"""OTLP requests for tests: recorded from real instrumentors, or made by hand."""

import gzip
import json
from pathlib import Path

from otel_agent_eval.model import RawSpan
from otel_agent_eval.otlp import decoding, encoding, files
from otel_agent_eval.otlp.requests import LOGS, TRACES, Rejections
from otel_agent_eval.service.ingest import IngestBuffer
from tests.support.stored_spans import EPOCH_NS, trace_id

RECORDINGS = Path(__file__).parents[1] / "recordings"


def recorded(name):
    """The bytes of a recording, such as `langsmith.pb`."""
    return gzip.decompress((RECORDINGS / f"{name}.gz").read_bytes())


def recorded_spans(name):
    return list(decoding.spans(TRACES.request.FromString(recorded(f"{name}.pb")), Rejections()))


def raw(trace=1, number=1, *, parent=None, attributes=None, **fields):
    made = {
        "trace_id": trace_id(trace),
        "span_id": f"{number:016x}",
        "parent_span_id": None if parent is None else f"{parent:016x}",
        "name": f"step {number}",
        "start_ns": EPOCH_NS + number,
        "end_ns": EPOCH_NS + 10**6,
    }
    return RawSpan(attributes=attributes or {}, **made | fields)


def as_protobuf(*spans):
    return encoding.request(spans).SerializeToString()


def json_span(trace=1, number=1, **fields):
    """A span of OTLP/JSON, written without our encoder."""
    return {
        "traceId": trace_id(trace),
        "spanId": f"{number:016x}",
        "name": f"step {number}",
        "startTimeUnixNano": str(EPOCH_NS),
        "endTimeUnixNano": str(EPOCH_NS + 10**6),
        **fields,
    }


def as_json(*spans):
    return json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}).encode()


def evaluation_log(name, value, *, trace=1, span=1, response=None):
    """A logs request with one evaluation, of a span or else of a response, and one plain line."""
    request = LOGS.request()
    records = request.resource_logs.add().scope_logs.add().log_records
    records.add(time_unix_nano=EPOCH_NS, body={"string_value": "the server started"})
    record = records.add(event_name="gen_ai.evaluation.result", time_unix_nano=EPOCH_NS)
    record.attributes.add(key="gen_ai.evaluation.name").value.string_value = name
    record.attributes.add(key="gen_ai.evaluation.score.value").value.double_value = value
    if response:
        record.attributes.add(key="gen_ai.response.id").value.string_value = response
    elif trace:
        record.trace_id, record.span_id = trace.to_bytes(16), span.to_bytes(8)
    return request


def receive(store, *batches):
    """Stores each batch of raw spans as the receiver would."""
    intake, rejections = IngestBuffer(store), Rejections()
    for batch in batches:
        intake.add(TRACES, encoding.request(batch), 0, rejections)
        intake.write()
    assert rejections.count == 0, rejections
    return store


def import_files(store, *paths):
    intake, rejections = IngestBuffer(store), Rejections()
    for path in paths:
        for signal, request in files.read(path, rejections):
            intake.add(signal, request, 0, rejections)
    intake.write()
    assert rejections.count == 0, rejections
    return store


def comparable(view, rows):
    """Rounds summed costs, whose last bit depends on an order of terms that SQL leaves open."""
    return [
        row | {"cost_usd": round(row["cost_usd"], 12)}
        if view != "spans" and row.get("cost_usd")
        else row
        for row in rows
    ]


def everything(store, views=("spans", "records", "scores")):
    return {view: comparable(view, store.sql(f"FROM {view} ORDER BY ALL")) for view in views}
