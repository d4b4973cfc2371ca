"""Each fault, planted in a demo agent and scored as the demo scores it, is named with its span."""

import uuid
from contextlib import suppress

import pytest
from langchain_core.messages import AIMessage
from langgraph.errors import GraphRecursionError

import otel_agent_eval as oae
from otel_agent_eval.demo.models import RuleBasedModel
from otel_agent_eval.demo.support_agent.graph import TOOLS, build_agent
from otel_agent_eval.demo.support_agent.rules import RULES
from otel_agent_eval.demo.support_agent.shop import Shop
from tests.support.planted_faults import FAULTS

# fault: (cause, the node of the span at fault, that span's type)
FOUND = {
    "none": None,
    "failed step": ("step_failed", "document_researcher", "retrieval"),
    "empty retrieval": None,  # the agent says that it found nothing
    "off-topic retrieval": ("off_topic_retrieval", "document_researcher", "retrieval"),
    "answer leaves the evidence": ("unsupported_answer", "synthesizer", "generation"),
    "answer misses the question": ("off_topic_answer", "synthesizer", "generation"),
    "wrong route": ("wrong_route", "planner", "planning"),
    "loop": ("loop", "document_researcher", "retrieval"),
}


@pytest.fixture(scope="module")
def view(planted):
    rows = planted[0].query("SELECT trace_id, cause, span_id FROM diagnoses").rows
    return {trace_id: (cause, span_id) for trace_id, cause, span_id in rows}


@pytest.mark.parametrize("fault", FAULTS)
def test_python_and_sql_name_the_cause_and_the_span(fault, planted, view):
    store, ids = planted
    trace = store.trace(ids[fault])

    found = oae.diagnose(trace, store.scores(trace.trace_id))

    span = found and trace.span(found.span_id)
    assert (found and (found.cause, span.node, span.span_type)) == FOUND[fault]
    assert view.get(trace.trace_id) == (found and (found.cause, found.span_id))


class ClosedShop(Shop):
    def tracks(self, *names):
        raise ConnectionError("the catalogue is down")


def ask_for_ever(messages):
    call = {"name": "lookup_track", "args": {"album": "Field Notes"}, "id": uuid.uuid4().hex}
    return AIMessage("", tool_calls=[call])


@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        ({}, None),
        ({"shop": ClosedShop}, ("step_failed", "lookup_track")),
        ({"rules": {"catalogue guide": ask_for_ever}}, ("loop", "agent")),
        (
            {"rules": {"intent classifier": lambda _: "refund"}},
            ("wrong_route", "intent_classifier"),
        ),
        ({"habit": "thorough"}, ("wrong_route", "lookup_album")),
    ],
    ids=["none", "failed tool", "endless calls", "wrong subgraph", "needless calls"],
)
def test_a_fault_in_the_support_agents_subgraphs_is_named_with_its_span(fault, expected):
    model = RuleBasedModel(rules=RULES | fault.get("rules", {}))
    agent = build_agent(model, fault.get("shop", Shop)(None), habit=fault.get("habit", "frugal"))
    with suppress(ConnectionError, GraphRecursionError), oae.record() as recording:
        asked = {"messages": [("user", "How many tracks are on Field Notes?")]}
        agent.invoke(asked, {"recursion_limit": 12})
    path = ["intent_classifier", "question_answering_agent", "lookup_track"]
    feedbacks = [
        oae.feedback.trajectory_match(mode="in_order"),
        oae.feedback.extra_steps(only=TOOLS),
    ]

    trace = recording.trace
    found = oae.diagnose(trace, [each(trace, expected=path) for each in feedbacks])

    assert (found and (found.cause, found.span_name)) == expected
