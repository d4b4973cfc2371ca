import asyncio
import functools
from types import SimpleNamespace

import numpy as np
import pytest

from otel_agent_eval import Feedback, Score, Select
from otel_agent_eval.feedback.definition import as_feedbacks
from otel_agent_eval.judges.errors import JudgeUnavailable
from otel_agent_eval.model import InputError
from tests.support.built_traces import build_trace, retrieval

pytestmark = pytest.mark.quick


TRACE = build_trace(retrieval("docs", "q1", ["a", "bbb"]), retrieval("web", "q2", ["cc"]))
CHUNKS = {"chunk": Select.spans(span_type="retrieval").attribute("retrieved_context").each()}


def test_known_parameter_names_bind_themselves():
    def echo(input, output, expected, trace, case):
        return 1, f"{input} {output} {expected} {len(trace.spans)} {case.id}"

    score = Feedback(echo)(TRACE, case=SimpleNamespace(id="c1", expected="gold"))
    assert score.reason == "question answer gold 3 c1"
    assert (score.feedback, score.trace_id) == ("echo", TRACE.trace_id)


def test_a_missing_expected_value_skips_but_a_falsy_one_does_not():
    same = Feedback(lambda output, expected: output == expected)
    assert same(TRACE).status == "skipped"
    assert same(TRACE, expected="").value == 0


@pytest.mark.parametrize(
    ("returned", "status", "value"),
    [
        (True, "ok", 1.0),
        (np.float32(0.5), "ok", 0.5),
        ((0.25, "why"), "ok", 0.25),
        ((0.25, {"reason": "why"}), "ok", 0.25),
        (Score(value=3), "ok", 3),
        (None, "skipped", None),
        (float("nan"), "error", None),
        (float("inf"), "error", None),
        ("0.5", "error", None),
        ({"score": 1}, "error", None),
    ],
)
def test_what_a_function_may_return(returned, status, value):
    score = Feedback(lambda: returned)(TRACE)
    assert (score.status, score.value) == (status, value)


def test_aggregate_sees_all_values_of_the_trace_and_details_name_the_spans():
    score = Feedback(lambda chunk: len(chunk), args=CHUNKS, aggregate=sum)(TRACE)
    docs, web = (span.span_id for span in TRACE.spans[1:])
    assert score.value == 6
    assert score.details["span_ids"] == [docs, web]
    calls = [(call["value"], call["span_ids"]) for call in score.details["calls"]]
    assert calls == [(1, [docs]), (3, [docs]), (2, [web])]


def test_one_call_that_raises_makes_the_score_an_error_and_not_a_mean_of_the_rest():
    score = Feedback(lambda chunk: 1 / (len(chunk) - 3), args=CHUNKS)(TRACE)
    assert (score.status, score.value) == ("error", None)
    assert score.reason == "ZeroDivisionError: division by zero"


def test_a_judge_that_can_score_nothing_stops_the_caller():
    def judged(output):
        raise JudgeUnavailable("the key was refused")

    with pytest.raises(JudgeUnavailable):
        Feedback(judged)(TRACE)


def test_an_async_function_works_inside_a_running_loop():
    async def slow(output):
        await asyncio.sleep(0)
        return len(output)

    async def notebook():
        return Feedback(slow)(TRACE).value

    assert asyncio.run(notebook()) == 6


def test_a_score_says_when_it_judged_cut_text():
    trace = build_trace(retrieval("docs", "q", ["a"], truncated=("retrieved_context",)))
    score = Feedback(lambda chunk: 1, args=CHUNKS)(trace)
    assert "cut at the payload cap" in score.reason
    assert score.details["truncated"] == [trace.spans[1].span_id]


def test_a_partial_keeps_its_functions_name_and_named_gives_another():
    def longer_than(output, limit):
        return len(output) > limit

    feedback = Feedback(functools.partial(longer_than, limit=3))
    assert feedback.named("wordy")(TRACE).feedback == "wordy"
    assert (feedback.name, feedback(TRACE).value) == ("longer_than", 1)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Feedback(lambda outptu: 1), "nothing supplies the parameter 'outptu'.* output"),
        (lambda: Feedback(lambda output: 1, args=CHUNKS), "has no parameter 'chunk'"),
        (lambda: Feedback(lambda text: 1, args={"text": "output"}), "must be a selector"),
        (lambda: Feedback(lambda output: 1, aggregate="min"), "takes a function"),
        (lambda: as_feedbacks([lambda output: 1, lambda input: 1]), "two feedbacks are named"),
        (lambda: as_feedbacks(lambda output: 1), "takes a list"),
        (lambda: Feedback(lambda output: 1)("text"), "scores a Trace"),
    ],
)
def test_a_mistake_fails_where_it_is_written(build, message):
    with pytest.raises(InputError, match=message):
        build()
