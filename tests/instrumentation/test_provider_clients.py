"""The real clients of OpenAI and Anthropic, against a server that speaks their protocols."""

import asyncio
import json

import pytest
from langchain_anthropic import ChatAnthropic
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph

import otel_agent_eval as oae
from otel_agent_eval.conventions.finish_reasons import token_limit_reason
from tests.support.genai_schemas import check_span
from tests.support.provider_server import ARGUMENTS, TEXT, THOUGHT, Script, provider_server

# Dollars for 1,000 fresh, 4,000 cached and 300 written tokens, by the providers' price lists.
GPT_5 = (1000 * 1.25 + 4000 * 0.125 + 300 * 10) / 1e6
SONNET = (1000 * 3 + 4000 * 0.3 + 300 * 15) / 1e6
COSTS = {"chat": GPT_5, "responses": GPT_5, "anthropic": SONNET}
STOPPED = {"chat": "stop", "responses": "completed", "anthropic": "end_turn"}
CALLED = {"chat": "tool_calls", "responses": "completed", "anthropic": "tool_use"}
QUESTION = {"messages": [("user", "When does the ferry leave?")]}

each_client = pytest.mark.parametrize("api", COSTS)
each_mode = pytest.mark.parametrize("mode", ["whole", "streamed"])


@tool
def timetable(route: str) -> str:
    """The departures of a route."""
    return "noon"


@pytest.fixture(scope="module")
def server():
    with provider_server() as running:
        yield running


def client(server, api, model=None, **options):
    options |= {"base_url": server.url, "api_key": "unused", "max_retries": 0}
    if api == "anthropic":
        return ChatAnthropic(model=model or "claude-sonnet-4-5", **options)
    responses = api == "responses"
    return ChatOpenAI(
        model=model or "gpt-5", use_responses_api=responses, stream_usage=True, **options
    )


def run(server, model, mode, **script):
    def agent(state):
        return {"messages": [model.invoke(state["messages"])]}

    async def awaiting_agent(state):
        return {"messages": [await model.ainvoke(state["messages"])]}

    async def consume():
        return [chunk async for chunk in graph.astream(QUESTION, stream_mode="messages")]

    server.script = Script(**script)
    builder = StateGraph(MessagesState).add_node(
        "agent", awaiting_agent if mode == "async" else agent
    )
    graph = builder.add_edge(START, "agent").compile()
    with oae.record() as recording:
        if mode == "async":
            asyncio.run(consume())
        else:
            list(graph.stream(QUESTION, stream_mode="messages" if mode == "streamed" else "values"))
    (call,) = (span for span in recording.trace.spans if span.span_type == "generation")
    assert (call.first_token_ms is None) == (mode == "whole")
    check_span(call)
    return recording.trace, call


@each_client
@pytest.mark.parametrize("mode", ["whole", "streamed", "async"])
def test_text_usage_finish_reason_and_price(server, api, mode):
    trace, call = run(server, client(server, api), mode)

    assert (trace.output, trace.input_tokens, trace.output_tokens) == (TEXT, 5000, 300)
    assert call.cached_input_tokens == 4000
    assert call.attributes["gen_ai.usage.reasoning.output_tokens"] == 200
    assert list(call.attributes["gen_ai.response.finish_reasons"]) == [STOPPED[api]]
    assert call.attributes["server.port"] == server.server_port
    assert trace.cost_usd == pytest.approx(COSTS[api])


@each_client
@each_mode
def test_a_reply_that_was_cut_off_says_so(server, api, mode):
    trace, call = run(server, client(server, api), mode, ending="length")

    assert token_limit_reason(call, trace) in ("length", "max_tokens", "max_output_tokens")
    assert trace.cost_usd == pytest.approx(COSTS[api])


@each_client
@each_mode
@pytest.mark.parametrize("version", ["v0", "v1"])
def test_reasoning_tools_and_their_calls_have_one_form(server, api, mode, version):
    own = "responses/v1" if api == "responses" else "v0"
    model = client(server, api, output_version=own if version == "v0" else version)

    _, call = run(server, model.bind_tools([timetable]), mode, ending="tool")

    *thoughts, text, asked = json.loads(call.output)[0]["parts"]
    expected = [] if api == "chat" else [("reasoning", THOUGHT)]
    assert [(part["type"], part["content"]) for part in thoughts] == expected
    assert text["content"] == TEXT
    assert asked == {
        "type": "tool_call",
        "id": "call_1",
        "name": "timetable",
        "arguments": ARGUMENTS,
    }
    assert list(call.attributes["gen_ai.response.finish_reasons"]) == [CALLED[api]]
    (offered,) = json.loads(call.attributes["gen_ai.tool.definitions"])
    assert (offered["name"], offered["parameters"]["required"]) == ("timetable", ["route"])


@each_mode
def test_writing_to_anthropics_cache_costs_more(server, mode):
    trace, _ = run(server, client(server, "anthropic"), mode, cache_writes=2000)

    assert trace.input_tokens == 7000
    assert trace.cost_usd == pytest.approx(SONNET + 2000 * 3.75 / 1e6)


@pytest.mark.parametrize("api", ["responses", "anthropic"])
@each_mode
@pytest.mark.parametrize("version", ["v0", "responses/v1", "v1"])
def test_each_search_costs_a_cent(server, api, mode, version):
    search = {"type": "web_search_20250305", "name": "web_search"}
    model = client(server, api, output_version=version)
    model = model.bind_tools([search if api == "anthropic" else {"type": "web_search"}])

    trace, _ = run(server, model, mode, searches=3)

    assert trace.cost_usd == pytest.approx(COSTS[api] + 0.03)


def test_running_totals_in_a_stream_are_not_added_up(server):
    trace, call = run(server, client(server, "chat"), "streamed", running_usage=True)

    assert (trace.input_tokens, call.cached_input_tokens, trace.output_tokens) == (5000, 4000, 300)
    assert trace.cost_usd == pytest.approx(GPT_5)


@each_client
def test_an_open_model_on_your_own_server_has_no_price(server, api):
    trace, _ = run(server, client(server, api, "gpt-oss-120b"), "whole")

    assert (trace.input_tokens, trace.cost_usd) == (5000, None)
