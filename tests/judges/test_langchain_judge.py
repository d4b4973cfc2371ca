"""LangChain chat models as the LLM judge."""

import json
import pickle

import pytest
from langchain_core.language_models import FakeListChatModel
from langchain_core.messages import AIMessage
from langchain_openai import ChatOpenAI
from langgraph.graph import START, StateGraph

import otel_agent_eval as oae
from otel_agent_eval import feedback
from otel_agent_eval.judges.errors import JudgeUnavailable
from tests.support.built_traces import build_trace, retrieval
from tests.support.judge_server import Reply
from tests.support.scripted_model import ScriptedModel, calls

pytestmark = pytest.mark.quick


TRACE = build_trace(
    retrieval("search", "fare", ["It is free."]),
    input="Is it dear?",
    output="It is free. It is red.",
)
GOOD = {"reasoning": "on point", "rating": 3}


def test_chat_openai_gives_structured_verdicts_that_are_priced_and_cached(server):
    def grounded(**settings):
        return feedback.groundedness(judge=ChatOpenAI(model="gpt-4o", **settings))(TRACE)

    first, again, warmer = grounded(), grounded(), grounded(temperature=1)
    assert (first.value, first.judge, first.judge_input_tokens) == (0.5, "langchain:gpt-4o", 1000)
    assert first.judge_cost_usd > again.judge_cost_usd == 0
    assert first.judge_version == again.judge_version != warmer.judge_version
    assert [r["response_format"]["type"] for r in server.requests] == ["json_schema"] * 2


def test_a_model_with_live_clients_can_be_pickled(server):
    judged = feedback.groundedness(judge=ChatOpenAI(model="gpt-4o", temperature=0.25))
    assert pickle.loads(pickle.dumps(judged))(TRACE).value == 0.5
    assert server.requests[0]["temperature"] == 0.25


def test_its_faults_are_told_apart(server):
    judged = feedback.answer_relevance(judge=ChatOpenAI(model="gpt-4o"))
    server.script = lambda request: Reply('{"reas', finish_reason="length")
    assert judged(TRACE).details["raw_reply"] == '{"reas'
    server.script = lambda request: Reply(refusal="No.")
    assert "refused" in judged(TRACE).reason
    assert len(server.requests) == 6
    server.script = lambda request: Reply(status=401)
    with pytest.raises(JudgeUnavailable, match="OPENAI_API_KEY"):
        judged(TRACE)


@pytest.mark.parametrize(
    "model",
    [
        FakeListChatModel(responses=[f"```json\n{json.dumps(GOOD)}\n```"]),
        ScriptedModel(reply=lambda messages: calls(("Rating", GOOD))),
        ScriptedModel(
            reply=lambda messages: AIMessage([{"type": "text", "text": json.dumps(GOOD)}])
        ),
    ],
)
def test_a_verdict_may_come_as_text_a_tool_call_or_blocks(server, model):
    assert feedback.answer_relevance(judge=model)(TRACE).value == 1


def test_models_that_cannot_be_told_apart_share_no_cache(server):
    for rating in (0, 3):
        model = ScriptedModel(reply=lambda _, n=rating: json.dumps(GOOD | {"rating": n}))
        assert feedback.answer_relevance(judge=model)(TRACE).value == rating / 3


def test_a_judge_called_inside_a_graph_enters_neither_its_trace_nor_its_stream(server):
    judged = feedback.answer_relevance(judge=ScriptedModel(reply=lambda _: json.dumps(GOOD)))
    builder = StateGraph(dict).add_node("check", lambda state: {"score": judged(TRACE).value})
    graph = builder.add_edge(START, "check").compile()
    with oae.record() as recording:
        events = list(graph.stream({"question": "?"}, stream_mode=["messages", "updates"]))
    assert events == [("updates", {"check": {"score": 1}})]
    assert "generation" not in {span.span_type for span in recording.trace.spans}
    assert recording.trace.input_tokens is None
