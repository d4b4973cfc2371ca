"""Secrets and `mask=` apply to scores, wherever a score goes."""

import re
from dataclasses import dataclass

import pytest

import otel_agent_eval as oae
from otel_agent_eval import Feedback, Score, Trace, feedback
from tests.support.judge_server import Reply, judge_server
from tests.support.stored_spans import record, span, trace_id

pytestmark = pytest.mark.quick


KEY = "sk-" + "Zq7" * 12  # made up, and joined at run time so that no scanner takes it for real
PASSWORD, EMAIL = "swordfish", "jo@corp.test"
TRACE = Trace(record(1))


@pytest.fixture
def store(tmp_path):
    store = oae.Store(tmp_path / "traces.duckdb")
    oae.configure(database=store.path, mask=lambda text: re.sub(r"\w+@corp\.test", "[EMAIL]", text))
    return store


def leaks(*things):
    return [secret for secret in (KEY, PASSWORD, EMAIL) if secret in repr(things)]


@dataclass
class Login:
    user: str
    password: str


def test_the_store_and_every_report_are_masked(store):
    def failing(output):
        raise RuntimeError(f"401 for {KEY}")

    def chatty(output):
        return 1, {"reason": f"ask {EMAIL}", "source": EMAIL, "as": Login(EMAIL, PASSWORD)}

    step = {"name": "login", "args": {"password": PASSWORD, "user": EMAIL}}
    case = oae.Case("Log in.", expected_trajectory=[step])
    feedbacks = [failing, chatty, feedback.trajectory_match()]
    report = oae.evaluate(lambda question: "Done.", [case], feedbacks=feedbacks, progress=False)
    store.add_scores([Score(value=1, feedback="own", trace_id=trace_id(1), reason=KEY)])

    stored = store.sql("SELECT reason, details FROM scores ORDER BY feedback")
    assert leaks(stored, report.to_junit({}), report.to_markdown(), report.to_json()) == []
    reasons = ["ask [EMAIL]", "RuntimeError: 401 for [REDACTED]", "[REDACTED]", "missing: login"]
    assert [row["reason"] for row in stored] == reasons


@pytest.mark.parametrize("rule", ["exact", {"login": lambda actual, expected: False}])
def test_an_argument_that_differs_is_masked_by_its_name(rule):
    call = span(1, 3, parent=1, tool_name="login", tool_args={"credentials": {"pin": "0"}})
    expected = [{"name": "login", "args": {"credentials": {"pin": PASSWORD}}}]
    match = feedback.trajectory_match(steps="tools", args=rule)

    score = match(Trace([*TRACE.spans, call]), expected=expected)

    assert (score.value, leaks(score.reason, score.details)) == (0, [])
    assert "[REDACTED]" in score.reason


def test_a_mask_leaves_the_ids_and_keywords_that_views_read(tmp_path):
    oae.configure(database=tmp_path / "traces.duckdb", mask=lambda text: "x")
    claim = {"claim": "At nine.", "verdict": "unsupported", "span_id": "1" * 16}

    score = Feedback(lambda output: (0, {"claims": [claim]}))(TRACE)

    assert score.details["claims"] == [claim | {"claim": "x"}]
    assert score.details["span_ids"] == [TRACE.spans[0].span_id]


@pytest.mark.usefixtures("store")
def test_a_cached_reply_is_masked_and_still_answers(tmp_path, monkeypatch):
    with judge_server(monkeypatch, tmp_path / "cache") as server:
        server.script = lambda request: Reply({"reasoning": f"{KEY} of {EMAIL}", "rating": 2})
        first, again = (feedback.answer_relevance(judge="openai:gpt-4o")(TRACE) for _ in range(2))

    (cached,) = (path.read_text() for path in (tmp_path / "cache").rglob("*.json"))
    assert leaks(cached, first.reason) == []
    assert (again.value, again.reason, len(server.requests)) == (first.value, first.reason, 1)
