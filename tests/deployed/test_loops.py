"""The repeated calls of real graphs that are loops, and those that are not."""

from contextlib import suppress

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import ToolRetryMiddleware
from langchain_core.tools import tool
from langgraph.errors import GraphRecursionError
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Send

import otel_agent_eval as oae
from tests.deployed.agents import (
    BIKES,
    QUESTION,
    THREAD,
    Shelf,
    agent,
    asks,
    cause_and_name,
    line,
    saying,
    side_by_side,
    talk,
    weather_that,
)
from tests.support.scripted_model import calls


def fanned_out(node):
    builder = StateGraph(MessagesState).add_node("worker", node)
    return builder.add_conditional_edges(START, lambda state: [Send("worker", state)] * 3).compile()


def look_up(state):
    Shelf(texts=[BIKES]).invoke("returns")


@pytest.mark.parametrize(
    "graph",
    [side_by_side(*[look_up] * 3), fanned_out(look_up), fanned_out(line(look_up))],
    ids=["three nodes", "one node sent three times", "three subgraphs"],
)
def test_parallel_nodes_that_each_make_the_same_call_are_no_loop(traced, graph):
    trace = traced(graph.invoke, {"messages": QUESTION}, {"max_concurrency": 1})

    assert sum(span.span_type == "retrieval" for span in trace.spans) == 3
    assert traced.diagnosis(trace) is None


@pytest.mark.parametrize(
    ("cities", "results", "is_loop"),
    [
        ("OOO", ["Sunny"] * 3, True),
        ("ROOO", ["Rain", *["Sunny"] * 3], True),
        ("OOOR", [*["Sunny"] * 3, "Rain"], True),
        ("ORORORO", ["Sunny", "Rain"] * 4, True),
        ("OOOO", ["Error: no such city"] * 4, True),
        ("OOO", ["Error: timed out"] * 3, False),
        ("OOOOO", [*["Error: timed out"] * 4, "Sunny"], False),
        ("OOO", ["2 degrees", "3 degrees", "4 degrees"], False),
        ("OOOO", [*["Ask again later"] * 3, "Sunny"], False),
        ("OOOO", [{"state": "running"}] * 4, False),
        ("OOO", [{"status": "provisioning"}] * 3, False),
        ("OOO", [{"JobStatus": "InProgress"}] * 3, False),
        ("OOO", ["Its state is building."] * 3, False),
        ("OOO", [{"status": "shipped", "item": "ring"}] * 3, True),
        ("OOO", [{"status": "missing"}] * 3, True),
        ("OROPO", ["Sunny", "Rain", "Sunny", "Snow", "Sunny"], False),
    ],
)
def test_a_loop_is_a_repeated_call_that_makes_no_progress(traced, cities, results, is_loop):
    graph = agent(*asks(*cities), "Well.", tools=[weather_that(*results)])

    found = cause_and_name(traced.diagnosis(traced(talk, graph, "Weather?")))

    assert found == (("loop", "weather") if is_loop else None)


@pytest.mark.parametrize(
    ("results", "looping"),
    [
        ([*["Ask again later"] * 5, "Sunny"], []),
        ([{"state": "running"}] * 6, []),
        (["Sunny"] * 6, ["wait", "weather"]),
    ],
)
def test_waiting_between_the_calls_of_a_poll_is_no_loop(traced, results, looping):
    def wait(seconds: int):
        """Waits."""
        return "ok"

    rounds = (call for _ in results for call in (calls(("wait", {"seconds": 5})), *asks("Oslo")))
    graph = agent(*rounds, "Well.", tools=[wait, weather_that(*results)])

    assert sorted(name for _, name, _ in traced.findings(traced(talk, graph, "?"))) == looping


def test_agents_in_a_row_that_each_make_the_same_call_once_are_no_loop(traced):
    weather = weather_that(*["Sunny"] * 4)
    names = ("planner", "writer", "checker", "editor")
    team = [(name, create_agent(saying(*asks("Oslo"), "Done."), [weather])) for name in names]

    trace = traced(talk, line(*team), "Weather?")

    assert (trace.trajectory.count("weather"), traced.findings(trace)) == (4, [])


def test_the_retries_of_a_middleware_are_no_loop(traced):
    @tool
    def weather(city: str):
        """Gives the weather."""
        raise OSError("down")

    retrying = ToolRetryMiddleware(max_retries=5, initial_delay=0, jitter=False)
    graph = agent(*asks("Oslo"), "It is down.", tools=[weather], middleware=[retrying])

    assert {cause for cause, *_ in traced.findings(traced(talk, graph, "?"))} == {"handled_error"}


@pytest.mark.parametrize("result", ["Sunny", "pending"])
def test_a_loop_to_the_recursion_limit_is_one_finding_and_names_the_call(traced, result):
    wrong = calls(("weather", {"town": "Oslo"}))
    graph = agent(wrong, *asks(*["Oslo"] * 9), tools=[weather_that(*[result] * 9)])

    def request():
        with suppress(GraphRecursionError):
            graph.invoke({"messages": "Weather?"}, THREAD | {"recursion_limit": 12})

    loop, corrected = oae.findings(traced(request))

    assert (loop.cause, loop.quote, corrected.cause) == (
        "loop",
        '{"city": "Oslo"}',
        "handled_error",
    )
    assert "recursion limit; weather was called 5 times" in loop.reason
