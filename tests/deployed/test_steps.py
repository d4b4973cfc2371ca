"""What counts as one step of a run, and in which order steps come."""

import asyncio
import json
import random
import time

import pytest
from langchain.agents.middleware import ToolRetryMiddleware
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.cache.memory import InMemoryCache
from langgraph.func import entrypoint, task
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import CachePolicy, RetryPolicy, Send

import otel_agent_eval as oae
from otel_agent_eval import feedback
from otel_agent_eval.model import Trace
from otel_agent_eval.otlp import decoding, encoding
from otel_agent_eval.otlp.requests import Rejections
from tests.deployed.agents import agent, asks, line, talk
from tests.support.otlp_requests import raw, receive
from tests.support.stored_spans import EPOCH_NS, random_steps, span, trace_id

RETRY = RetryPolicy(initial_interval=0, jitter=False)
AGENT = {"gen_ai.operation.name": "invoke_agent"}
CHAT = {"gen_ai.operation.name": "chat"}
TIDES = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "tides"}
MCP = {"mcp.method.name": "tools/call"}


def path_of(store, trace=None):
    """The trajectory, which SQL and Python must agree on."""
    if trace:
        store.add_spans(trace.spans)
    chosen = trace.trace_id if trace else trace_id(1)
    (row,) = store.sql("SELECT trajectory FROM records WHERE trace_id = ?", [chosen])
    assert row["trajectory"] == store.trace(chosen).trajectory
    return row["trajectory"]


def recorded(function, *args):
    with oae.record() as recording:
        function(*args)
    return recording.traces[-1]


def sent(number, parent, start, end, attributes, **fields):
    times = {"start_ns": EPOCH_NS + start, "end_ns": EPOCH_NS + end}
    return raw(1, number, parent=parent, attributes=attributes, **times, **fields)


def failing(times, result):
    errors = [ConnectionError("The line dropped.")] * times

    def attempt(*_):
        if errors:
            raise errors.pop()
        return result

    return attempt


def flaky_weather(times):
    attempt = failing(times, "Sunny.")

    @tool
    def weather(city: str):
        """Gives the weather."""
        return attempt()

    return weather


def test_sql_and_python_choose_and_order_steps_alike(store):
    draw = random.Random(3)
    traces = [Trace(random_steps(draw, trace)) for trace in range(1, 1500)]
    store.add_spans(each for trace in traces for each in trace.spans)

    found = {r["trace_id"]: r["trajectory"] for r in store.sql("FROM records")}

    assert [found.get(t.trace_id, []) for t in traces] == [t.trajectory for t in traces]


def test_an_mcp_call_is_one_step_with_the_texts_that_only_its_server_has(store):
    texts = {"gen_ai.tool.call.arguments": '{"port": "Holm"}', "gen_ai.tool.call.result": "Noon."}
    remote = {"name": "tools/call tides"}
    receive(
        store,
        [
            sent(1, None, 0, 99, AGENT),
            sent(2, 1, 10, 20, TIDES | {"gen_ai.tool.name": "port_tides"}),
            sent(3, 2, 11, 19, MCP, kind=3, **remote),
            sent(4, 3, 5, 8, MCP | texts, kind=2, **remote),  # its clock is behind
        ],
    )
    expected = [{"name": "port_tides", "args": {"port": "Holm"}}]

    assert path_of(store) == ["port_tides"]
    assert feedback.trajectory_match()(store.trace(trace_id(1)), expected=expected).value == 1


def test_mcp_calls_side_by_side_stay_two_with_http_spans_between_client_and_server(store):
    spans = [sent(1, None, 0, 99, AGENT)]
    for first, start, end in (2, 10, 50), (5, 20, 30):
        spans += [
            sent(first, 1, start, end, TIDES | MCP, kind=3),
            sent(first + 1, first, start + 1, end - 1, {}, kind=3, name="POST"),
            sent(first + 2, first + 1, start + 2, end - 2, TIDES | MCP, kind=2),
        ]

    assert path_of(receive(store, spans)) == ["tides", "tides"]


