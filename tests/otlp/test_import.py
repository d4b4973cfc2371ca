"""`import` reads OTLP files as programs write them and people save them."""

import base64
import gzip
import io
import json
import re

import pytest

from otel_agent_eval.otlp import files, zstd
from otel_agent_eval.otlp.requests import TRACES
from otel_agent_eval.store import Store
from tests.support.otlp_requests import (
    RECORDINGS,
    as_json,
    as_protobuf,
    evaluation_log,
    everything,
    json_span,
    raw,
    receive,
    recorded,
    recorded_spans,
)

PROTOBUF = recorded("openinference.pb")
DOCUMENT = json.loads(recorded("openinference.json"))
COMPACT, INDENTED = json.dumps(DOCUMENT), json.dumps(DOCUMENT, indent=2, ensure_ascii=False)


def prefixed(*bodies):
    return b"".join(len(body).to_bytes(4) + body for body in bodies)


def a_span_to_a_line():
    (resource,) = DOCUMENT["resourceSpans"]
    return [
        json.dumps({"resourceSpans": [resource | {"scopeSpans": [scope | {"spans": [span]}]}]})
        for scope in resource["scopeSpans"]
        for span in scope["spans"]
    ]


def packed(body):
    with zstd.ZstdFile(target := io.BytesIO(), "w") as file:
        file.write(body)
    return target.getvalue()


def with_old_field_number():
    request = TRACES.request.FromString(PROTOBUF)
    for resource in request.resource_spans:
        scopes = [type(resource)(scope_spans=[s]).SerializeToString() for s in resource.scope_spans]
        del resource.scope_spans[:]
        resource.MergeFromString(b"".join(b"\xc2\x3e" + scope[1:] for scope in scopes))  # 1000
    return request.SerializeToString()


OLD_KEYS = COMPACT.replace('"scopeSpans"', '"instrumentationLibrarySpans"').replace(
    '"scope":', '"instrumentationLibrary":'
)
BASE64_IDS = re.sub(
    r'(?<=Id": ")[0-9a-f]+',
    lambda found: base64.b64encode(bytes.fromhex(found[0])).decode(),
    COMPACT,
)
FORMS = {
    "zstd": packed(PROTOBUF),
    "lines, zstd in frames": b"".join(packed(f"{line}\n".encode()) for line in a_span_to_a_line()),
    "the collector's zstd": prefixed(*(packed(line.encode()) for line in a_span_to_a_line())),
    "the collector's proto, zstd": prefixed(packed(PROTOBUF)),
    "older keys": OLD_KEYS.encode(),
    "older protobuf": with_old_field_number(),
    "grafana": OLD_KEYS.replace('"resourceSpans"', '"batches"').encode(),
    "tempo": BASE64_IDS.replace('"resourceSpans"', '"batches"').encode(),
    "tempo v2": f'{{"trace": {BASE64_IDS}, "metrics": {{}}}}'.encode(),
    "jaeger v3": f'{{"result": {COMPACT}}}'.encode(),
    "protobuf": PROTOBUF,
    "gzip": gzip.compress(PROTOBUF),
    "the collector's proto": prefixed(PROTOBUF, PROTOBUF),
    "json": COMPACT.encode(),
    "the collector's lines": "\n".join([*a_span_to_a_line(), '{"resourceMetrics":[]}']).encode(),
    "lines, gzip": gzip.compress("\r\n\r\n".join(a_span_to_a_line()).encode()),
    "indented, after a blank line": f"\n{INDENTED}\n".encode(),
    "after two blank lines": f"\n\n{COMPACT}".encode(),
    "tabs, after a blank line": ("\n" + json.dumps(DOCUMENT, indent="\t")).encode(),
    "notepad": INDENTED.replace("\n", "\r\n").encode("utf-8-sig"),
    "powershell": INDENTED.encode("utf-16"),
    "a list": f"[{COMPACT}]".encode(),
    "lines through jq": "\n".join(
        json.dumps(json.loads(line), indent=2) for line in a_span_to_a_line()
    ).encode(),
}


@pytest.fixture(scope="module")
def ferry(tmp_path_factory):
    store = Store(tmp_path_factory.mktemp("ferry") / "traces.duckdb")
    return everything(receive(store, recorded_spans("openinference")), ["spans"])


@pytest.fixture
def file(tmp_path):
    return tmp_path / "sent"


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_spans(cli, store, file, ferry, form):
    file.write_bytes(FORMS[form])

    done = cli("import", file)

    assert (done.code, done.err) == (0, "")
    assert everything(store, ["spans"]) == ferry


@pytest.mark.parametrize("size", [10, 13, 32, 91, 123])
def test_protobuf_whose_first_bytes_look_like_json(cli, store, file, size):
    """Its tag is a line feed, and the length after it may be a space or a brace."""
    empty = b"\n" + bytes([size]) + b"\x1a" + bytes([size - 2]) + b"u" * (size - 2)
    file.write_bytes(empty + as_protobuf(raw()))

    assert cli("import", file, "--format", "json").rows[0]["spans"] == 1


def test_importing_twice_changes_nothing(cli, store):
    cli("import", *RECORDINGS.glob("*.pb.gz"))
    once = everything(store)

    done = cli("import", *RECORDINGS.glob("*.gz"))

    assert (done.code, len(once["records"]), len(once["scores"])) == (0, 24, 4)
    assert everything(store) == once


