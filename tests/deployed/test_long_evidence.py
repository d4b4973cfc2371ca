"""A right answer is never accused because its evidence was long."""

from dataclasses import replace

import pytest
from langchain_core.tools import tool
from opentelemetry import trace as otel
from opentelemetry.sdk.trace import SpanLimits, TracerProvider

import otel_agent_eval as oae
from otel_agent_eval import feedback
from otel_agent_eval.values import Ledger, untraced_arguments
from tests.deployed.agents import agent, asks, line, talk, weather_that
from tests.support.scripted_model import calls

ROWS = [f"Parcel {7000 + n} weighs {10 + n % 80} kg." for n in range(5000)]
LEDGER, LAST = " ".join(ROWS), ROWS[-1]


class Strict:
    """Takes any claim that it cannot find for a contradiction, as a similar row can make it."""

    name, version = "strict", "1"

    def support(self, claims, evidence, question):
        found = [any(claim.text in each.text for each in evidence) for claim in claims]
        return [oae.Verdict(float(each), contradicted=not each) for each in found]

    def answer_relevance(self, question, answer, history=()):
        return oae.Verdict(0.0)

    def context_relevance(self, pairs):
        return [oae.Verdict(1.0) for _ in pairs]


@tool
def parcels():
    """Lists the parcels."""
    return LEDGER


@oae.instrument
def notes():
    return LEDGER


def answering(read=lambda: None):
    def answer(state):
        read()
        return {"answer": LAST}

    return line(answer, state=dict)


def searching():
    return oae.instrument(span_type="retrieval")(lambda query: [LEDGER])("parcels")


WAYS = {
    "result": lambda: talk(agent(calls(("parcels", {})), LAST, tools=[parcels]), "Weight?"),
    "earlier turn": lambda: talk(
        agent(calls(("parcels", {})), "Found them.", LAST, tools=[parcels]), "List.", "Weight?"
    ),
    "system prompt": lambda: talk(agent(LAST, system_prompt=LEDGER), "Weight?"),
    "pasted": lambda: answering().invoke({"question": f"{LEDGER} Weight?"}),
    "chunk": lambda: answering(searching).invoke({"question": "Weight?"}),
    "selected": lambda: answering(notes).invoke({"question": "Weight?"}),
}


def verdict_on(trace):
    selected = oae.Select.spans(name="notes").attribute("output")
    score = feedback.groundedness(judge=Strict(), evidence=selected)(trace)
    assert oae.diagnose(trace, [score]) is None
    return [claim["verdict"] for claim in score.details["claims"]]


@pytest.mark.parametrize("way", WAYS)
def test_long_evidence_is_kept(traced, way):
    assert len(LEDGER) > 120_000
    assert verdict_on(traced(WAYS[way])) == ["supported"]


@pytest.mark.parametrize("way", WAYS)
def test_a_claim_from_past_the_cap_is_unsure(traced, way):
    oae.configure(exporters=[], max_payload=5000)

    assert verdict_on(traced(WAYS[way])) == ["unsure"]


def test_the_sdks_own_limit_leaves_a_mark():
    otel.set_tracer_provider(TracerProvider(span_limits=SpanLimits(max_attribute_length=5000)))
    oae.configure(exporters=[])

    with oae.record() as recording:
        answering(lambda: parcels.invoke({})).invoke({"question": "Weight?"})

    assert verdict_on(recording.trace) == ["unsure"]


@pytest.mark.parametrize(
    ("loss", "verdict"),
    [
        ({}, "unsupported"),
        ({"dropped_attributes": 3}, "unsure"),
        ({"attributes": {"output.value": '{"rows": ["Parcel 70'}}, "unsure"),
    ],
)
def test_another_tracers_cut_is_noticed(loss, verdict):
    whole = oae.Trace.from_texts(input="Weight?", output=LAST, contexts=ROWS[:2])
    spans = [replace(s, **loss) if s.span_type == "retrieval" else s for s in whole.spans]

    score = feedback.groundedness(judge=Strict())(oae.Trace(spans))

    assert score.details["claims"][0]["verdict"] == verdict


def test_a_cut_question_or_argument_is_not_judged(traced):
    oae.configure(exporters=[], max_payload=200)
    city = "Llan" * 100
    trace = traced(talk, agent(*asks(city), "Rain.", tools=[weather_that("Rain.")]), LEDGER)
    expected = [{"name": "weather", "args": {"city": city}}]

    scores = [
        feedback.answer_relevance(judge=Strict())(trace),
        feedback.trajectory_match(steps="tools")(trace, expected=expected),
        feedback.conduct(judge=Strict())(trace),
    ]

    assert [score.status for score in scores] == ["skipped"] * 3


def test_an_amount_past_the_lines_that_are_read_is_not_invented():
    first, given = "Due: $12.10", {"amount_usd": 4817.35, "order_id": "W99887766"}

    def untraced(text):
        return {each.path for each in untraced_arguments(given, Ledger([text]))}

    assert untraced(first) == {"amount_usd", "order_id"}
    assert untraced(first + "\n-" * 20_000 + "\nDue: $4,817.35") == {"order_id"}


def test_the_local_judge_is_unsure_of_a_date_that_it_could_not_look_for():
    log = "The audit began on 6 May 2031." + "\n" * 20_000 + "The audit ended on 19 July 2031."
    trace = oae.Trace.from_texts(
        input="When did the audit end?", output="It ended on July 19, 2031.", contexts=[log]
    )

    assert feedback.groundedness()(trace).details["claims"][0]["verdict"] != "unsupported"


@pytest.mark.parametrize(
    ("result", "cause"),
    [
        ('{{"forecast": null, "request_id": "r-{0}", "timestamp": "2031-05-06T09:0{0}Z"}}', "loop"),
        ('{{"timestamp": "2031-05-06T09:0{0}Z"}}', None),
        ('{{"booking_id": "B{0}"}}', None),
    ],
)
def test_a_servers_stamp_is_no_progress(traced, result, cause):
    tools = [weather_that(*map(result.format, range(3)))]

    found = oae.diagnose(
        traced(talk, agent(*asks(*["Oslo"] * 3), "No idea.", tools=tools), "Rain?"), []
    )

    assert (found and found.cause) == cause
