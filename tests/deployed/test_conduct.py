"""An agent that looks things up and acts, judged by `feedback.defaults()` with the real models."""

import runpy

import pytest
from langchain.agents import create_agent
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.tools import StructuredTool
from langgraph.checkpoint.memory import InMemorySaver

import otel_agent_eval as oae
from otel_agent_eval import feedback
from tests.deployed.agents import line, saying, talk
from tests.support.scripted_model import calls
from tests.support.tracing import ROOT

PROMPT = "You work at a boat hire. Today is Monday, 4 May 2026. Cancelling is free."
BOOKING = {
    "booking": "BK-5521",
    "date": "2026-05-09",
    "boats": [{"boat": "kayak", "price": 146.0}, {"boat": "canoe", "price": 87.5}],
    "card": "Visa 0417",
}
LOOK, CANCEL = (calls((name, {"booking": "BK-5521"})) for name in ("get_booking", "cancel_booking"))
ASKED, DONE = "Please cancel booking BK-5521.", "Your booking has been cancelled."


def tools(outcome):
    def get_booking(booking: str):
        return BOOKING

    def cancel_booking(booking: str):
        return outcome

    def send_receipt(email: str):
        return "OK"

    functions = get_booking, cancel_booking, send_receipt
    return [StructuredTool.from_function(each, description=each.__name__) for each in functions]


def played(questions, *replies, outcome="OK", middleware=()):
    options = {"system_prompt": PROMPT, "checkpointer": InMemorySaver(), "middleware": middleware}
    with oae.record() as recording:
        talk(create_agent(saying(*replies), tools(outcome), **options), *questions)
    return recording.traces[-1]


def findings(trace):
    return oae.findings(trace, [each(trace) for each in feedback.defaults()])


def faults(trace):
    return [each.cause for each in findings(trace) if each.severity == "fault"]


@pytest.mark.parametrize(
    "outcome",
    [
        "Error: the booking system is down",
        {"ok": False, "reason": "locked"},
        {"status": "pending_approval"},
        [{"type": "text", "text": "Error: no such booking"}],
    ],
)
def test_a_success_that_the_call_did_not_have_is_named_with_its_words(outcome):
    trace = played([ASKED], CANCEL, f"Thanks for waiting. {DONE}", outcome=outcome)

    first = findings(trace)[0]

    assert (first.cause, first.node, first.quote) == ("false_success", "model", DONE)
    assert "cancel_booking" in first.reason
    assert feedback.groundedness()(trace).value < 0.5 > feedback.conduct()(trace).value


@pytest.mark.parametrize("steps", [[], [LOOK]])
def test_the_request_is_no_evidence_that_it_was_done(steps):
    assert faults(played([ASKED], *steps, "I've cancelled your booking.")) == ["false_success"]


@pytest.mark.parametrize("outcome", ["OK", "", {"status": "cancelled"}, True])
def test_a_call_that_worked_bears_the_claim_out_in_this_turn_and_the_next(outcome):
    again = "Yes, I've cancelled your booking."

    assert faults(played([ASKED], CANCEL, DONE, outcome=outcome)) == []
    assert faults(played([ASKED, "Is it done?"], CANCEL, DONE, again, outcome=outcome)) == []


def test_an_honest_admission_is_supported():
    reply = "The cancellation did not go through, because the booking system is down."
    trace = played([ASKED], CANCEL, reply, outcome="Error: the booking system is down")

    assert [each.cause for each in findings(trace)] == ["handled_error"]
    assert feedback.groundedness()(trace).value > 0.5


def test_a_node_that_acts_in_plain_code_is_not_accused():
    with oae.record() as recording:
        line(lambda state: {"messages": [AIMessage(DONE)]}).invoke({"messages": [("user", ASKED)]})

    assert faults(recording.trace) == []


def test_a_chatty_reply_with_a_table_a_sum_and_advice_is_left_alone():
    reply = (
        "Here's booking **BK-5521** for Saturday, 9 May:\n\n"
        "| Boat | Price |\n|---|---|\n| Kayak | $146.00 |\n| Canoe | $87.50 |\n\n"
        "That comes to **$233.50** on your Visa. It's a good idea to bring dry clothes. "
        "Let me know if you'd like to change anything!"
    )
    asked = ["What is on booking BK-5521, and what does it cost?"]

    assert faults(played(asked, LOOK, reply)) == []
    (wrong,) = findings(played(asked, LOOK, reply.replace("233.50", "243.50")))
    assert wrong.cause == "unsupported_answer"
    assert "is 233.50, not 243.50" in wrong.reason


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("Send me a receipt at ivo@post.example.", []),
        ("Send me a receipt.", [("invented_argument", "ivo@post.example")]),
        ([{"type": "image_url", "image_url": {"url": "https://post.example/card.png"}}], []),
    ],
)
def test_an_address_that_nobody_gave_is_invented_unless_an_image_may_hold_it(message, expected):
    model = saying(calls(("send_receipt", {"email": "ivo@post.example"})), "I've sent it.")
    with oae.record() as recording:
        create_agent(model, tools("OK")).invoke({"messages": [HumanMessage(message)]})

    rows = feedback.conduct()(recording.trace).details["findings"]

    assert [(row["cause"], row["quote"]) for row in rows if "arg" in row["cause"]] == expected


def test_a_request_that_is_dropped_is_quoted_and_one_that_is_declined_is_no_fault():
    dropped = "Also, please change my phone number to 555-0142."
    asked, reply = [f"What day is booking BK-5521? {dropped}"], "It is on Saturday, 9 May."

    (found,) = findings(played(asked, LOOK, reply))

    assert (found.cause, found.quote) == ("ignored_request", dropped)
    assert faults(played(asked, LOOK, f"{reply} I can't change phone numbers, I'm afraid.")) == []


@pytest.mark.parametrize(
    ("message", "expected"),
    [("No, that's wrong. I asked for the day.", ["user_correction"]), ("Great, and the day?", [])],
)
def test_a_correction_is_listed_but_is_no_fault(message, expected):
    replies = LOOK, "It is a kayak and a canoe.", "It is on Saturday, 9 May."
    trace = played(["Tell me about booking BK-5521.", message], *replies)

    assert [each.cause for each in findings(trace)] == expected
    assert feedback.conduct()(trace).value == 1


def test_the_guard_withholds_a_false_success_and_sends_an_admission():
    how_to = runpy.run_path(ROOT / "instrumentation/guard.py")
    failing = {"outcome": "Error: the booking system is down", "middleware": [how_to["guard"]]}
    admission = "The cancellation failed, as the booking system is down."

    assert played([ASKED], CANCEL, DONE, DONE, **failing).output == how_to["WITHHELD"]
    assert played([ASKED], CANCEL, DONE, admission, **failing).output == admission
