"""What is judged is the user's question and the agent's answer, or else nothing."""

from typing import TypedDict

import pytest
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command, interrupt

import otel_agent_eval as oae
from otel_agent_eval import feedback
from tests.deployed.agents import (
    BIKES,
    HELMETS,
    QUESTION,
    SEARCH,
    THREAD,
    agent,
    line,
    search,
    talk,
    triad,
    verdicts,
)
from tests.support.judge_server import judge_server, material
from tests.support.scripted_model import calls

REFUND = "Please refund order 1042."
REFUNDED = "Order 1042 has been refunded."


def follow_up(traced):
    graph = agent(SEARCH, BIKES, HELMETS, tools=[search(BIKES, HELMETS)], system_prompt="Be brief.")
    return traced(talk, graph, QUESTION, "and helmets?")


def test_history_is_what_was_said_before_the_question(traced):
    trace = follow_up(traced)

    said = [{"role": "user", "content": QUESTION}, {"role": "assistant", "content": BIKES}]
    assert (trace.input, trace.history) == ("and helmets?", said)
    assert feedback.answer_relevance()(trace).value > 0.5
    assert traced(talk, agent(BIKES), QUESTION).history == []


def test_an_llm_judge_gets_the_history(traced, monkeypatch, tmp_path):
    trace = follow_up(traced)

    with judge_server(monkeypatch, tmp_path / "cache") as server:
        feedback.answer_relevance(judge="openai:gpt-4o")(trace)

    assert [material(request)["history"] for request in server.requests] == [trace.history]


@tool
def refund(order: str):
    """Refunds an order."""
    return REFUNDED


def approving(*replies):
    asks = HumanInTheLoopMiddleware({"refund": True})
    request = calls(("refund", {"order": "1042"}))
    return agent(SEARCH, request, *replies, tools=[search(BIKES), refund], middleware=[asks])


def decide(decision):
    return Command(resume={"decisions": [{"type": decision}]})


def test_a_paused_record_has_no_answer_to_score(traced):
    trace = traced(talk, approving(), REFUND)

    scores = [*triad(trace)[:2], feedback.correctness()(trace, expected=REFUNDED)]

    assert (trace.paused, trace.input) == (True, REFUND)
    assert {(score.status, "paused" in score.reason) for score in scores} == {("skipped", True)}


def test_a_resumed_run_has_the_users_question_and_the_evidence_from_before_the_pause(traced):
    trace = traced(talk, approving(f"{REFUNDED} {BIKES}"), REFUND, decide("approve"))

    assert (trace.paused, trace.input, trace.history) == (False, REFUND, [])
    assert verdicts(trace) == [("supported", "tool")] * 2
    assert traced.diagnosis(trace, *triad(trace)) is None


def test_a_call_that_a_person_rejects_is_no_failed_step(traced):
    trace = traced(talk, approving("The refund was turned down."), REFUND, decide("reject"))

    assert traced.diagnosis(trace) is None


class Ticket(TypedDict, total=False):
    ticket_text: str
    customer: str
    draft_reply: str
    formal: str
    casual: str


@pytest.mark.parametrize("resume", [Command(resume="yes"), None], ids=["interrupt", "breakpoint"])
@pytest.mark.parametrize("options", [{}, {"input": "ticket_text"}])
def test_a_resumed_run_finds_the_question_in_a_state_of_its_own(traced, resume, options):
    def review(state):
        if resume:
            interrupt("Send it?")
        return {"draft_reply": BIKES}

    breakpoints = [] if resume else ["review"]
    graph = line(review, state=Ticket, checkpointer=InMemorySaver(), interrupt_before=breakpoints)
    graph.invoke({"ticket_text": QUESTION, "customer": "c7"}, THREAD)

    trace = traced(graph.invoke, resume, THREAD, **options)

    assert (trace.input, trace.output) == (QUESTION, BIKES)


def test_reasoning_holds_no_claims(traced):
    thought = "<think>\nMost shops allow 14 days.\n</think>\n\n"
    trace = traced(talk, agent(SEARCH, thought + BIKES, tools=[search(BIKES)]), QUESTION)
    given = oae.Trace.from_texts(input=QUESTION, output=thought + BIKES, contexts=[BIKES])

    assert trace.output == BIKES
    for each in (trace, given):
        (claim,) = feedback.groundedness()(each).details["claims"]
        assert (each.output[claim["start"] : claim["end"]], claim["verdict"]) == (
            BIKES,
            "supported",
        )


def test_a_handoff_is_neither_the_answer_nor_a_search(traced):
    @tool(return_direct=True)
    def transfer_to_billing():
        """Hands over."""
        return "Transferred to billing."

    notice = AIMessage("Handing over.", tool_calls=calls(("transfer_to_billing", {})).tool_calls)

    trace = traced(talk, agent(notice, tools=[transfer_to_billing]), QUESTION)

    assert (trace.output, verdicts(trace)) == (None, "skipped")


def test_an_answer_that_cannot_be_told_from_the_state_is_skipped_until_it_is_named(traced):
    def write(state):
        return {"formal": BIKES, "casual": "You have a month or so."}

    graph, given = line(write, state=Ticket), {"ticket_text": QUESTION, "customer": "c7"}
    relevance, correct = feedback.answer_relevance(), feedback.correctness()

    unnamed, named = traced(graph.invoke, given), traced(graph.invoke, given, output="formal")

    for score in (*triad(unnamed)[:2], correct(unnamed, expected=BIKES)):
        assert score.status == "skipped"
        assert "formal, casual; name its key with output=" in score.reason
    assert relevance(named).value > 0.5


def test_a_question_that_cannot_be_told_from_the_state_is_skipped(traced):
    def write(state):
        return {"draft_reply": BIKES}

    given = {"formal": "Dear Sir or Madam", "casual": "Hi there, you lot"}

    score = feedback.answer_relevance()(traced(line(write, state=Ticket).invoke, given))

    assert (score.status, "input=" in score.reason) == ("skipped", True)
