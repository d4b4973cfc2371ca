"""The cause and the span that real graphs get, and the healthy runs that get none."""

import asyncio
from contextlib import suppress

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import ModelFallbackMiddleware, ToolRetryMiddleware
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import tool
from langgraph.errors import GraphRecursionError
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Send
from opentelemetry import trace as otel
from opentelemetry.sdk.trace import TracerProvider

import otel_agent_eval as oae
from otel_agent_eval import feedback
from tests.deployed.agents import (
    BIKES,
    QUESTION,
    SEARCH,
    THREAD,
    WRONG,
    Shelf,
    agent,
    line,
    saying,
    search,
    talk,
    triad,
)
from tests.support.scripted_model import ScriptedModel, calls
from tests.support.tracing import probe

BREAD = "Sourdough needs a slow, cool rise."


def cause_and_name(found):
    return found and (found[0], found[1].name)


def weather_that(*results):
    remaining = list(results)

    @tool
    def weather(city: str):
        """Gives the weather."""
        return remaining.pop(0)

    return weather


def asks(*cities):
    return [calls(("weather", {"city": city})) for city in cities]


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


def side_by_side(*nodes):
    builder = StateGraph(MessagesState)
    for number, node in enumerate(nodes):
        builder.add_node(f"node{number}", node).add_edge(START, f"node{number}")
    return builder.compile()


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


@pytest.mark.parametrize(
    ("ending", "is_cut"),
    [
        ({"finish_reason": "stop"}, False),
        ({"status": "completed", "incomplete_details": None}, False),
        ({"finish_reason": "length"}, True),
        ({"finish_reason": "lengthlength"}, True),
        ({"finish_reason": "MAX_TOKENS"}, True),
        ({"stop_reason": "max_tokens"}, True),
        ({"stop_reason": "model_context_window_exceeded"}, True),
        ({"stopReason": "max_tokens"}, True),
        ({"done_reason": "length"}, True),
        ({"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}, True),
    ],
)
@pytest.mark.parametrize("options", [{}, {"capture_content": False}, {"mask": lambda text: "x"}])
def test_each_providers_finish_reason_tells_of_a_cut(traced, ending, is_cut, options):
    oae.configure(exporters=[], **options)

    trace = traced(talk, agent(AIMessage("Bikes can be", response_metadata=ending)), QUESTION)

    assert cause_and_name(traced.diagnosis(trace)) == (
        ("cut_off", "ScriptedModel") if is_cut else None
    )


def cut(text):
    return AIMessage(text, response_metadata={"finish_reason": "length"})


@pytest.mark.parametrize(
    ("replies", "answer", "severities"),
    [
        ([cut("Bikes can be"), "safe"], "Bikes can be", ["fault"]),
        ([cut("Bikes can be")], "Bikes can be (this is an AI)", ["fault"]),
        ([cut('{"answer": "Bikes')], "Sorry, something went wrong.", ["fault"]),
        ([cut("Bikes can be"), " returned."], "Bikes can be returned.", ["info"]),
        ([cut("Step 1: look up the"), BIKES], BIKES, ["info"]),
        ([BIKES, cut("A title for this")], BIKES, ["info"]),
    ],
)
def test_a_cut_is_a_fault_only_if_the_run_ends_on_it(traced, replies, answer, severities):
    def write(state):
        for reply in replies:
            saying(reply).invoke("Go on")
        return {"messages": [AIMessage(answer)]}

    assert [f.severity for f in oae.findings(traced(talk, line(write), QUESTION))] == severities


def test_a_classifier_that_is_given_one_token_is_not_cut_off(traced):
    usage = {"input_tokens": 9, "output_tokens": 1, "total_tokens": 10}

    def write(state):
        answer = saying(BIKES).invoke("Answer")
        ScriptedModel(reply=lambda messages: cut("30"), usage=usage).invoke("Rate it")
        return {"messages": [answer]}

    assert oae.findings(traced(talk, line(write), QUESTION)) == []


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
