"""Tool calls to which another tracer gives no span are read from their node's."""

import json

import pytest

from otel_agent_eval.conventions.assembly import assembled
from otel_agent_eval.conventions.reading import read_batch
from otel_agent_eval.model import RawSpan

pytestmark = pytest.mark.quick

CALL = {"name": "serch", "args": {"query": "dogs"}, "id": "c1", "type": "tool_call"}
ASKED = {"type": "ai", "content": "", "tool_calls": [CALL]}
ERROR = "Error: serch is not a valid tool, try one of [search]."
REFUSED = {"type": "tool", "content": ERROR, "tool_call_id": "c1", "status": "error"}
QUESTION = {"type": "human", "content": "May my dog stay?"}


def span(number, name, attributes, **more):
    encoded = {k: v if isinstance(v, str | int) else json.dumps(v) for k, v in attributes.items()}
    ids = {"trace_id": "1" * 32, "span_id": f"{number:016x}"}
    times = {"start_ns": 2 * 10**18 + number, "end_ns": 2 * 10**18 + 9 - number}
    return RawSpan(**ids, **times, name=name, attributes=encoded, **more)


def calls_of_node(given, result):
    attributes = {"openinference.span.kind": "CHAIN", "metadata": {"langgraph_node": "tools"}}
    node = span(1, "tools", attributes | {"input.value": given, "output.value": result})
    return read_batch([node])[0][1:]


def constructed(fields):
    return {"lc": 1, "type": "constructor", "id": ["langchain", "Message"], "kwargs": fields}


@pytest.mark.parametrize(
    ("given", "result"),
    [
        ([CALL], {"messages": [{"type": "tool", "data": REFUSED}]}),
        ({"tool_call": CALL, "state": {}}, [{"update": {"messages": [REFUSED]}}]),
        ({"messages": [QUESTION, constructed(ASKED)]}, {"messages": [constructed(REFUSED)]}),
        ({"input": [QUESTION, ASKED]}, {"output": [REFUSED]}),
    ],
)
def test_a_call_to_a_tool_that_does_not_exist_is_a_failed_step(given, result):
    (call,) = calls_of_node(given, result)

    assert (call.tool_name, call.tool_args, call.tool_call_id) == ("serch", CALL["args"], "c1")
    assert (call.status, call.output, call.node) == ("error", ERROR, "tools")


@pytest.mark.parametrize("given", [[QUESTION], [QUESTION, ASKED, REFUSED]])
def test_a_node_that_only_holds_the_refusal_in_its_history_made_no_call(given):
    assert not calls_of_node({"messages": given}, {"messages": [QUESTION, ASKED, REFUSED]})


def test_a_search_that_openllmetry_leaves_out_of_the_reply_is_a_step_and_is_billed():
    search = {"type": "web_search_call", "id": "w1", "action": {"type": "search", "query": "dogs"}}
    reply = constructed({"type": "ai", "content": [search, {"type": "text", "text": "Yes."}]})
    node = {
        "traceloop.span.kind": "task",
        "traceloop.entity.name": "model",
        "traceloop.association.properties.langgraph_node": "model",
        "traceloop.entity.output": {"outputs": {"messages": [reply]}, "kwargs": {}},
    }
    call = {
        "traceloop.workflow.name": "agent",
        "gen_ai.request.model": "gpt-4.1",
        "gen_ai.usage.input_tokens": 1000,
        "gen_ai.output.messages": [{"role": "assistant", "parts": []}],
    }
    scope = "opentelemetry.instrumentation.langchain"
    child = span(2, "chat", call, scope=scope, parent_span_id=f"{1:016x}")

    trace = assembled(read_batch([span(1, "model", node, scope=scope), child])[0])

    assert trace.trajectory == ["model", "web_search"]
    assert trace.cost_usd == pytest.approx(0.002 + 0.01)
