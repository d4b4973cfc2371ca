"""The cause and the span that real graphs get from the local judge's verdicts."""

import pytest
from langchain_core.messages import AIMessage

from otel_agent_eval import feedback
from tests.deployed.agents import (
    BIKES,
    QUESTION,
    SEARCH,
    WRONG,
    Shelf,
    agent,
    asks,
    line,
    saying,
    search,
    talk,
    triad,
    weather_that,
)
from tests.support.scripted_model import calls

BREAD = "Sourdough needs a slow, cool rise."


@pytest.mark.parametrize("says", ["safe", WRONG], ids=["a verdict", "the answer again"])
def test_the_call_that_wrote_the_sentence_is_blamed_and_not_the_guard(traced, says):
    model = saying(WRONG, says)

    def write(state):
        Shelf(texts=[BIKES]).invoke(QUESTION)
        return {"messages": [model.invoke(state["messages"])]}

    def guard(state):
        model.invoke(f"Check this: {state['messages'][-1].text}")

    trace = traced(talk, line(write, guard), QUESTION)

    cause, span = traced.diagnosis(trace, *triad(trace))
    assert (cause, span.node, span.span_type) == ("unsupported_answer", "write", "generation")


def test_a_sentence_that_no_model_wrote_is_blamed_on_its_node(traced):
    def classify(state):
        Shelf(texts=[BIKES]).invoke(saying("returns").invoke(state["messages"]).text)

    def template(state):
        return {"messages": [AIMessage(WRONG)]}

    trace = traced(talk, line(classify, template), QUESTION)

    assert traced.diagnosis(trace, feedback.groundedness()(trace))[1].name == "template"


@pytest.mark.parametrize(
    ("replies", "chunks", "cause"),
    [
        ([SEARCH, BIKES], [BREAD, BIKES], None),
        ([calls(("search", {"query": "pol_7"})), BIKES], [BIKES], None),
        ([SEARCH, WRONG], [BREAD, BIKES], "unsupported_answer"),
        ([SEARCH, WRONG], [BREAD], "off_topic_retrieval"),
        ([SEARCH, WRONG], [], "empty_retrieval"),
        ([SEARCH, BREAD], [BREAD, BIKES], "off_topic_answer"),
        ([SEARCH, "I'm sorry, I could not find that."], [BIKES], "false_refusal"),
        ([SEARCH, "I'm sorry, I could not find that."], [BREAD], None),
        (["I'm sorry, I can't help with that."], [BIKES], None),
        ([WRONG], [BIKES], "skipped_search"),
    ],
)
def test_the_triad_under_any_names_gives_the_cause(traced, replies, chunks, cause):
    trace = traced(talk, agent(*replies, tools=[search(*chunks)]), QUESTION)
    built = (feedback.groundedness, feedback.answer_relevance, feedback.context_relevance)

    found = traced.diagnosis(trace, *(each(name=f"f{n}")(trace) for n, each in enumerate(built)))

    at = "retrieval" if "retrieval" in str(cause) else "generation"
    assert (found and (found[0], found[1].span_type)) == (cause and (cause, at))


@pytest.mark.parametrize(
    ("question", "reply", "cause"),
    [
        ("How long was that again for a bike?", WRONG, "unsupported_answer"),
        ("When does the shop open?", "The shop opens at 8 am.", "skipped_search"),
    ],
)
def test_a_follow_up_needs_a_search_only_if_the_last_one_does_not_serve(
    traced, question, reply, cause
):
    trace = traced(talk, agent(SEARCH, BIKES, reply, tools=[search(BIKES)]), QUESTION, question)

    assert traced.diagnosis(trace, *triad(trace))[0] == cause


@pytest.mark.parametrize(
    ("question", "reply", "tools"),
    [
        ("Hello", "Hello! How can I help you today?", [search(BIKES)]),
        (QUESTION, BIKES, [weather_that()]),
    ],
    ids=["no fact is stated", "no search is offered"],
)
def test_not_searching_is_no_fault_by_itself(traced, question, reply, tools):
    trace = traced(talk, agent(reply, tools=tools), question)

    assert traced.diagnosis(trace, *triad(trace)) is None


@pytest.mark.parametrize(
    ("question", "result", "cause"),
    [
        (QUESTION, "It is sunny in Oslo.", "skipped_search"),
        ("What is the weather in Oslo?", "The weather in Oslo is sunny.", "unsupported_answer"),
    ],
)
def test_another_tool_stands_in_for_the_search_only_if_it_bears_on_the_question(
    traced, question, result, cause
):
    graph = agent(*asks("Oslo"), WRONG, tools=[search(BIKES), weather_that(result)])

    trace = traced(talk, graph, question)

    assert traced.diagnosis(trace, feedback.groundedness()(trace))[0] == cause


def test_one_invention_in_an_answer_that_the_prompt_bears_out_is_no_skipped_search(traced):
    facts = "The shop opens at 9 am. It is closed on Sundays."
    reply = f"{facts} Parking costs $4 at the Elm Street garage."
    graph = agent(reply, tools=[search(BIKES)], system_prompt=facts)

    trace = traced(talk, graph, "When are you open?")

    assert traced.diagnosis(trace, *triad(trace))[0] == "unsupported_answer"
