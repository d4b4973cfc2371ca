import json

import pytest
from langchain_core.documents import Document
from langchain_core.load import dumpd
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage, message_to_dict
from langgraph.types import Command
from pydantic import BaseModel

from otel_agent_eval.conventions.payloads import to_json
from otel_agent_eval.conventions.record_text import input_text, output_text, texts_of
from tests.support.scripted_model import calls

pytestmark = pytest.mark.quick


CONVERSATION = [
    HumanMessage("Hello"),
    AIMessage("Hi."),
    HumanMessage([{"type": "text", "text": "When?"}, {"type": "image_url", "image_url": "x"}]),
    calls(("clock", {})),
    ToolMessage("09:00", tool_call_id="call_0"),
    AIMessage([{"type": "reasoning", "reasoning": "Hmm."}, {"type": "text", "text": "At nine."}]),
]


@pytest.mark.parametrize(
    "form",
    [
        lambda message: message,
        dumpd,
        message_to_dict,
        lambda message: message.model_dump(),
        lambda message: json.loads(to_json(message)),
        lambda message: (message.type, message.content),
    ],
)
def test_messages_read_the_same_in_every_form(form):
    messages = list(map(form, CONVERSATION))

    assert input_text({"messages": messages[:3]}) == "When?"
    assert output_text({"messages": messages}) == "At nine."
    assert output_text({"messages": messages[:3]}) is None  # "Hi." answered something else
    assert output_text({"messages": messages[:5]}) == "09:00"


@pytest.mark.parametrize(
    ("state", "text"),
    [
        ({"messages": "When?"}, "When?"),
        ({"messages": ["When?"]}, "When?"),
        ({"question": "When?", "messages": CONVERSATION}, "When?"),
        ({"question": "Old?", "messages": [("user", "When?")]}, "When?"),
        ({"user_query": "When?", "limit": 3}, "When?"),
        ({"topic": "ferries", "notes": []}, "ferries"),
        ({"a": 1, "b": 2}, '{"a":1,"b":2}'),
        ({"ticket_text": "It broke.", "customer": "c7", "tier": "gold"}, "It broke."),
        ({"complaint": "My kettle broke.", "customer": "c7"}, "My kettle broke."),
        ({"a": "one two three", "b": "4 5 6"}, '{"a":"one two three","b":"4 5 6"}'),
        (Command(resume={"approved": True}), None),
        (Command(update={"question": "When?"}), "When?"),
        (None, None),
    ],
)
def test_input(state, text):
    assert input_text(state) == text


class Fare(BaseModel):
    euros: int


@pytest.mark.parametrize(
    ("given", "state", "text"),
    [
        ({"question": "Q"}, {"question": "Q", "final_answer": "A", "result": "rows"}, "A"),
        ({"question": "Q"}, {"question": "Q"}, None),
        ({"question": "Q", "answer": "Old"}, {"question": "Q", "answer": "Old"}, None),
        ({"text": "Q", "tags": ["a"]}, {"text": "Q", "tags": ["a"], "n": 0}, '{"n":0}'),
        ({"text": "Q"}, {"text": "Q!"}, '{"text":"Q!"}'),
        ({"messages": CONVERSATION}, {"messages": CONVERSATION}, None),
        ({}, {"messages": CONVERSATION[:5], "structured_response": Fare(euros=4)}, '{"euros":4}'),
        (
            {},
            {"messages": [("user", "Q"), ("ai", "Route: faq")], "final_answer": "A"},
            "A",
        ),
        ({}, {"answer": AIMessage("A")}, "A"),
        ("Q", 42, "42"),
        ({"ticket_text": "Q"}, {"ticket_text": "Q", "draft_reply": "A", "queue": "billing"}, "A"),
        ({}, {"draftReply": "Not yet.", "finalReply": "Now."}, "Now."),
        (
            {},
            {"letter": "We will refund it.", "reasoning": "It came in pieces."},
            "We will refund it.",
        ),
        ({}, {"reply_language": "de", "urgent": True}, '{"reply_language":"de","urgent":true}'),
        ({}, {"a_reply": "A", "b_reply": "B"}, '{"a_reply":"A","b_reply":"B"}'),
    ],
)
def test_output_is_never_the_input(given, state, text):
    assert output_text(state, given) == text


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("<think>\nTwelve?\n</think>\n\nAt nine.", "At nine."),
        ("<thinking>Twelve?</thinking>At nine.", "At nine."),
        ("Twelve?\n</think>\n\nAt nine.", "At nine."),
        ("At nine.\n<think>Or ten?</think>\nFrom pier 4.", "At nine.\nFrom pier 4."),
        ("<think>Twelve, or", ""),
        ("Models write <think> and </think> around it.", None),
        ("Close it with `</think>` and go on.", None),
        ("1 < 2", None),
    ],
)
def test_reasoning_is_no_part_of_the_answer(reply, answer):
    expected = reply if answer is None else answer
    assert output_text(reply) == output_text({"answer": reply}) == expected
    assert (output_text({"messages": [AIMessage(reply)]}) or "") == expected


def handing_over(tool):
    notice = AIMessage("Handing over.", tool_calls=calls((tool, {})).tool_calls)
    return [notice, ToolMessage("Handed over.", tool_call_id="call_0")]


@pytest.mark.parametrize(
    ("turn", "answer"),
    [
        ([AIMessage("At nine."), *handing_over("transfer_back_to_supervisor")], "At nine."),
        ([AIMessage("At nine."), *handing_over("ask_boss"), AIMessage("")], "At nine."),
        ([*handing_over("transfer_to_billing"), AIMessage("")], None),
        (handing_over("transfer_to_billing")[:1], None),
        (handing_over("transfer_funds"), "Handed over."),
    ],
)
def test_a_handoff_notice_is_no_answer(turn, answer):
    assert output_text({"messages": [HumanMessage("When?"), *turn]}) == answer


@pytest.mark.parametrize(
    ("result", "texts"),
    [
        ("One.", ["One."]),
        (None, []),
        (["", "One."], ["One."]),
        ([(Document("One."), 0.9), (Document("Two."), 0.1)], ["One.", "Two."]),
        ({"passages": [Document("One.")]}, ["One."]),
        ([["One.", "Two."]], ["One.", "Two."]),
        (("joined", [dumpd(Document("One."))]), ["One."]),
        ([AIMessage("One.")], ["One."]),
        ([{"content": "One.", "url": "u", "score": 1}], ["One."]),
        ([{"text": "Tea", "price": 3}], ['{"text":"Tea","price":3}']),
        ([("Tea", 3), ("Jam", 4)], ['["Tea",3]', '["Jam",4]']),
        ([("user", 3)], ['["user",3]']),
    ],
)
def test_retrieved_texts(result, texts):
    assert texts_of(result) == texts
