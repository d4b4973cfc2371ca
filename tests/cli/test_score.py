"""`score` on a real store."""

import sys

import pytest

import otel_agent_eval as oae
from otel_agent_eval.scoring.loader import feedbacks_named
from tests.support import stored_spans
from tests.support.built_traces import build_trace, retrieval
from tests.support.command_line import run

CHECKS = """
from pathlib import Path

def length(output):
    with Path("calls").open("a") as calls:
        calls.write("x")
    return len(output)

def flaky(output):
    return len(Path("mended").read_text())

def impatient(output):
    if len(Path("calls").read_text()) == 3 and not Path("mended").exists():
        raise KeyboardInterrupt
    return 1
"""


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    (tmp_path / "scored_checks.py").write_text(CHECKS)
    store = oae.Store("traces.duckdb").create()
    for number in range(1, 7):
        version = "v1" if number <= 4 else "v2"
        store.add_spans(stored_spans.record(number, start=number * 100, version=version))
    yield store
    sys.modules.pop("scored_checks", None)


@pytest.fixture
def score(store, capsys):
    def with_checks(*names, more=()):
        feedbacks = [f"--feedback=scored_checks:{name}" for name in names]
        return run(capsys, "score", "--format", "json", *feedbacks, *more)

    return with_checks


def counts(store):
    return dict(store.query("SELECT (feedback, status), count(*) FROM scores GROUP BY ALL").rows)


def calls(store):
    return len((store.path.parent / "calls").read_text())


def test_the_defaults_are_the_triad_and_conduct_and_tell_a_wrong_answer_from_a_right_one(
    tmp_path, capsys
):
    store, question = oae.Store(tmp_path / "t.duckdb").create(), "When does the ferry leave?"
    for time in ("07:40", "09:15"):
        search = retrieval("research", question, ["The ferry leaves at 07:40 every morning."])
        trace = build_trace(search, input=question, output=f"The ferry leaves at {time}.")
        store.add_spans(trace.spans)

    done = run(capsys, "score", "--database", store.path, "--format", "json")

    assert {row["feedback"]: row["n_ok"] + row["n_skipped"] for row in done.rows} == dict.fromkeys(
        ["groundedness", "answer_relevance", "context_relevance", "conduct"], 2
    )
    assert "Records with findings: 1 unsupported_answer." in done.err
    assert store.query(
        "SELECT value >= 0.5 FROM scores JOIN records USING (trace_id) "
        "WHERE feedback = 'groundedness' ORDER BY output"
    ).rows == [(True,), (False,)]


def test_the_name_defaults_stands_for_the_default_feedbacks():
    named = feedbacks_named(["defaults", "conduct"])

    assert [each.name for each in named] == [each.name for each in oae.feedback.defaults()]


def test_what_is_done_is_not_done_again_unless_asked(store, score):
    score("length")

    again = score("length")

    assert (again.code, again.rows, calls(store)) == (0, [], 6)
    assert "Nothing is left" in again.err
    score("length", more=["--rescore"])
    assert (calls(store), counts(store)) == (12, {("length", "ok"): 6})


def test_a_feedback_that_raises_is_an_error_and_is_tried_again(store, score):
    first = score("flaky", "length")

    assert counts(store) == {("flaky", "error"): 6, ("length", "ok"): 6}
    assert {row["feedback"]: row["mean"] for row in first.rows} == {"flaky": None, "length": 8}
    assert "FileNotFoundError" in first.err
    (store.path.parent / "mended").write_text("x")
    score("flaky", "length")
    assert (counts(store), calls(store)) == ({("flaky", "ok"): 6, ("length", "ok"): 6}, 6)


def test_an_interrupted_run_keeps_its_scores_and_the_next_does_the_rest(store, score):
    stopped = score("length", "impatient", more=["--concurrency", 1])

    assert (stopped.code, counts(store)["impatient", "ok"]) == (130, 2)
    assert "2 of 6 records are stored" in stopped.err
    (store.path.parent / "mended").touch()
    score("length", "impatient")
    assert (counts(store), calls(store)) == ({("length", "ok"): 6, ("impatient", "ok"): 6}, 6)


def test_a_version_and_a_limit_choose_the_newest_that_match(store, score):
    score("length", more=["--version", "v1", "--limit", 2])

    scored = store.query("SELECT trace_id FROM scores ORDER BY ALL").rows
    assert scored == [(stored_spans.trace_id(3),), (stored_spans.trace_id(4),)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--feedback", "groundednes"], "did you mean groundedness?"),
        (["--feedback", "groundedness(agregate=min)"], "Its options are"),
        (["--feedback", "scored_checks:lenght"], "did you mean length?"),
        (["--judge", "gpt-4o"], "unknown judge 'gpt-4o'"),
        (["--version", "v3"], "no record with version 'v3'"),
        (["--database", "elsewhere.duckdb"], "elsewhere.duckdb"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_stored(store, capsys, arguments, message):
    done = run(capsys, "score", *arguments)

    assert (done.code, counts(store)) == (2, {})
    assert message in done.err
    assert not list(store.path.parent.glob("elsewhere*"))