@pytest.mark.parametrize(
    ("inner", "steps"), [({}, 2), ({"has_remote_parent": True}, 1), ({"scope": "mcp"}, 1)]
)
def test_a_call_inside_its_namesake_counts_if_the_tool_called_itself(store, inner, steps):
    spans = [sent(1, None, 0, 99, AGENT), sent(2, 1, 1, 9, TIDES), sent(3, 2, 2, 8, TIDES, **inner)]

    assert path_of(receive(store, spans)) == ["tides"] * steps


@pytest.mark.parametrize("failures", [2, 3])
def test_a_retried_tool_is_one_step_whether_or_not_it_succeeds(store, failures):
    retry = ToolRetryMiddleware(max_retries=2, initial_delay=0, jitter=False)
    graph = agent(*asks("Oslo"), "Sunny.", tools=[flaky_weather(failures)], middleware=[retry])

    trace = recorded(talk, graph, "Weather in Oslo?")

    assert path_of(store, trace) == ["model", "tools", "weather", "model"]
    assert trace.steps[2].status == ("ok" if failures == 2 else "error")
    assert sum(each.tool_name == "weather" for each in trace.spans) == 3


def test_a_retried_node_is_one_step_with_the_tool_that_failed_in_it(store):
    tools = ToolNode([flaky_weather(2)], handle_tool_errors=False)
    builder = StateGraph(MessagesState).add_node("tools", tools, retry_policy=RETRY)

    trace = recorded(builder.add_edge(START, "tools").compile().invoke, {"messages": asks("Oslo")})

    assert path_of(store, trace) == ["tools", "weather"]


def test_a_retried_subgraph_counts_each_of_its_nodes_once(store):
    inner = line(("read", lambda state: {}), ("fetch", failing(1, {})))
    builder = StateGraph(MessagesState).add_node("research", inner, retry_policy=RETRY)

    trace = recorded(talk, builder.add_edge(START, "research").compile(), "Hello")

    assert path_of(store, trace) == ["research", "read", "fetch"]


def test_a_tool_that_acted_in_two_attempts_counts_twice(store):
    weather, attempt = flaky_weather(0), failing(1, {})
    builder = StateGraph(MessagesState).add_node(
        "look", lambda state: attempt(weather.invoke({"city": "Oslo"})), retry_policy=RETRY
    )

    trace = recorded(talk, builder.add_edge(START, "look").compile(), "Hello")

    assert sorted(path_of(store, trace)) == ["look", "weather", "weather"]
    assert feedback.extra_steps()(trace, expected=["look", "weather"]).value == 1


def test_nodes_sent_side_by_side_each_count_when_one_is_retried(store):
    builder = StateGraph(MessagesState).add_node("look", failing(1, {}), retry_policy=RETRY)
    builder.add_conditional_edges(START, lambda state: [Send("look", state)] * 3)

    assert path_of(store, recorded(talk, builder.compile(), "Hello")) == ["look"] * 3


@pytest.mark.parametrize("is_asked_again", [False, True])
def test_another_tracers_failed_call_counts_if_the_model_asked_again(store, is_asked_again):
    spans = [sent(1, None, 0, 99, AGENT), sent(2, 1, 1, 2, CHAT)]
    spans += [sent(3, 1, 3, 4, TIDES, status_code=2), sent(5, 1, 7, 8, TIDES)]
    spans += [sent(4, 1, 5, 6, CHAT)] * is_asked_again

    assert path_of(receive(store, spans)) == ["tides"] * (1 + is_asked_again)


