"""Which of a reply's content blocks are its answer."""

import json

import pytest
from langchain_core.messages import AIMessage

from tests.deployed.agents import BIKES, QUESTION, agent, line, talk
from tests.support.otlp_requests import raw, receive

ANSWER = {"type": "text", "text": BIKES}
ASIDE = {"type": "text", "text": "I will check the policy."}
THINKING = {"type": "thinking", "thinking": "Maybe 90 days.", "signature": "x"}
AUDIO = {"id": "audio_1", "data": "UklG", "transcript": BIKES}


@pytest.mark.parametrize(
    "reply",
    [
        AIMessage([ASIDE | {"phase": "commentary"}, ANSWER | {"phase": "final_answer"}]),
        AIMessage([ASIDE | {"extras": {"phase": "commentary"}}, ANSWER]),
        AIMessage("", additional_kwargs={"audio": AUDIO}),
        AIMessage([{"type": "audio", "base64": "UklG", "extras": {"transcript": BIKES}}]),
    ],
)
def test_the_answer_has_no_commentary_and_may_be_spoken(traced, reply):
    trace = traced(talk, agent(reply, "Yes."), QUESTION)
    later = traced(talk, agent(reply, "Yes."), QUESTION, "Sure?")

    assert trace.output == later.history[-1]["content"] == BIKES


@pytest.mark.parametrize(
    "message",
    [
        {"content": [ASIDE | {"phase": "commentary"}, ANSWER]},
        {"content": None, "audio": AUDIO},
    ],
)
def test_so_it_is_in_another_tracers_span(store, message):
    replies = json.dumps([{"role": "assistant", **message}])
    attributes = {"gen_ai.operation.name": "chat", "gen_ai.output.messages": replies}

    assert receive(store, [raw(attributes=attributes)]).sql("FROM records")[0]["output"] == BIKES


@pytest.mark.parametrize(
    ("update", "expected"),
    [
        ({"answer": [THINKING, ANSWER]}, BIKES),
        ({"draft_reply": [{"type": "reasoning", "reasoning": "Hm."}, ANSWER]}, BIKES),
        ({"answer": [THINKING]}, None),
        ({"answer": [ASIDE, {"type": "server_tool_use"}, ANSWER]}, f"{ASIDE['text']}\n\n{BIKES}"),
        ({"answer": [{"type": "bike", "days": 30}]}, '[{"type":"bike","days":30}]'),
    ],
)
def test_content_blocks_in_a_state_key_give_their_text(traced, update, expected):
    graph = line(("write", lambda state: update), state=dict)

    assert traced(graph.invoke, {"question": QUESTION}).output == expected
