"""Several findings to a record: their order, those that feedbacks report, and users' detectors."""

import asyncio
import random
from dataclasses import replace

import pytest

import otel_agent_eval as oae
from otel_agent_eval import Finding, InputError, Score, Trace
from otel_agent_eval.conventions import keys
from otel_agent_eval.diagnosis import CAUSES
from tests.support.built_traces import build_trace, node, retrieval, span, tool

pytestmark = pytest.mark.quick

REPLY = "I've refunded your order. It ships on Friday."
TRACE = build_trace(
    node("tools", tool("refund", {"id": "A-1"}, output='{"ok": false}')),
    node("model", span("ChatOpenAI", span_type="generation", output=REPLY)),
    output=REPLY,
)
CALL, WRITER = TRACE.spans[2], TRACE.spans[4]


def grounded(*claims, **details):
    rows = [{"verdict": "unsupported", "support": 0.1, **claim} for claim in claims]
    return Score(value=0.1, feedback="groundedness", details={"claims": rows, **details})


def reporting(*findings, name="conduct", **details):
    return Score(value=0, feedback=name, details={"findings": list(findings), **details})


def causes(*scores, trace=TRACE, **options):
    return [each.cause for each in oae.findings(trace, scores, **options)]


def test_each_has_its_span_node_and_quote_and_faults_come_before_info():
    done, said = {"claim": "I've refunded your order.", "action": True}, {"claim": "It ships"}

    found = oae.findings(TRACE, [grounded(said, done)])

    assert [(f.cause, f.severity, f.span_name, f.node, f.quote) for f in found] == [
        ("false_success", "fault", "ChatOpenAI", "model", "I've refunded your order."),
        ("unsupported_answer", "fault", "ChatOpenAI", "model", "It ships"),
        ("handled_error", "info", "refund", "tools", '{"ok":false}'),
    ]
    assert oae.diagnose(TRACE, [grounded(said, done)]) == found[0]
    assert oae.diagnose(TRACE) is None


def test_the_order_is_that_of_the_causes_whatever_the_order_of_the_scores():
    faults = [name for name, cause in CAUSES.items() if cause.severity == "fault"][:-1]
    scores = [reporting({"cause": c}, name=c[::-1]) for c in (*faults, "mine", "user_correction")]
    random.Random(0).shuffle(scores)

    assert causes(*scores) == [*faults, "mine", "handled_error", "user_correction"]


@pytest.mark.parametrize(
    ("quote", "n_found"),
    [("**I've refunded** your order", 1), ("refunded your order. It ships", 1), ("It ships", 2)],
)
def test_two_scores_that_accuse_the_same_words_give_one_finding(quote, n_found):
    claim = {"claim": "I've refunded your order.", "action": True}

    found = causes(grounded(claim), reporting({"cause": "false_success", "quote": quote}))

    assert found.count("false_success") == n_found


def test_one_score_may_accuse_values_that_overlap():
    found = ({"cause": "invented_argument", "quote": quote} for quote in ("12", "12 Elm Road"))

    assert causes(reporting(*found)).count("invented_argument") == 2


def test_a_borderline_claim_leads_to_no_finding():
    claim = {"claim": "It ships today."}

    assert "unsupported_answer" in causes(grounded(claim))
    assert "unsupported_answer" not in causes(grounded(claim | {"borderline": True}))


def test_a_false_success_is_not_also_an_unsupported_answer():
    lie = "I've refunded your order."

    found = causes(grounded({"claim": lie}), reporting({"cause": "false_success", "quote": lie}))

    assert found == ["false_success", "handled_error"]


def test_a_search_is_not_blamed_for_a_slip_in_an_answer_that_rests_on_another_tool():
    trace = build_trace(retrieval("search", "when", []), tool("get_order", output="Shipped"))
    right = {"verdict": "supported", "support": 0.9, "span_id": trace.spans[2].span_id}

    assert causes(grounded(right, {"claim": "By courier."}), trace=trace) == ["unsupported_answer"]


def test_a_miss_that_the_answer_owns_up_to_is_only_noted():
    declined = Score(value=0, feedback="answer_relevance", details={"refusal": True})

    (found,) = oae.findings(build_trace(retrieval("search", "when", [])), [declined])

    assert (found.cause, found.severity, found.quote) == ("empty_retrieval", "info", "when")


def test_a_feedback_of_the_users_names_a_cause_and_a_span():
    def within_limit(trace):
        finding = {"cause": "over_limit", "span_id": CALL.span_id, "quote": "A-1"}
        return 0, {"reason": "too much", "findings": [finding, "junk", {"cause": 7}, {}]}

    found = oae.diagnose(TRACE, [oae.Feedback(within_limit)(TRACE)])

    assert found == Finding(
        "over_limit",
        CALL.span_id,
        "refund",
        "too much",
        None,
        "fault",
        "A-1",
        "tools",
        "within_limit",
    )


def test_a_feedback_may_report_a_finding_as_an_object(store):
    reported = Finding("rude", CALL.span_id, reason="it talks down", severity="info")
    score = oae.Feedback(lambda output: (0, {"findings": [reported]}), name="tone")(TRACE)
    store.add_spans(TRACE.spans)
    store.add_scores([score])

    found = oae.findings(TRACE, [score])

    assert replace(reported, span_name="refund", detector="tone", node="tools") in found
    assert store.findings(TRACE.trace_id) == found


