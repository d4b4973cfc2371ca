"""`serve` takes OTLP as the specification describes it, over HTTP and gRPC."""

import gzip
import itertools
import json
import socket
import subprocess
import zlib
from importlib import import_module
from importlib.util import find_spec

import grpc
import pytest
from google.rpc.status_pb2 import Status
from opentelemetry.exporter.otlp.proto.grpc import trace_exporter as over_grpc
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http import trace_exporter as over_http
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

import otel_agent_eval as oae
from otel_agent_eval.otlp.requests import LOGS, TRACES
from otel_agent_eval.scoring.batch import score_records
from otel_agent_eval.server import limits
from otel_agent_eval.store import Store
from tests.support.otlp_requests import (
    as_json,
    as_protobuf,
    evaluation_log,
    everything,
    json_span,
    raw,
    recorded,
)
from tests.support.serving import COMMAND, JSON, call
from tests.support.stored_spans import EPOCH_NS, trace_id

# Until logs became stable, OpenTelemetry's modules for them had a leading underscore.
_OLD = "" if find_spec("opentelemetry.sdk.logs") else "_"
grpc_logs = import_module(f"opentelemetry.exporter.otlp.proto.grpc.{_OLD}log_exporter")
http_logs = import_module(f"opentelemetry.exporter.otlp.proto.http.{_OLD}log_exporter")
api_logs = import_module(f"opentelemetry.{_OLD}logs")
sdk_logs = import_module(f"opentelemetry.sdk.{_OLD}logs")
logs_export = import_module(f"opentelemetry.sdk.{_OLD}logs.export")

_numbers = itertools.count(0xABC000)


@pytest.fixture
def trace():
    return next(_numbers)


def names(server, trace):
    return [span.name for found in server.store.traces([trace_id(trace)]) for span in found.spans]


STOCK = {
    "http": lambda s: (
        over_http.OTLPSpanExporter(f"{s.url}/v1/traces"),
        http_logs.OTLPLogExporter(f"{s.url}/v1/logs"),
    ),
    "http gzip": lambda s: (
        over_http.OTLPSpanExporter(f"{s.url}/v1/traces", compression=Compression.Gzip),
        http_logs.OTLPLogExporter(f"{s.url}/v1/logs", compression=Compression.Deflate),
    ),
    "grpc": lambda s: (
        over_grpc.OTLPSpanExporter(
            f"http://127.0.0.1:{s.grpc_port}", compression=grpc.Compression.Gzip
        ),
        grpc_logs.OTLPLogExporter(f"http://127.0.0.1:{s.grpc_port}"),
    ),
}


@pytest.mark.parametrize("protocol", STOCK)
def test_the_stock_exporters_deliver_spans_and_evaluations(server, protocol):
    span_exporter, log_exporter = STOCK[protocol](server)
    spans = TracerProvider(resource=Resource({"service.name": protocol, "service.version": "7"}))
    spans.add_span_processor(SimpleSpanProcessor(span_exporter))
    logs = sdk_logs.LoggerProvider()
    logs.add_log_record_processor(logs_export.SimpleLogRecordProcessor(log_exporter))
    tracer = spans.get_tracer("web")
    verdict = {"gen_ai.evaluation.name": "tone", "gen_ai.evaluation.score.value": 0.5}

    with tracer.start_as_current_span("request"), tracer.start_as_current_span("chat"):
        event = api_logs.LogRecord(event_name="gen_ai.evaluation.result", attributes=verdict)
        logs.get_logger("judge").emit(event)
    spans.shutdown()
    logs.shutdown()

    query = "SELECT version, feedback, mean FROM leaderboard WHERE app = ?"
    assert server.store.query(query, [protocol]).rows == [("7", "tone", 0.5)]
    assert len(server.store.sql("FROM spans WHERE app = ?", [protocol])) == 2


