"""Text that a model wrote is not evidence, however it comes back into a prompt."""

import pytest
from langchain.agents.middleware import SummarizationMiddleware
from langchain.agents.structured_output import ToolStrategy
from langchain_core.messages import get_buffer_string
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from pydantic import BaseModel

from otel_agent_eval import feedback
from tests.deployed.agents import (
    BIKES,
    HELMETS,
    QUESTION,
    SEARCH,
    WRONG,
    agent,
    line,
    saying,
    search,
    talk,
    verdicts,
)
from tests.support.scripted_model import calls

PHONE = "The phone line is open from 9 am to 5 pm."


def test_an_earlier_answer_is_no_evidence(traced):
    graph = agent(SEARCH, WRONG, WRONG, tools=[search(BIKES)])

    assert verdicts(traced(talk, graph, QUESTION, "Are you sure?"))[0][0] == "unsupported"


def test_an_earlier_answer_that_is_pasted_into_the_prompt_is_no_evidence(traced):
    model = saying(WRONG, WRONG)

    def answer(state):
        told = "\n".join(f"[{message.type}] {message.text}" for message in state["messages"])
        return {"messages": [model.invoke(f"Policy: {BIKES}\n\n{told}")]}

    trace = traced(talk, line(answer, checkpointer=InMemorySaver()), QUESTION, "Are you sure?")

    assert verdicts(trace) == [("unsupported", "prompt")]


def expert(reply, wrap=str):
    inner = agent(SEARCH, reply, tools=[search(BIKES)], name="inner")

    @tool
    def research(task: str):
        """Asks a colleague."""
        return wrap(inner.invoke({"messages": [("user", task)]})["messages"][-1].text)

    return research


@pytest.mark.parametrize("wrap", [str, lambda text: {"answer": text}, "Researcher: {}".format])
@pytest.mark.parametrize(("reply", "verdict"), [(BIKES, "supported"), (WRONG, "unsupported")])
def test_a_sub_agents_reply_is_judged_by_what_it_retrieved(traced, wrap, reply, verdict):
    # Nor does the task that the model set it count.
    task = calls(("research", {"task": f"Confirm this. {reply}"}))
    graph = agent(task, reply, tools=[expert(reply, wrap)])

    assert verdicts(traced(talk, graph, QUESTION)) == [(verdict, "retrieval")]


def test_repeating_a_sub_agents_reply_in_a_later_turn_is_neither_passed_nor_accused(traced):
    graph = agent(calls(("research", {"task": QUESTION})), WRONG, WRONG, tools=[expert(WRONG)])

    score = feedback.groundedness()(traced(talk, graph, QUESTION, "How long was that again?"))

    assert (score.status, "sub-agent's earlier reply" in score.reason) == ("skipped", True)


def test_rows_from_a_tool_whose_model_only_wrote_the_query_are_evidence(traced):
    writer = saying("SELECT days FROM policies WHERE item = 'bike'")

    @tool
    def database(question: str):
        """Queries the database."""
        return {"sql": writer.invoke(question).text, "result": BIKES}

    graph = agent(calls(("database", {"question": QUESTION})), BIKES, tools=[database])

    assert verdicts(traced(talk, graph, QUESTION)) == [("supported", "tool")]


def test_a_draft_that_is_given_to_an_editor_is_no_evidence_but_its_prompt_is(traced):
    model = saying(f"{PHONE} {WRONG}", f"Hello! {PHONE} {WRONG}")

    def draft(state):
        return {"messages": [model.invoke([("system", f"{PHONE} {BIKES}"), *state["messages"]])]}

    def edit(state):
        return {"messages": [model.invoke(f"Add a greeting: {state['messages'][-1].text}")]}

    found = verdicts(traced(talk, line(draft, edit), QUESTION))

    assert found == [("supported", "prompt"), ("unsupported", "prompt")]


def echoing(form):
    @tool
    def note(text: str):
        """Keeps a note."""
        return form(text)

    return note


