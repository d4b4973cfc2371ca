"""Replies of real graphs that a limit on tokens cut off."""

import pytest
from langchain_core.messages import AIMessage

import otel_agent_eval as oae
from tests.deployed.agents import (
    BIKES,
    QUESTION,
    agent,
    cause_and_name,
    line,
    saying,
    talk,
)
from tests.support.scripted_model import ScriptedModel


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
