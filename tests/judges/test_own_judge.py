"""A judge of the user's own, on traces made from plain strings."""

import pytest
from langchain_core.documents import Document
from langchain_core.messages import AIMessage, HumanMessage

import otel_agent_eval as oae
from otel_agent_eval import feedback

pytestmark = pytest.mark.quick


FACT = "It leaves at nine."


class Literal:
    name, version = "literal", "3"

    def support(self, claims, evidence, question):
        found = (
            next((n for n, e in enumerate(evidence) if c.text in e.text), None) for c in claims
        )
        return [oae.Verdict(float(source is not None), source=source) for source in found]

    def answer_relevance(self, question, answer, history=()):
        return oae.Verdict(1, f"after {len(history)} messages")

    def context_relevance(self, pairs):
        return [oae.Verdict(float("leaves" in chunk)) for _, chunk in pairs]


def exchange(**more):
    texts = {"input": "When?", "output": f"{FACT} It is free.", "contexts": ["Bread.", FACT]}
    return oae.Trace.from_texts(**texts | more)


def test_it_scores_the_triad_under_its_own_name():
    judge, trace = Literal(), exchange(history=["Hello", "Hi."])
    triad = (feedback.groundedness, feedback.answer_relevance, feedback.context_relevance)

    grounded, relevant, retrieved = (build(judge=judge)(trace) for build in triad)

    assert isinstance(judge, oae.Judge)
    assert (grounded.value, relevant.reason, retrieved.value) == (0.5, "after 2 messages", 0.5)
    assert [claim["evidence"] for claim in grounded.details["claims"]] == [FACT, None]
    assert (grounded.judge, grounded.judge_version) == ("literal", "3")


@pytest.mark.parametrize(
    ("verdicts", "reason"),
    [
        (lambda: [oae.Verdict(1)], "an oae.Verdict for each of the 2 texts"),
        (lambda: [1.0, 1.0], "an oae.Verdict for each of the 2 texts"),
        (lambda: [oae.Verdict(7), oae.Verdict(1)], "from 0 to 1"),
        (lambda: [oae.Verdict(float("nan")), oae.Verdict(1)], "from 0 to 1"),
    ],
)
def test_what_is_no_verdict_makes_an_error_and_never_a_number(verdicts, reason):
    judge = Literal()
    judge.support = lambda *_: verdicts()

    score = feedback.groundedness(judge=judge)(exchange())

    assert (score.status, reason in score.reason) == ("error", True)


def test_what_a_judge_lacks_is_named():
    class Half:
        name = "half"
        support = Literal.support

    with pytest.raises(oae.InputError, match="lacks version, answer_relevance, context_relevance"):
        feedback.groundedness(judge=Half())
    with pytest.raises(oae.InputError, match=r"Literal\(\)"):
        feedback.groundedness(judge=Literal)
    with pytest.raises(oae.InputError, match="literal cannot judge correctness"):
        feedback.correctness(judge=Literal())


@pytest.mark.parametrize("build", [lambda: feedback.criteria("Is polite."), feedback.goal_met])
def test_a_rubric_without_a_judge_says_that_it_needs_one(build):
    with pytest.raises(oae.InputError, match=r'\(\) needs an LLM as its judge: pass judge="openai'):
        build()


@pytest.mark.parametrize(
    "history",
    [
        ["Hello", "Hi."],
        [("user", "Hello"), ("assistant", "Hi.")],
        [("system", "Be brief."), HumanMessage("Hello"), AIMessage("Hi.")],
        [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Hi."}],
    ],
)
def test_history_may_be_in_any_usual_form_and_survives_the_store(history, tmp_path):
    trace, store = exchange(history=history, contexts=[Document(FACT)]), oae.Store(tmp_path / "t")
    store.add_spans(trace.spans)

    said = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Hi."}]
    assert trace.history == store.trace(trace.trace_id).history == said


def test_no_contexts_is_not_a_search_that_found_nothing():
    grounded = feedback.groundedness(judge=Literal())

    assert grounded(exchange(contexts=None)).status == "skipped"
    assert grounded(exchange(contexts=[])).value == 0


@pytest.mark.parametrize(
    "wrong", [{"contexts": FACT}, {"contexts": [3]}, {"output": 3}, {"history": [3]}]
)
def test_what_is_not_text_is_refused_by_name(wrong):
    with pytest.raises(oae.InputError, match=f"^{next(iter(wrong))}="):
        exchange(**wrong)