@pytest.mark.parametrize("frame", [prefixed, bytes])
def test_evaluations_are_taken_from_a_file_of_logs(cli, store, file, frame):
    file.write_bytes(frame(evaluation_log("tone", 0.5).SerializeToString()))

    done = cli("import", file, "--format", "json")

    assert done.rows == [{"file": str(file), "spans": 0, "evaluations": 1, "rejected": 0}]
    assert "not stored: 1 log records" in done.err
    assert store.query("SELECT feedback, value FROM scores").rows == [("tone", 0.5)]


def test_a_bad_line_is_named_and_the_rest_is_kept(cli, store, file):
    lines = [as_json(json_span(1)), as_json(json_span(2))[:50], as_json(json_span(3))]
    file.write_bytes(b"\n".join(lines))

    done = cli("import", file)

    assert (done.code, "line 2: not valid JSON" in done.err) == (2, True)
    assert len(store.sql("FROM spans")) == 2


def test_a_first_line_that_was_cut_costs_only_itself(cli, store, file):
    file.write_bytes(as_json(json_span(1))[:50] + b"\n" + as_json(json_span(2)))

    done = cli("import", file)

    assert (done.code, "line 1: not valid JSON" in done.err) == (2, True)
    assert len(store.sql("FROM spans")) == 1


def test_what_came_before_a_cut_is_kept_and_so_is_the_next_file(cli, store, file):
    file.write_bytes(prefixed(as_protobuf(raw(1)), as_protobuf(raw(2)))[:-5])

    done = cli("import", file, RECORDINGS / "langsmith.pb.gz")

    assert (done.code, "cut short" in done.err) == (2, True)
    assert len(store.sql("SELECT DISTINCT trace_id FROM spans")) == 2


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "No such file"),
        (b"", "empty"),
        (b"input,output\n", "not OTLP"),
        (b'{"data": [{"traceID": "1"}]}', "resourceSpans"),
        (INDENTED.encode()[:-40], "not valid JSON"),
        (gzip.compress(PROTOBUF)[:-200], "ended before"),
        (packed(PROTOBUF)[:-200], "ended before"),
        (COMPACT.replace('"scopeSpans"', '"librarySpans"').encode(), "found 'librarySpans'"),
        (COMPACT.replace('"spans"', '"items"').encode(), "found 'items'"),
        (b"[" * 100_000 + b"]" * 100_000, "nested too deep"),
        (b"\n\xff\xff\xff\xff\x0f", "larger than"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_is_not_otlp_is_named_and_makes_no_store(cli, store, file, content, message):
    if content is not None:
        file.write_bytes(content)

    done = cli("import", file)

    assert (done.code, done.out, store.exists()) == (2, "", False)
    assert done.err.startswith(f"error: {file}: ")
    assert message in done.err


def test_a_line_past_the_limit_is_refused(cli, file, monkeypatch):
    monkeypatch.setattr(files, "MAX_REQUEST_BYTES", 1000)
    file.write_text(COMPACT)

    assert "larger than" in cli("import", file).err


def test_jaegers_json_gives_the_fields_that_it_keeps_in_tags(cli, store, file):
    def tags(given):
        kinds = {str: "string", int: "int64", bool: "bool"}
        return [{"key": k, "type": kinds[type(v)], "value": v} for k, v in given.items()]

    said = {"span.kind": "client", "otel.scope.name": "shop", "error": True, "seats": 2}
    said |= {"otel.status_description": "full", "otel.dropped_events_count": 3}
    root = {"traceID": "abc", "spanID": "1", "operationName": "run", "processID": "p1"}
    root |= {"startTime": 1_750_000_000_000_000, "duration": 2500}
    child = root | {"spanID": "2", "tags": tags(said), "duration": 1}
    child["references"] = [{"refType": "CHILD_OF", "traceID": "abc", "spanID": "1"}]
    child["logs"] = [{"timestamp": 5, "fields": tags({"event": "exception", "pier": "4"})}]
    processes = {"p1": {"serviceName": "ferry", "tags": tags({"service.version": "v2"})}}
    spans = [root, child, {"spanID": "3"}]
    file.write_text(json.dumps({"data": [{"spans": spans, "processes": processes}]}))

    done = cli("import", file)

    assert (done.code, "1 rejected: unreadable Jaeger span" in done.err) == (2, True)
    above, span = store.trace("abc".zfill(32)).spans
    assert (above.duration_ms, above.app, above.version) == (2.5, "ferry", "v2")
    assert (span.parent_span_id, span.kind, span.scope) == (above.span_id, 3, "shop")
    assert (span.status, span.status_message, span.dropped_events) == ("error", "full", 3)
    assert span.attributes == {"seats": 2}
    assert [(e.name, e.time_ns, e.attributes) for e in span.events] == [
        ("exception", 5000, {"pier": "4"})
    ]


def test_what_the_sender_dropped_is_counted_in_sql_and_in_an_export(cli, store, file, tmp_path):
    counts = {"droppedAttributesCount": 37, "droppedEventsCount": 2, "droppedLinksCount": 1}
    file.write_bytes(as_json(json_span(**counts)))

    cli("import", file)
    cli("export", tmp_path / "back.json")

    query = "SELECT dropped_attributes, dropped_events, dropped_links FROM spans"
    assert store.query(query).rows == [(37, 2, 1)]
    (resource,) = json.loads((tmp_path / "back.json").read_bytes())["resourceSpans"]
    assert counts.items() <= resource["scopeSpans"][0]["spans"][0].items()


def test_secrets_are_masked(cli, store, file):
    file.write_bytes(as_protobuf(raw(attributes={"api_key": "swordfish", "pier": "4"})))

    cli("import", file)

    assert store.trace(raw().trace_id).spans[0].attributes == {"api_key": "[REDACTED]", "pier": "4"}
