"""What is judged is the user's question and the agent's answer, or else nothing."""

from contextlib import closing
from dataclasses import replace
from itertools import islice
from typing import TypedDict

import pytest
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain.agents.structured_output import ProviderStrategy
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.func import entrypoint
from langgraph.graph import MessagesState
from langgraph.types import Command, interrupt
from pydantic import BaseModel

import otel_agent_eval as oae
from otel_agent_eval import feedback
from tests.deployed.agents import (
    BIKES,
    HELMETS,
    QUESTION,
    SEARCH,
    THREAD,
    WRONG,
    agent,
    line,
    saying,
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


class Draft(MessagesState, total=False):
    documents: list[str]
    draft_reply: str
    final_answer: str


@pytest.mark.parametrize("key", ["draft_reply", "messages"])
@pytest.mark.parametrize(
    ("reply", "verdict"),
    [(BIKES, "supported"), (WRONG, "unsupported"), ("The shop has a cafe.", "unsure")],
)
def test_a_draft_is_judged_once_it_is_approved(traced, key, reply, verdict):
    def write(state):
        draft = saying(reply).invoke(f"{BIKES}\n{QUESTION}")
        return {"documents": [BIKES], key: [draft] if key == "messages" else draft.text}

    def review(state):
        interrupt("Send it?")

    graph = line(write, review, state=Draft, checkpointer=InMemorySaver())

    trace = traced(talk, graph, QUESTION, Command(resume="yes"))

    assert (trace.output, verdicts(trace)) == (reply, [(verdict, "retrieval")])


def test_a_run_that_stops_before_its_tools_is_paused(traced):
    request = AIMessage(
        "I will refund it.", tool_calls=calls(("refund", {"order": "1"})).tool_calls
    )

    trace = traced(talk, agent(request, tools=[refund], interrupt_before=["tools"]), REFUND)

    assert (trace.paused, feedback.answer_relevance()(trace).status) == (True, "skipped")


def test_a_pause_that_only_its_node_tells_of_is_a_pause(traced):
    trace = traced(
        talk, line(("ask", lambda s: interrupt("?")), checkpointer=InMemorySaver()), "Hi"
    )

    theirs = (replace(s, scope="another", paused=s.paused and s.is_node) for s in trace.spans)
    assert oae.Trace(theirs).paused


def test_a_clarification_does_not_replace_the_question(traced):
    def clarify(state):
        return {"messages": [("user", interrupt("Which bike?")), AIMessage(BIKES)]}

    graph = line(clarify, checkpointer=InMemorySaver())

    assert traced(talk, graph, QUESTION, Command(resume="the red one")).input == QUESTION


def test_a_resumed_entrypoint_has_its_question(traced):
    @entrypoint(checkpointer=InMemorySaver())
    def desk(question):
        interrupt("Go on?")
        return BIKES

    desk.invoke(QUESTION, THREAD)

    trace = traced(desk.invoke, Command(resume="yes"), THREAD)

    assert (trace.input, trace.output) == (QUESTION, BIKES)


LOGGED = [
    AIMessage(BIKES, tool_calls=calls(("log", {})).tool_calls),
    ToolMessage("ok", tool_call_id="call_0"),
    AIMessage(""),
]


@pytest.mark.parametrize(
    ("update", "answer"),
    [
        ({"messages": [AIMessage("Next: write it up.")], "final_answer": BIKES}, BIKES),
        (
            {"messages": [AIMessage(BIKES), AIMessage("Anything else?")]},
            f"{BIKES}\n\nAnything else?",
        ),
        ({"messages": [AIMessage(WRONG), AIMessage(BIKES)]}, BIKES),
        ({"messages": [HumanMessage(BIKES, name="researcher")]}, BIKES),
        ({"messages": LOGGED}, BIKES),
    ],
    ids=["a final key", "an offer after it", "a draft before it", "a worker", "said with a call"],
)
def test_the_answer_is_found_among_the_turns_messages(traced, update, answer):
    graph = line(("write", lambda state: update), state=Draft)

    assert traced(talk, graph, QUESTION).output == answer


def test_a_providers_structured_response_gives_its_answer(traced):
    class Reply(BaseModel):
        answer: str
        confidence: float

    reply = Reply(answer=BIKES, confidence=0.9).model_dump_json()

    trace = traced(talk, agent(reply, response_format=ProviderStrategy(Reply)), QUESTION)

    assert trace.output == BIKES


@pytest.mark.parametrize(("updates", "answer"), [(2, None), (3, BIKES)])
def test_a_stream_that_is_left_at_the_answer_has_that_answer(traced, updates, answer):
    def read():
        graph = agent(SEARCH, BIKES, tools=[search(BIKES)])
        with closing(graph.stream({"messages": QUESTION}, THREAD, stream_mode="updates")) as stream:
            list(islice(stream, updates))

    assert traced(read).output == answer