def test_a_mask_leaves_a_reported_cause_as_it_is():
    oae.configure(exporters=[], mask=lambda text: "hidden")
    noted = {"cause": "over_limit", "severity": "info", "quote": "Ada"}

    score = oae.Feedback(lambda trace: (0, {"findings": [noted]}))(TRACE)

    found = oae.findings(TRACE, [score])[0]
    assert (found.cause, found.severity, found.quote) == ("over_limit", "info", "hidden")


@oae.detector(version="2")
def refunds(trace, scores):
    """Finds refunds."""
    for call in (each for each in trace.spans if each.tool_name == "refund"):
        yield Finding("refunded", span_id=call.span_id, reason=f"with {len(scores)} scores")


def test_a_users_detector_runs_beside_ours():
    first, second = oae.findings(TRACE, [reporting()], detectors=[refunds])

    assert (first.detector, first.node, first.reason) == ("refunds", "tools", "with 1 scores")
    assert second.cause == "handled_error"
    assert (refunds.version, refunds.__doc__) == ("2", "Finds refunds.")


def raises_midway(trace, scores):
    yield Finding("early")
    raise KeyError("amount")


@pytest.mark.parametrize(
    ("broken", "problem"),
    [
        (raises_midway, "KeyError: 'amount'"),
        (lambda trace, scores: ["loop"], "yields oae.Finding, not 'loop'"),
        (lambda trace, scores: False, "not iterable"),
        (lambda trace, scores: [Finding("x", severity="bad")], 'severity is "fault" or "info"'),
        (lambda trace, scores: [Finding("x", span_id=CALL)], "span_id is text"),
        (lambda trace, scores: [Finding("none")], "a cause is a name"),
    ],
)
def test_a_detector_that_fails_loses_nothing_and_does_not_pass_for_healthy(broken, problem):
    found = {each.cause: each for each in oae.findings(TRACE, detectors=[broken, refunds])}

    assert [*found][-3:] == ["refunded", "detector_failed", "handled_error"]
    assert ("early" in found) == (broken is raises_midway)
    assert problem in found["detector_failed"].reason
    assert oae.diagnose(TRACE, detectors=[broken]) is not None


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"detectors": refunds}, "takes a list"),
        ({"detectors": [refunds, refunds]}, "two detectors are named 'refunds'"),
        ({"detectors": ["refunds"]}, "a detector is a function"),
        ({"detectors": [lambda trace: None]}, r"two arguments: \(trace, scores\)"),
        ({"detectors": [asyncio.sleep]}, "the detector sleep is async"),
        ({"scores": [0.5]}, "a list of Score"),
    ],
)
def test_bad_arguments_are_explained(options, problem):
    with pytest.raises(InputError, match=problem):
        oae.findings(TRACE, **options)


def test_a_simulation_is_examined_turn_by_turn():
    def turn(number):
        call, model = tool("fetch", {"id": 1}), span(f"model {number}", span_type="generation")
        return span("turn", call, model, attributes={keys.TURN: number})

    calls = [
        {"turn": n, "value": value, "kind": "answer_relevance"}
        for n, value in enumerate((1, 0, 1), 1)
    ]
    score = Score(value=0.67, feedback="helpful", details={"calls": calls})

    (found,) = oae.findings(build_trace(*map(turn, (1, 2, 3))), [score])

    assert (found.cause, found.span_name) == ("off_topic_answer", "model 2")
    assert found.reason.startswith("in turn 2, ")


def test_no_trace_or_details_make_a_built_in_detector_fail():
    rng = random.Random(0)
    names = "claims chunks findings calls actual mode turn cause quote span_id support partner"
    names = [*names.split(), "relevance", "unused_searches", "claim", "severity"]

    def anything(depth):
        if depth and rng.random() < 0.7:
            row = {rng.choice(names): anything(depth - 1) for _ in range(4)}
            return rng.choice([row, [row], [row, *row.values()]])
        return rng.choice([None, True, 0, 1, 0.2, "", "loop", "s1", ["x"], float("nan")])

    def any_span(number):
        fields = {
            "name": ["a", "b"],
            "parent_span_id": [None, "gone", *(f"s{n}" for n in range(8))],  # also in circles
            "span_type": ["tool", "generation", "retrieval", "other"],
            "tool_name": [None, "search"],
            "tool_args": [None, {}, {"query": "q"}],
            "output": [None, "", "Error: x", "[]", '[{"role": 3}]'],
            "retrieved_context": [None, [], ["x"]],
            "status_code": [0, 2],
            "status_message": [None, "x", "CancelledError", "Recursion limit of 3"],
            "attributes": [{}, {keys.TURN: 1}, {keys.FINISH_REASONS: ["length"]}],
            **{flag: [False, True] for flag in ("is_entry", "is_node")},
            **{time: range(4) for time in ("start_ns", "end_ns")},
        }
        chosen = {name: rng.choice(values) for name, values in fields.items()}
        return replace(CALL, span_id=f"s{number}", **chosen)

    for _ in range(1500):
        trace = Trace(map(any_span, range(8)))
        scores = [
            Score(
                value=0, feedback=name, details={rng.choice(names): anything(3) for _ in range(6)}
            )
            for name in ("groundedness", "answer_relevance")
        ]
        assert [f.reason for f in oae.findings(trace, scores) if f.cause == "detector_failed"] == []