@pytest.mark.parametrize("is_async", [False, True])
def test_nodes_served_from_the_cache_are_on_the_path(store, is_async):
    ran, builder = [], StateGraph(MessagesState)
    for name in "look", "reply":
        update = {"messages": [AIMessage(f"From {name}.")]}
        builder.add_node(
            name,
            lambda state, update=update: ran.append(1) or update,
            cache_policy=CachePolicy(key_func=lambda state: "same"),
        )
    graph = builder.add_edge(START, "look").add_edge("look", "reply").compile(cache=InMemoryCache())
    run = (lambda given: asyncio.run(graph.ainvoke(given))) if is_async else graph.invoke

    fresh, cached = (recorded(run, {"messages": [("user", "When?")]}) for _ in range(2))

    assert len(ran) == 2
    assert path_of(store, cached) == fresh.trajectory == ["look", "reply"]
    assert (cached.entry.span_type, cached.output) == ("agent", "From reply.")
    for before, after in zip(fresh.steps, cached.steps, strict=True):
        assert (after.step, json.loads(after.output)) == (before.step, json.loads(before.output))
        assert after.attributes["otel_agent_eval.cached"]
        assert "otel_agent_eval.cached" not in before.attributes


def test_a_cached_task_is_on_the_path():
    @task(cache_policy=CachePolicy())
    def double(number):
        return 2 * number

    @entrypoint(cache=InMemoryCache())
    def main(number):
        return double(number).result() + double(number).result()

    trace = recorded(main.invoke, 2)

    assert [(step.step_name, step.output) for step in trace.steps[1:]] == [("double", "4")] * 2


def test_steps_and_runs_keep_their_order_while_the_clock_stands_still(store, monkeypatch):
    names, now = ["read", "plan", "search", "rank", "draft", "send"], time.time_ns()
    graph = line(*((name, lambda state: {}) for name in names))
    monkeypatch.setattr(time, "time_ns", lambda: now)

    with oae.record() as recording:
        talk(graph, "One", "Two")
    monkeypatch.undo()

    first, second = recording.traces
    assert first.entry.end_ns < second.entry.start_ns
    assert [each.name for each in first.spans[1:]] == path_of(store, first) == names


def test_another_tracers_supersteps_order_the_steps_of_one_tick(store):
    def node(number, name, step, end):
        return span(1, number, parent=1, end=end, is_node=True, node=name, step=step)

    root = span(1, 1, end=16, span_type="agent", is_entry=True)
    nodes = [node(5, "plan", 1, 0), node(4, "tools", 2, 0), node(3, "reply", 3, 16)]
    call = span(1, 2, parent=4, end=0, tool_name="tides")

    assert path_of(store, Trace([root, *nodes, call])) == ["plan", "tools", "tides", "reply"]


@pytest.mark.parametrize(
    ("args", "kwargs"),
    [
        ([], {"port": "Holm", "days": 1}),
        (["Holm", 1], {}),
        (["Holm"], {"days": 1}),
        ([{"port": "Holm", "days": 1}], {}),
    ],
)
def test_a_smolagents_call_has_the_tools_own_arguments(store, args, kwargs):
    call = {
        "openinference.span.kind": "TOOL",
        "tool.name": "tides",
        "tool.parameters": '{"port": {"type": "string"}, "days": {"type": "integer"}}',
        "input.value": json.dumps(
            {"args": args, "sanitize_inputs_outputs": True, "kwargs": kwargs}
        ),
    }
    receive(store, [sent(1, None, 0, 1, call, scope="openinference.instrumentation.smolagents")])

    assert store.trace(trace_id(1)).steps[0].tool_args == {"port": "Holm", "days": 1}


@pytest.mark.parametrize(
    ("orphans", "status"),
    [
        ([(True, 0)], "ok"),
        ([(True, 2)], "error"),
        ([(False, 0)], "incomplete"),
        ([(False, 0), (True, 2)], "incomplete"),  # an MCP server failed, and the agent goes on
    ],
)
def test_a_missing_parent_leaves_a_run_incomplete_only_if_it_is_local(store, orphans, status):
    spans = [
        sent(number, 9, 0, 5, CHAT, has_remote_parent=is_remote, status_code=code)
        for number, (is_remote, code) in enumerate(orphans, 1)
    ]
    trace = receive(store, spans).trace(trace_id(1))

    assert store.sql("SELECT status FROM records") == [{"status": status}]
    assert trace.status == status
    assert list(decoding.spans(encoding.request(trace.spans), Rejections())) == spans
