"""Reports of open steps, as the store reads them."""

import random
import time
from dataclasses import replace

import pytest

import otel_agent_eval as oae
from otel_agent_eval.conventions import keys, open_steps
from otel_agent_eval.conventions.reading import read_batch
from otel_agent_eval.model import RawSpan
from otel_agent_eval.otlp import decoding, encoding
from otel_agent_eval.otlp.requests import Rejections
from otel_agent_eval.store import storage_of
from tests.support.stored_spans import random_steps, record, span, trace_id

FIELDS = ("status", "input", "output", "open_steps", "trajectory", "n_model_calls", "duration_ms")


def report(step, state="running", *, later=0):
    return replace(
        step,
        end_ns=step.end_ns + later,
        status_code=0,
        record_output=None,
        open_state=state,
        attributes={keys.SPAN_TYPE: step.span_type, keys.OPEN_STATE: state},
    )


def causes(store):
    return store.query("SELECT cause, span_name FROM findings").rows


@pytest.fixture
def fall_silent(monkeypatch):
    return lambda state="running": monkeypatch.setitem(open_steps.SILENCE_SECONDS, state, 0)


def test_sql_and_python_agree_in_any_order_and_after_a_merge(store):
    draw, rows = random.Random(26), []
    for number in range(1, 200):
        for step in random_steps(draw, number):
            step = replace(step, is_entry=draw.random() < 0.25)
            step = replace(step, record_input=draw.choice([None, step.name]), app="a")
            states = draw.sample(["running", "stalled", "waiting", "ended"], draw.randrange(3))
            rows += [report(step, state, later=n) for n, state in enumerate(states)]
            rows += [step] * (draw.random() < 0.6)
    draw.shuffle(rows)
    unmerged = oae.Store(store.path, auto_compact=False)
    for part in range(13):
        unmerged.add_spans(rows[part::13])
    ids = list(map(trace_id, range(1, 200)))

    def read():
        records = {row["trace_id"]: row for row in unmerged.sql("FROM records")}
        traces = [trace for trace in unmerged.traces(ids) if trace.trace_id in records]
        in_sql = {key: [row[name] for name in FIELDS] for key, row in records.items()}
        assert in_sql == {t.trace_id: [getattr(t, name) for name in FIELDS] for t in traces}
        spans = {(s.trace_id, s.span_id, s.status) for t in unmerged.traces(ids) for s in t.spans}
        listed = unmerged.query("SELECT trace_id, span_id, status FROM spans").rows
        assert sorted(listed) == sorted(spans)
        assert spans >= {(s.trace_id, s.span_id, s.status) for s in rows if not s.open_state}
        return in_sql

    before = read()
    unmerged.compact()

    assert len(storage_of(unmerged).rows("SELECT 1 FROM _spans_written")) < len(rows)
    assert read() == before
    assert 20 < sum(bool(row[3]) for row in before.values()) < 180


@pytest.mark.parametrize("is_summarised", [False, True])
def test_silence_alone_makes_a_run_hung_and_its_end_clears_it(store, fall_silent, is_summarised):
    store.add_spans(map(report, record(1)))
    assert causes(store) == []
    if is_summarised:
        storage_of(store).reader().snapshot("always")

    fall_silent()

    assert [each.cause for each in store.findings(trace_id(1))] == ["hung"]
    assert causes(store) == [("hung", "step 2")]
    store.add_spans(record(1))
    store.add_spans(map(report, record(1)))
    assert (causes(store), store.trace(trace_id(1)).status) == ([], "ok")


def test_the_time_that_a_receiver_was_down_is_no_silence(monkeypatch):
    monkeypatch.setattr(open_steps, "_listening_since_ns", 0)
    rows, an_hour_ago = list(map(report, record(1))), time.time_ns() - 3600 * 10**9
    assert open_steps.so_far(rows, an_hour_ago)[0].open_state == "silent"

    open_steps.start_listening()

    assert open_steps.so_far(rows, an_hour_ago)[0].open_state == "running"


def test_each_branch_that_is_stuck_is_named(store):
    root, node = record(1)
    beside = span(1, 3, parent=1, start=2, node="cars", is_node=True)
    request = span(1, 4, parent=2, start=3, name="GET /rooms")
    store.add_spans(report(each, "stalled") for each in (root, node, beside, request))

    found = store.findings(trace_id(1))

    assert [each.span_name for each in found] == ["step 2", "step 3"]
    assert "in GET /rooms" in found[0].reason


def test_a_run_whose_spans_were_sampled_out_leaves_no_record(store, fall_silent):
    root, node = record(1)
    store.add_spans([report(root), report(node), report(root, "ended")])
    fall_silent()

    assert (store.sql("FROM records"), store.sql("FROM spans"), causes(store)) == ([], [], [])


def test_a_callee_that_was_killed_does_not_unfinish_its_caller(store):
    callee = span(1, 3, parent=2, start=2, span_type="agent", is_entry=True)
    store.add_spans([*record(1), report(callee, "killed")])

    assert store.query("SELECT status, output FROM records").rows == [("ok", "At nine.")]


def test_an_export_keeps_the_verdict(store, cli, tmp_path, fall_silent, monkeypatch):
    store.add_spans(replace(report(each), scope=keys.SCOPE) for each in record(1))
    fall_silent()
    assert cli("export", tmp_path / "runs.jsonl").code == 0
    monkeypatch.undo()

    copy = oae.Store(tmp_path / "copy.duckdb")
    assert cli("import", tmp_path / "runs.jsonl", on=copy).code == 0

    assert causes(copy) == [("hung", "step 2")]


def test_logfires_pending_spans_are_open_steps(store, fall_silent):
    def real(number, parent, name, operation):
        attributes = {"logfire.span_type": "span", keys.OPERATION: operation, keys.TOOL_NAME: name}
        ids = {"span_id": f"{number:016x}", "parent_span_id": parent and f"{parent:016x}"}
        times = {"start_ns": number, "end_ns": 100 - number}
        return RawSpan(trace_id=trace_id(1), name=name, attributes=attributes, **ids, **times)

    def pending(step):
        marks = {"logfire.span_type": "pending_span"}
        marks["logfire.pending_parent_id"] = step.parent_span_id or "0" * 16
        ids = {"span_id": f"f{step.span_id[1:]}", "parent_span_id": step.span_id}
        return replace(step, end_ns=step.start_ns, attributes=step.attributes | marks, **ids)

    steps = [real(1, None, "run", "invoke_agent"), real(2, 1, "book", "execute_tool")]
    store.add_spans(read_batch(map(pending, steps))[0])
    fall_silent()  # it sends no heartbeats, so a minute says nothing
    assert (store.trace(trace_id(1)).open_steps, causes(store)) == (["run", "book"], [])
    fall_silent("started")
    assert causes(store) == [("hung", "book")]
    store.add_spans(read_batch(steps)[0])

    assert store.query("SELECT DISTINCT status, count(*) OVER () FROM spans").rows == [("ok", 2)]
    assert len(read_batch([*map(pending, steps), *steps])[0]) == 2


def test_a_report_that_lacks_its_body_is_rejected_alone():
    request, rejections = encoding.open_steps_request(map(report, record(1))), Rejections()
    request.resource_logs[0].scope_logs[0].log_records[0].body.string_value = "hello"

    [read] = decoding.log_records(request, rejections)

    assert (read.name, read.parent_span_id, rejections.count) == ("step 2", f"{1:016x}", 1)