@pytest.mark.parametrize("form", ["Noted: {}".format, lambda text: [{"todo": text}], repr])
@pytest.mark.parametrize("turns", [[QUESTION], [QUESTION, "How long was that?"]])
def test_a_tool_that_repeats_the_models_words_does_not_bear_them_out(traced, form, turns):
    graph = agent(
        SEARCH,
        calls(("note", {"text": HELMETS})),
        *[HELMETS] * 2,
        tools=[search(PHONE), echoing(form)],
    )

    assert verdicts(traced(talk, graph, *turns))[0][0] == "unsupported"


def test_a_result_may_repeat_what_the_user_said(traced):
    street = "12 Upper Elm Street in Leeds"
    moves = echoing("The delivery address is now {}.".format)
    graph = agent(calls(("note", {"text": street})), f"The address is now {street}.", tools=[moves])

    assert verdicts(traced(talk, graph, f"Can you deliver to {street}?")) == [("supported", "tool")]


@pytest.mark.parametrize(
    ("result", "verdict"), [('Results for "{}":\n' + PHONE, "unsupported"), ("{}.", "supported")]
)
def test_a_search_does_not_bear_out_its_own_query(traced, result, verdict):
    @tool
    def find(query: str):
        """Searches."""
        return result.format(query)

    graph = agent(calls(("find", {"query": HELMETS[:-1]})), HELMETS, tools=[find])

    assert verdicts(traced(talk, graph, "And helmets?"))[0][0] == verdict


class Reply(BaseModel):
    answer: str


def test_an_earlier_structured_response_is_no_evidence(traced):
    reply = calls(("Reply", {"answer": HELMETS}))
    graph = agent(SEARCH, reply, reply, tools=[search(PHONE)], response_format=ToolStrategy(Reply))

    assert verdicts(traced(talk, graph, QUESTION, "Sure?"))[0][0] == "unsupported"


def test_what_only_a_summary_holds_is_neither_passed_nor_accused(traced):
    shortens = SummarizationMiddleware(
        saying(HELMETS), trigger=("messages", 5), keep=("messages", 1)
    )
    graph = agent(SEARCH, BIKES, HELMETS, tools=[search(BIKES)], middleware=[shortens])

    score = feedback.groundedness()(traced(talk, graph, QUESTION, "and helmets?"))

    assert (score.status, "summary" in score.reason) == ("skipped", True)


def test_a_pasted_answer_of_several_paragraphs_is_no_evidence(traced):
    prompt = f"Assistant: Hello!\n\n{HELMETS}\nUser: Sure?\n\nContext: {PHONE}"

    def answer(state):
        return {"messages": [saying(f"{HELMETS} {PHONE}").invoke(prompt)]}

    found = verdicts(traced(talk, line(answer), "Sure?"))

    assert [verdict for verdict, _ in found] == ["unsupported", "supported"]


@pytest.mark.parametrize(
    "prompt",
    [
        lambda said: [("system", f"Policy: {BIKES}"), *said],
        lambda said: f"Policy: {BIKES}\n\n{said[-1].text}",
        lambda said: f"Policy: {BIKES}\n\n" + "\n".join(f"[{m.type}] {m.text}" for m in said),
        lambda said: f"Policy: {BIKES}\n\n" + get_buffer_string(said),
    ],
    ids=["as messages", "left out", "pasted", "pasted with labels"],
)
def test_a_fact_of_the_prompt_stays_evidence_after_an_answer_quoted_it(traced, prompt):
    def answer(state):
        return {"messages": [saying(BIKES).invoke(prompt(state["messages"]))]}

    trace = traced(talk, line(answer, checkpointer=InMemorySaver()), QUESTION, "Are you sure?")

    assert verdicts(trace) == [("supported", "prompt")]


def test_a_sub_agents_prompt_is_evidence(traced):
    inner = agent(PHONE, system_prompt=f"You know the shop. {PHONE}")

    @tool
    def ask(task: str):
        """Asks a colleague."""
        return inner.invoke({"messages": [("user", task)]})["messages"][-1].text

    graph = agent(calls(("ask", {"task": "Hours?"})), f"Hello! {PHONE}", tools=[ask])

    assert verdicts(traced(talk, graph, "When can I call?")) == [("supported", "prompt")]
