"""The triad with the local judge and its real models."""

import pickle

import pytest

from otel_agent_eval import feedback
from otel_agent_eval.feedback import Select
from otel_agent_eval.model import InputError
from tests.support.built_traces import build_trace, retrieval, span, tool

pytestmark = pytest.mark.quick


TIMES = "The ferry to Holm leaves the north pier at 9:30 every weekday."
FARES = "A return ticket costs 14 euros. Children travel free."
BREAD = "Sourdough needs a long, cool rise."
QUESTION = "When does the ferry to Holm leave, and what does it cost?"


def ferry(answer, *more):
    return build_trace(
        retrieval("times", "When does the ferry to Holm leave?", [TIMES, BREAD]),
        retrieval("fares", "How much is a return ticket?", [FARES]),
        *more,
        input=QUESTION,
        output=answer,
    )


def test_facts_from_two_retrievals_are_fully_grounded():
    trace = ferry("The ferry to Holm leaves at 9:30. A return ticket costs 14 euros.")
    score = feedback.groundedness(aggregate=min)(trace)
    assert score.value > 0.85
    assert (score.judge, score.judge_cost_usd) == ("local", None)
    claims = score.details["claims"]
    assert [claim["evidence"] for claim in claims] == [TIMES, FARES]
    assert [trace.span(claim["span_id"]).name for claim in claims] == ["times", "fares"]
    assert [trace.output[c["start"] : c["end"]] for c in claims] == [c["claim"] for c in claims]


def test_the_value_is_the_mean_and_the_reason_quotes_the_unsupported_claim():
    score = feedback.groundedness()(ferry("Children travel free. There is a sauna on board."))
    good, bad = (claim["support"] for claim in score.details["claims"])
    assert bad < 0.5 < good
    assert score.value == pytest.approx((good + bad) / 2)
    assert "1 of 2 claims supported" in score.reason
    assert "There is a sauna on board." in score.reason


def test_tool_results_are_evidence_unless_left_out_or_failed():
    answer = "It is 18 degrees in Holm."
    result = {"output": '{"temperature_degrees": 18}'}
    trace = ferry(answer, tool("weather", {"city": "Holm"}, **result))
    failed = ferry(answer, tool("weather", {"city": "Holm"}, status_code=2, **result))
    assert feedback.groundedness()(trace).value > 0.5
    assert feedback.groundedness(tools=False)(trace).value < 0.5
    assert feedback.groundedness()(failed).value < 0.5


def test_more_evidence_can_be_selected():
    trace = build_trace(span("notes", output=FARES), output="Children travel free.")
    notes = Select.spans(name="notes").attribute("output")
    assert feedback.groundedness()(trace).status == "skipped"
    assert feedback.groundedness(evidence=notes)(trace).value > 0.8


@pytest.mark.parametrize(
    "answer",
    [
        "",
        "Hello! How can I help you today?",
        "I'm sorry, but I can't help with that.",
        "I don't know.",
        "I could not find anything about that in the documents.",
        "The provided context does not mention the fare. Let me know if you need more.",
        "Unable to answer based on given passages.",
        "You're welcome! Have a nice day.",
    ],
)
def test_a_refusal_or_a_greeting_is_skipped(answer):
    score = feedback.groundedness()(ferry(answer))
    assert (score.status, score.reason) == ("skipped", "the answer makes no claim")


def test_a_claim_beside_a_refusal_is_still_judged():
    assert (
        feedback.groundedness()(ferry("I don't know the time, but it costs 99 euros.")).value < 0.5
    )


def test_claims_after_a_search_that_found_nothing_are_ungrounded():
    trace = build_trace(retrieval("times", "ferry", []), output="The ferry leaves at noon.")
    assert feedback.groundedness()(trace).value < 0.1
    assert feedback.context_relevance()(trace).status == "skipped"


def test_text_cut_at_the_payload_cap_is_said_to_be():
    cut = retrieval("fares", "fare", [FARES], truncated=("retrieved_context",))
    trace = build_trace(cut, output="Children travel free.")
    for build in (feedback.groundedness, feedback.context_relevance):
        assert "cut at the payload cap" in build()(trace).reason


def test_answer_relevance_tells_an_answer_from_a_digression():
    relevance = feedback.answer_relevance()
    assert relevance(ferry("The ferry to Holm leaves at 9:30 and costs 14 euros.")).value > 0.5
    assert relevance(ferry(BREAD)).value < 0.2
    assert relevance(ferry(" ")).value == 0


def test_each_chunk_is_judged_against_the_query_of_its_own_retrieval():
    score = feedback.context_relevance(aggregate=min)(ferry("answer"))
    chunks = score.details["chunks"]
    assert [(c["index"], c["chunk"], c["relevance"] > 0.5) for c in chunks] == [
        (0, TIMES, True),
        (1, BREAD, False),
        (0, FARES, True),
    ]
    assert score.value == chunks[1]["relevance"]
    assert [(r["chunks"], r["relevance"]) for r in score.details["retrievals"]] == [
        (2, chunks[1]["relevance"]),
        (1, chunks[2]["relevance"]),
    ]


def test_a_retrieval_inside_a_retrieval_counts_once():
    inner = retrieval("index", "ferry", [TIMES, BREAD])
    trace = build_trace(retrieval("research", "ferry", [TIMES], inner))
    assert len(feedback.context_relevance()(trace).details["chunks"]) == 1


@pytest.mark.parametrize(
    "build", [feedback.groundedness, feedback.answer_relevance, feedback.context_relevance]
)
def test_a_pickled_feedback_scores_the_same(build):
    trace = ferry("Children travel free.")
    assert pickle.loads(pickle.dumps(build()))(trace) == build()(trace)


@pytest.mark.parametrize("options", [{"judge": "lcoal"}, {"aggregate": "min"}, {"evidence": "x"}])
def test_a_mistyped_option_fails_when_the_feedback_is_built(options):
    with pytest.raises(InputError):
        feedback.groundedness(**options)