@pytest.mark.parametrize("dialect", ["openinference", "openllmetry", "langsmith", "trulens"])
def test_a_recording_sent_again_as_json_and_over_grpc_changes_nothing(server, dialect):
    before = len(server.store.sql("FROM records"))
    assert server.post(recorded(f"{dialect}.pb")).body == b""
    once = everything(server.store)

    assert server.post(recorded(f"{dialect}.json"), content_type=JSON).body == b"{}"
    assert everything(server.store) == once
    assert call(server.grpc_port, recorded(f"{dialect}.pb")) == b""
    assert len(server.store.sql("FROM records")) == before + 1


def test_json_as_other_languages_write_it(server, trace):
    values = {"text": "9007199254740993", "number": 9007199254740993}
    span = json_span(
        traceId=trace_id(trace).upper(),
        spanId="00000000000000AB",
        parentSpanId="",
        startTimeUnixNano=EPOCH_NS + 1,
        kind="SPAN_KIND_SERVER",
        status={"code": 2},
        fieldOfTomorrow={"x": 1},
        attributes=[
            *({"key": key, "value": {"intValue": value}} for key, value in values.items()),
            {"key": "cut", "value": {"stringValue": "a\ud83d"}},
        ],
    )

    answer = server.post(as_json(span), content_type="Application/JSON; charset=utf-8")

    assert (answer.status, answer.headers["Content-Type"], answer.body) == (200, JSON, b"{}")
    (stored,) = server.store.trace(trace_id(trace)).spans
    assert (stored.span_id, stored.parent_span_id) == ("00000000000000ab", None)
    assert (stored.start_ns, stored.kind, stored.status) == (EPOCH_NS + 1, 2, "error")
    assert stored.attributes == {"text": 2**53 + 1, "number": 2**53 + 1, "cut": "a\ufffd"}


def nested(depth):
    value = {"stringValue": "core"}
    for _ in range(depth):
        value = {"arrayValue": {"values": [value]}}
    return [{"key": "deep", "value": value}]


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ({"traceId": "q80="}, "hex"),
        ({"spanId": "0" * 16}, "all zero"),
        ({"spanId": "abcd"}, "8 bytes"),
        ({"startTimeUnixNano": "soon"}, "soon"),
        ({"endTimeUnixNano": str(2**64 - 1)}, "2262"),
        ({"attributes": {"a": 1}}, "list"),
        ({"attributes": nested(25)}, "nested more than 24"),
    ],
)
def test_one_bad_span_never_costs_its_neighbours(server, trace, fault, reason):
    spans = json_span(trace, 1, attributes=nested(24)), json_span(trace, 2) | fault
    answer = server.post(as_json(*spans, json_span(trace, 3)), content_type=JSON)

    partial = json.loads(answer.body)["partialSuccess"]
    assert (answer.status, partial["rejectedSpans"]) == (200, "1")
    assert reason in partial["errorMessage"]
    assert names(server, trace) == ["step 1", "step 3"]


def test_text_that_is_not_utf8_costs_only_its_span(server, trace):
    body = as_protobuf(raw(trace, 1), raw(trace, 2, name="????"), raw(trace, 3))

    answer = call(server.grpc_port, body.replace(b"????", b"\xff\xfe\xfd\xfc"))

    assert TRACES.response.FromString(answer).partial_success.rejected_spans == 1
    assert names(server, trace) == ["step 1", "step 3"]


def test_an_evaluation_of_nothing_is_rejected_and_plain_logs_are_passed_over(server):
    answer = server.post(evaluation_log("tone", 1, trace=None).SerializeToString(), path="/v1/logs")

    partial = LOGS.response.FromString(answer.body).partial_success
    assert (partial.rejected_log_records, "trace id" in partial.error_message) == (1, True)


