"""The LLM is asked only about the local judge's doubts and accusations, in one call a record."""

import pytest

import otel_agent_eval as oae
from otel_agent_eval import feedback
from otel_agent_eval.judges.usage import dry_run
from tests.support.judge_server import Reply, literal_judge, material

pytestmark = pytest.mark.quick


JUDGE = "local+openai:gpt-4o"
TRIAD = (feedback.groundedness, feedback.answer_relevance, feedback.context_relevance)
FACT = "A kayak costs $18 an hour."
SUM = "For 3 hours that comes to $59."
SWAHILI = "Mtumbwi unagharimu dola kumi na nane kwa saa moja, pamoja na jaketi za kuokoa maisha."


def kayaks(answer, question="How much does a kayak cost for 3 hours?", chunk=FACT):
    return oae.Trace.from_texts(input=question, output=answer, contexts=[chunk])


def triad(trace):
    return [build(judge=JUDGE)(trace) for build in TRIAD]


def test_a_record_that_the_local_judge_is_sure_of_costs_nothing(server):
    trace = kayaks(FACT, "How much does a kayak cost?")

    scores = triad(trace)

    assert server.requests == []
    assert [score.value for score in scores] == [build()(trace).value for build in TRIAD]
    assert {score.judge for score in scores} == {JUDGE}


def test_only_the_unsure_claim_goes_to_the_llm_whose_verdict_stands(server):
    score = feedback.groundedness(judge=JUDGE)(kayaks(f"{FACT} {SUM}"))

    (request,) = server.requests
    assert [claim["text"] for claim in material(request)["claims"]] == [SUM]
    assert [claim["verdict"] for claim in score.details["claims"]] == ["supported", "unsupported"]


def test_a_claim_that_the_local_judge_accuses_is_the_llms_to_decide(server):
    trace = kayaks("A kayak costs $25 an hour.")
    cleared = {"id": 1, "reasoning": "fair", "evidence_id": 1, "verdict": "supported"}
    server.script = lambda request: Reply(literal_judge(request).content | {"claims": [cleared]})

    local, cascade = (feedback.groundedness(judge=each)(trace) for each in ("local", JUDGE))

    assert local.details["claims"][0]["verdict"] == "unsupported"
    assert (cascade.value, len(server.requests)) == (1, 1)


def test_an_answer_that_fails_locally_is_the_llms_to_decide_but_a_chunk_is_not(server):
    trace = kayaks("I don't know.", "When does the museum open?")
    server.script = lambda request: Reply({"reasoning": "on point", "rating": 3})

    local = feedback.answer_relevance()(trace)
    _, answered, retrieved = triad(trace)

    assert (local.value < 0.5, local.details.get("unsure")) == (True, None)
    assert (answered.value, retrieved.value < 0.5) == (1, True)
    assert [list(material(request)) for request in server.requests] == [["question", "answer"]]


def test_a_triad_that_the_local_judge_cannot_read_takes_one_call_which_is_billed_once(server):
    scores = triad(kayaks(SWAHILI, f"{SWAHILI[:-1]}?", SWAHILI))

    (request,) = server.requests
    assert {"claims", "chunks", "answer"} <= material(request).keys()
    assert [score.value for score in scores] == [1, 1, 1]
    assert sum(score.judge_input_tokens or 0 for score in scores) == 1000


def test_a_dry_run_counts_the_calls_and_leaves_no_verdict_behind(server):
    trace = kayaks(f"{FACT} {SUM}")

    with dry_run() as estimate:
        triad(trace)

    assert (estimate.calls, server.requests) == (1, [])
    assert triad(trace)[0].details["claims"][1]["verdict"] == "unsupported"


def test_a_bad_reply_is_an_error_and_never_the_local_guess(server):
    server.script = lambda request: Reply("no JSON")

    score = feedback.groundedness(judge=JUDGE)(kayaks(f"{FACT} {SUM}"))

    assert (score.status, score.value) == ("error", None)


@pytest.mark.parametrize(("reference", "calls"), [(FACT, 0), (SWAHILI, 1)])
def test_correctness_asks_the_llm_only_in_doubt(server, reference, calls):
    score = feedback.correctness(judge=JUDGE)(kayaks(reference), expected=reference)

    assert (score.value, len(server.requests)) == (1, calls)
