"""The `show` command."""

import csv
import io
import json

import pytest

from otel_agent_eval import Store
from tests.support.built_traces import build_trace, retrieval, span, tool
from tests.support.command_line import run
from tests.support.stored_spans import record


@pytest.fixture
def show(capsys, planted):
    store, ids = planted
    return lambda fault, *more: run(
        capsys, "show", ids[fault][:10], "--database", store.path, *more
    )


def test_it_draws_the_tree_the_scores_and_the_likely_cause(show):
    done = show("off-topic retrieval")

    assert done.code == 0
    (marked,) = [line for line in done.out.splitlines() if "at fault" in line]
    assert marked.startswith("├── document_researcher  retrieval")
    assert "trajectory_match" in done.out
    assert "Likely cause: off_topic_retrieval, in document_researcher" in done.out
    assert "Also: off_topic_answer, in synthesizer / RuleBasedModel" in done.out


def test_what_is_no_fault_is_a_note(show):
    shown = show("empty retrieval").out

    assert "nothing was retrieved" in shown
    assert "Note: empty_retrieval, in document_researcher" in shown
    assert "fault" not in shown


def test_a_sound_run_has_no_cause(show):
    assert "fault" not in show("none").out
    assert "Likely cause" not in show("none").out
    assert show("none", "--format", "json").rows[0]["diagnosis"] is None


def test_json_has_a_row_for_each_span_and_the_diagnosis_in_the_first(show):
    rows = show("failed step", "--format", "json").rows

    assert [(row["name"], row["depth"]) for row in rows[:3]] == [
        ("data_agent", 0),
        ("planner", 1),
        ("RuleBasedModel", 2),
    ]
    assert rows[0]["diagnosis"] == {
        "cause": "step_failed",
        "span_id": rows[-1]["span_id"],
        "span_name": "document_researcher",
        "reason": "document_researcher failed: ConnectionError: the document index is down",
        "judge": None,
    }
    assert len(rows[0]["scores"]) == 4
    assert [(f["cause"], f["node"]) for f in rows[0]["findings"]] == [
        ("step_failed", "document_researcher")
    ]


def test_csv_holds_the_same(show):
    rows = list(csv.DictReader(io.StringIO(show("loop", "--format", "csv").out)))

    assert json.loads(rows[0]["diagnosis"])["cause"] == "loop"
    assert [row["name"] for row in rows].count("document_researcher") == 5


def test_a_strangers_text_stays_text_and_full_shows_every_chunk(capsys, tmp_path):
    failed = {"status_code": 2, "status_message": "[bold]\x1b[2J"}
    chunks = [f"chunk {number}" for number in range(7)]
    trace = build_trace(retrieval("search", "q", chunks), tool("\x1b]0;x\x07", **failed))
    Store(tmp_path / "t.duckdb").add_spans(trace.spans)
    arguments = ("show", trace.trace_id, "--database", tmp_path / "t.duckdb")

    short, full = run(capsys, *arguments).out, run(capsys, *arguments, "--full").out

    assert "\x1b" not in short + full
    assert r"\x1b]0;x\x07 failed: [bold]\x1b[2J" in short
    assert "and 2 more chunks" in short
    assert "chunk 6" in full
    assert "No scores yet" in short


def test_a_small_cost_is_written_out(capsys, tmp_path):
    trace = build_trace(span("model", span_type="generation", input_tokens=9, cost_usd=5.4e-5))
    Store(tmp_path / "t.duckdb").add_spans(trace.spans)

    done = run(capsys, "show", trace.trace_id, "--database", tmp_path / "t.duckdb")

    assert "$0.000054" in done.out


@pytest.mark.parametrize(("asked", "said"), [("ff", "no trace 'ff'"), ("00", "several traces")])
def test_an_unknown_or_ambiguous_id_is_explained(asked, said, capsys, tmp_path):
    Store(tmp_path / "t.duckdb").add_spans(record(1) + record(2))

    done = run(capsys, "show", asked, "--database", tmp_path / "t.duckdb")

    assert done.code == 2
    assert said in done.err
