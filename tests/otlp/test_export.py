"""`export` writes files that other programs open, and OTLP that comes back the same."""

import json
import shutil

import duckdb
import pytest
from hypothesis import given
from hypothesis import strategies as st

import otel_agent_eval as oae
from otel_agent_eval.model import Event, Link, Score
from otel_agent_eval.otlp import decoding, encoding, requests
from otel_agent_eval.otlp.requests import LOGS, TRACES, Rejections
from otel_agent_eval.service.ingest import IngestBuffer
from otel_agent_eval.store import Store, catalog
from tests.support.otlp_requests import (
    comparable,
    evaluation_log,
    everything,
    raw,
    receive,
    recorded_spans,
)
from tests.support.stored_spans import trace_id


@pytest.fixture
def full(store):
    """Our own trace and others', with every kind of score."""

    @oae.instrument(span_type="retrieval")
    def search(question):
        return ["Pier 4.", "Café ☕"]

    with oae.record(app="own", session_id="s1") as recording:
        search("Where?")
    store.add_spans(recording.trace.spans)
    of = {"trace_id": recording.trace.trace_id, "judge": "local", "judge_version": "1"}
    store.add_scores(
        [
            Score(feedback="a", value=0.25, reason="why", details={"claims": [1]}, **of),
            Score(feedback="b", status="skipped", higher_is_better=False, **of),
            Score(feedback="c", status="error", reason="down", trace_id=trace_id(9)),
        ]
    )
    receive(store, *map(recorded_spans, ["trulens", "langsmith", "openinference.shapes"]))
    intake = IngestBuffer(store)
    intake.add(LOGS, evaluation_log("early", 1.0, response="reply-1"), 0, Rejections())
    intake.write()
    return store


@pytest.mark.parametrize("name", ["all.pb", "all.json", "all.jsonl.gz"])
def test_otlp_comes_back_the_same(cli, full, tmp_path, name):
    copy = Store(tmp_path / "copy.duckdb")

    assert cli("export", tmp_path / name).code == 0
    assert cli("import", tmp_path / name, on=copy).code == 0

    for each in (full, copy):  # the run that an evaluation was waiting for
        receive(each, [raw(attributes={"gen_ai.response.id": "reply-1"})])
    assert everything(copy) == everything(full)
    assert len(copy.sql("FROM scores")) == 8


def test_a_pb_or_json_file_is_one_request_of_the_chosen_records(cli, full, tmp_path):
    cli("export", tmp_path / "own.pb", "--app", "own")
    cli("export", tmp_path / "thread.json", "--session-id", "thread-7")

    own = TRACES.request.FromString((tmp_path / "own.pb").read_bytes())
    names = [span.name for span in decoding.spans(own, Rejections())]
    assert names[1:] == ["score a", "score b"]
    resources = json.loads((tmp_path / "thread.json").read_bytes())["resourceSpans"]
    assert len({r["scopeSpans"][0]["spans"][0]["traceId"] for r in resources}) == 2


def rows_of(relation, view):
    rows = relation.order("ALL").fetchall()
    return comparable(view, [dict(zip(relation.columns, row, strict=True)) for row in rows])


def test_a_duckdb_file_needs_nothing_beside_it(cli, full, tmp_path):
    views = catalog.public_views()
    before = everything(full, views)

    done = cli("export", target := tmp_path / "it's [all].duckdb")
    shutil.rmtree(tmp_path / "traces.duckdb.files")

    assert done.code == 0
    assert {path.name for path in tmp_path.iterdir()} == {target.name, "traces.duckdb"}
    with duckdb.connect(target, read_only=True) as connection:
        for view in views:
            assert rows_of(connection.table(view), view) == before[view]


@pytest.mark.parametrize(("options", "view"), [((), "spans"), (("--view", "records"), "records")])
def test_a_parquet_file_holds_a_view(cli, full, tmp_path, options, view):
    cli("export", tmp_path / "rows.parquet", *options)

    rows = rows_of(duckdb.read_parquet(str(tmp_path / "rows.parquet")), view)
    assert rows == everything(full, [view])[view]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["out.csv"], "--format"),
        (["kept.pb"], "--overwrite"),
        (["traces.duckdb", "--overwrite"], "part of the store"),
        (["traces.duckdb.files/tables/spans/x.parquet"], "part of the store"),
        (["missing/out.pb"], "no folder"),
        (["out.parquet", "--view", "_spans"], "choose from"),
        (["out.duckdb", "--app", "own"], "are for OTLP"),
        (["kept.pb", "--overwrite", "--app", "nobody"], "no record with app 'nobody'"),
    ],
)
def test_a_refusal_leaves_every_file_as_it_was(cli, store, tmp_path, words, message):
    receive(store, [raw()])
    (tmp_path / "kept.pb").write_text("mine")

    done = cli("export", tmp_path / words[0], *words[1:])

    assert (done.code, message in done.err) == (2, True)
    assert (tmp_path / "kept.pb").read_text() == "mine"
    assert len(list(tmp_path.iterdir())) == 3


VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**63 - 1)
    | st.floats(allow_nan=False)
    | st.text(max_size=8)
    | st.binary(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=6,
)


@given(st.dictionaries(st.text(max_size=5), VALUES, max_size=4))
def test_any_attribute_survives_both_encodings(attributes):
    beside = {
        "events": (Event("e", 5, attributes),),
        "links": (Link(trace_id(2), "00000000000000ab", attributes),),
    }
    span, rejections = raw(attributes=attributes, resource=attributes, **beside), Rejections()
    message = encoding.request([span])

    document = json.loads(b"".join(encoding.json_document([message])))

    assert list(decoding.spans(message, rejections)) == [span]
    assert list(decoding.spans(requests.from_json(TRACES, document, rejections), rejections)) == [
        span
    ]
