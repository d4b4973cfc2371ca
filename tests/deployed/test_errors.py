"""The errors that ended a real graph's run, and those that it got over."""

import asyncio
from contextlib import suppress

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import ModelFallbackMiddleware
from langchain_core.messages import ToolMessage
from langchain_core.runnables import RunnableLambda
from opentelemetry import trace as otel
from opentelemetry.sdk.trace import TracerProvider

import otel_agent_eval as oae
from tests.deployed.agents import (
    BIKES,
    QUESTION,
    agent,
    asks,
    cause_and_name,
    line,
    saying,
    side_by_side,
    talk,
    weather_that,
)
from tests.support.scripted_model import ScriptedModel, calls
from tests.support.tracing import probe


@pytest.mark.parametrize(
    ("result", "has_failed"),
    [
        ({"error": "no such city"}, True),
        ({"error": {"code": 503}, "city": "Oslo"}, True),
        ({"status": "error", "message": "down"}, True),
        ("Error: no such city", True),
        ({"ok": False}, True),
        ([{"type": "text", "text": "Error: down"}], True),
        (ToolMessage("down", status="error", tool_call_id="call_0"), True),
        ({"error": "Gone", "status": 410, "path": "/", "at": 1, "id": 7, "hint": None}, True),
        ({"error": "disk full", "job": 410, "path": "/", "at": 1, "id": 7, "hint": None}, False),
        ({"error": None, "degrees": 4}, False),
        ({"degrees": 4, "error": 0.5}, False),
        ("Errors in the forecast are rare.", False),
    ],
)
def test_a_result_that_reports_an_error_is_a_handled_error(traced, result, has_failed):
    trace = traced(talk, agent(*asks("Oslo"), "Well.", tools=[weather_that(result)]), "Weather?")

    assert (trace.status, traced.diagnosis(trace)) == ("ok", None)
    assert traced.findings(trace) == [("handled_error", "weather", "tools")] * has_failed
    assert trace.trajectory.count("weather") == 1


@pytest.mark.parametrize(("again", "how"), [("Oslo", "a retry"), ("Rome", "other arguments")])
def test_the_reason_says_how_an_error_was_made_good(traced, again, how):
    graph = agent(*asks("Oslo", again), "Sunny.", tools=[weather_that({"error": "down"}, "Sunny")])

    (found,) = oae.findings(traced(talk, graph, "Weather?"))

    assert (found.severity, found.quote) == ("info", "down")
    assert how in found.reason


def test_an_error_that_is_returned_as_the_answer_is_a_failed_step(traced):
    direct = weather_that("Error: down").model_copy(update={"return_direct": True})

    trace = traced(talk, agent(*asks("Oslo"), tools=[direct]), "Weather?")

    assert traced.findings(trace) == [("step_failed", "weather", "tools")]


def test_an_error_that_is_followed_by_an_empty_reply_was_not_handled(traced):
    silent = agent(*asks("Oslo"), "", tools=[weather_that("Error: down")])
    acted = agent(*asks("Oslo", "Rome"), "", tools=[weather_that("Error: down", "Sunny")])

    assert traced.findings(traced(talk, silent, "Weather?")) == [
        ("step_failed", "weather", "tools")
    ]
    assert traced.diagnosis(traced(talk, acted, "Weather?")) is None


def test_a_crash_comes_before_the_errors_that_the_run_got_over(traced):
    def request():
        with suppress(IndexError):  # the model has no second reply
            talk(agent(*asks("Oslo"), tools=[weather_that("Error: down")]), "Weather?")

    assert traced.findings(traced(request)) == [
        ("step_failed", "ScriptedModel", "model"),
        ("handled_error", "weather", "tools"),
    ]


def test_a_node_that_raises_after_a_tool_gave_an_error_is_itself_to_blame(traced):
    def act(state):
        weather_that("Error: down").invoke({"city": "Oslo"})
        raise KeyError("degrees")

    def request():
        with suppress(KeyError):
            talk(line(act), "Weather?")

    assert traced.findings(traced(request))[0] == ("step_failed", "act", "act")


def test_a_call_to_a_tool_that_does_not_exist_is_an_error_of_its_turn_only(traced):
    graph = agent(calls(("forecast", {"city": "Oslo"})), "Sorry.", "Bye!", tools=[weather_that()])

    first, second = traced(talk, graph, "Weather?"), traced(talk, graph, "Thanks")

    assert traced.findings(first) == [("handled_error", "forecast", "tools")]
    assert traced.findings(second) == []


def test_an_error_that_a_hand_written_node_returns_is_one_failed_step(traced):
    def plan(state):
        return {"messages": [calls(("forecast", {}))]}

    def act(state):
        return {"messages": [ToolMessage("no such tool", status="error", tool_call_id="call_0")]}

    def idle(state):
        return state

    trace = traced(talk, line(("team", line(plan, act)), idle), "Weather?")

    assert [(s.name, s.node) for s in trace.spans if s.status == "error"] == [("forecast", "act")]


def down(_):
    raise OSError("down")


class Primary(ScriptedModel):
    pass


def with_a_cache(graph):
    with probe("POST /chat"):
        with suppress(OSError), probe("GET cache"):
            down(None)
        talk(graph, QUESTION)


def test_an_error_that_a_fallback_made_good_is_no_cause(traced):
    otel.set_tracer_provider(TracerProvider())
    falls_back = create_agent(
        Primary(reply=down), middleware=[ModelFallbackMiddleware(saying("A"))]
    )
    second_try = RunnableLambda(down).with_fallbacks([RunnableLambda(lambda state: {})])

    traces = [
        traced(talk, falls_back, QUESTION),
        traced(talk, line(("look", lambda state: second_try.invoke(state))), QUESTION),
        traced(with_a_cache, agent(BIKES)),
    ]

    assert [sum(span.status == "error" for span in trace.spans) for trace in traces] == [1] * 3
    assert [traced.diagnosis(trace) for trace in traces] == [None] * 3


@oae.instrument(span_type="tool")
async def slow():
    await asyncio.Event().wait()


@pytest.mark.parametrize("captures", [True, False])
def test_the_loser_of_a_race_did_not_fail(traced, captures):
    async def race(state):
        with suppress(TimeoutError):
            await asyncio.wait_for(slow(), 0.01)

    oae.configure(exporters=[], capture_content=captures)

    trace = traced(lambda: asyncio.run(line(race).ainvoke({"messages": QUESTION})))

    assert [span.name for span in trace.spans if span.cancelled] == ["slow"]
    assert traced.diagnosis(trace) is None


def test_a_failure_is_not_blamed_on_the_sibling_that_it_cancelled(traced):
    async def fails(state):
        waiting = asyncio.create_task(slow())
        await asyncio.sleep(0.01)
        waiting.cancel()
        await asyncio.wait([waiting])
        raise OSError("down")

    async def waits(state):
        await slow()

    def request():
        with suppress(OSError):
            asyncio.run(side_by_side(waits, fails).ainvoke({"messages": QUESTION}))

    assert cause_and_name(traced.diagnosis(traced(request))) == ("step_failed", "node1")