@pytest.mark.parametrize(
    ("options", "body", "status", "reason"),
    [
        ({}, b"\xff\xff", 400, "not an OTLP protobuf"),
        ({"content_encoding": "gzip"}, b"plain", 400, "not valid gzip"),
        ({"content_encoding": "deflate"}, zlib.compress(b"x" * 99)[:-5], 400, "cut short"),
        ({"content_encoding": "br"}, b"", 400, "use gzip"),
        ({"content_length": str(limits.MAX_BODY_BYTES + 1)}, None, 413, "32 MiB as sent"),
        (
            {"content_encoding": "gzip"},
            gzip.compress(bytes(2**20)) * 1024,
            413,
            "64 MiB after decompression",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_is_a_status_message_that_names_the_cause(server, options, body, status, reason):
    answer = server.post(body, **options)

    assert (answer.status, answer.headers["Retry-After"]) == (status, None)
    assert reason in Status.FromString(answer.body).message


def test_a_body_without_a_length_is_refused_at_the_limit(server):
    assert server.post(iter([bytes(2**20)] * 33)).status == 413


def test_deep_json_is_refused(server):
    answer = server.post(b"[" * 10**6, content_type=JSON)

    assert (answer.status, json.loads(answer.body)["message"]) == (
        400,
        "the JSON is nested too deep",
    )


@pytest.mark.parametrize(
    ("size", "code"),
    [(2, "INVALID_ARGUMENT"), (limits.MAX_BODY_BYTES + 1, "RESOURCE_EXHAUSTED")],
)
def test_grpc_refusals(server, size, code):
    with pytest.raises(grpc.RpcError) as refused:
        call(server.grpc_port, b"\xff" * size)

    assert refused.value.code().name == code


def test_a_large_span_is_stored_whole(server, trace):
    text = "ferry " * 10**6

    call(server.grpc_port, as_protobuf(raw(trace, attributes={"page": text})))

    assert server.store.trace(trace_id(trace)).spans[0].attributes["page"] == text


def test_secrets_are_masked_in_spans_and_evaluations(server, trace):
    key = "sk-" + "a1" * 15
    attributes = {"openinference.span.kind": "CHAIN", "input.value": f"use {key}"}
    server.post(as_protobuf(raw(trace, attributes=attributes, resource={"password": key})))
    log = evaluation_log("tone", 1, trace=trace)
    reason = log.resource_logs[0].scope_logs[0].log_records[1].attributes
    reason.add(key="gen_ai.evaluation.explanation").value.string_value = f"it said {key}"
    server.post(log.SerializeToString(), path="/v1/logs")

    assert server.store.trace(trace_id(trace)).input == "use [REDACTED]"
    assert server.store.scores(trace_id(trace))[0].reason == "it said [REDACTED]"
    assert key not in str(everything(server.store))


def test_scores_that_come_back_change_no_record_and_add_no_second_score(server):
    """An agent writes to a store and to a Collector, which sends on to the same store."""
    store = Store(server.store.path)
    oae.configure(app="loop", database=store.path, endpoint=server.url)
    with oae.record() as recording:
        oae.instrument(lambda question: "At nine.")("When?")
    oae.flush()
    before, ours = everything(store, ["spans", "records"]), recording.trace.trace_id

    def length(output):
        return len(output) / 10

    score_records(store, {ours: [oae.Feedback(length)]})
    oae.flush()

    assert everything(store, ["spans", "records"]) == before
    assert [(score.feedback, score.value) for score in store.scores(ours)] == [("length", 0.8)]
    written = store.sql("FROM _scores_written WHERE trace_id = ?", [ours])
    assert len(written) == 2, "the score did not come back"


@pytest.mark.parametrize("flag", ["--port", "--grpc-port"])
def test_a_port_in_use_is_one_line_that_names_the_flag(tmp_path, flag):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        command = [*COMMAND, "serve", "--port", "0", "--grpc-port", "0", flag, port]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=60)

    assert done.returncode == 2
    assert done.stderr == f"error: port {port} is in use: choose another with {flag}\n"
