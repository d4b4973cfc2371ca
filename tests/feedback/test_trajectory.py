import datetime
import json
import random
from types import SimpleNamespace

import pytest

from otel_agent_eval import feedback
from otel_agent_eval.feedback import extra_steps, trajectory_match, unmatched_steps
from otel_agent_eval.feedback.definition import as_feedbacks
from otel_agent_eval.model import InputError
from tests.support.built_traces import build_trace, node, span, tool

pytestmark = pytest.mark.quick


MODES = ("strict", "in_order", "unordered", "subset", "superset")


def run_of(names):
    return build_trace(*(node(name, step=step) for step, name in enumerate(names)))


def value(trace, expected, **options):
    return trajectory_match(**options)(trace, expected=expected).value


def call(name, **args):
    return {"name": name, "args": args}


@pytest.mark.parametrize(
    ("actual", "expected", "values"),
    [
        ("abc", "abc", (1, 1, 1, 1, 1)),
        ("abxc", "abc", (3 / 4, 1, 3 / 4, 3 / 4, 1)),
        ("ac", "abc", (2 / 3, 2 / 3, 2 / 3, 1, 2 / 3)),
        ("bca", "abc", (2 / 3, 2 / 3, 1, 1, 1)),
        ("a", "aa", (1 / 2, 1 / 2, 1 / 2, 1, 1 / 2)),
        ("aa", "a", (1 / 2, 1, 1 / 2, 1 / 2, 1)),
        ("", "ab", (0, 0, 0, 1, 0)),
        ("ab", "", (0, 1, 0, 0, 1)),
        ("", "", (1, 1, 1, 1, 1)),
    ],
)
def test_each_mode(actual, expected, values):
    assert tuple(value(run_of(actual), list(expected), mode=mode) for mode in MODES) == values


def test_steps_and_only_choose_what_counts():
    trace = build_trace(node("act", tool("think"), tool("book")), node("reply"))
    assert value(trace, ["act", "think", "book", "reply"]) == 1
    assert value(trace, ["act", "reply"], steps="nodes") == 1
    assert value(trace, ["think", "book"], steps="tools") == 1
    assert value(trace, ["search", "book"], only=["book"]) == 1


@pytest.mark.parametrize("mode", MODES)
def test_a_bare_name_does_not_take_the_call_that_a_later_step_needs(mode):
    trace = build_trace(*(node("n", tool("find", {"q": q}), step=1) for q in "ab"))
    assert value(trace, ["find", call("find", q="a")], mode=mode, steps="tools") == 1


@pytest.mark.parametrize(
    ("args", "wanted", "matches"),
    [
        ("exact", {"city": "Oslo", "nights": 1.0}, True),
        ("exact", {"city": "Oslo", "nights": True}, False),
        ("exact", {"city": "Oslo"}, False),
        ("ignore", {"city": "Rome"}, True),
        ("superset", {"city": "Oslo"}, True),
        ("superset", {"city": "Oslo", "nights": 1, "pets": 0}, False),
        ("subset", {"city": "Oslo", "nights": 1, "pets": 0}, True),
        ("subset", {"city": "Oslo"}, False),
        ({"book": "ignore"}, {}, True),
        ({"other": "ignore"}, {}, False),
        ({"book": ["city"]}, {"city": "Oslo", "nights": 9}, True),
        ({"book": lambda got, want: got["city"].lower() == want["city"]}, {"city": "oslo"}, True),
    ],
)
def test_argument_rules(args, wanted, matches):
    trace = build_trace(tool("book", {"city": "Oslo", "nights": 1}))
    assert value(trace, [call("book", **wanted)], args=args) == matches


def test_expected_arguments_are_compared_as_json():
    trace = build_trace(tool("book", {"day": "2025-03-01", "seats": [1, 2]}))
    assert value(trace, [call("book", day=datetime.date(2025, 3, 1), seats=(1, 2))]) == 1


def test_arguments_that_were_not_captured_are_not_called_wrong():
    trace = build_trace(span("book", tool_name="book"))
    assert trajectory_match()(trace, expected=[call("book", city="Oslo")]).status == "skipped"
    assert value(trace, ["book"]) == 1


def test_details_mark_every_step_and_the_reason_is_one_line():
    trace = build_trace(
        tool("b"), tool("c"), tool("a"), tool("pay", {"card": {"id": 2}}), tool("x"), tool("x")
    )
    score = trajectory_match()(trace, expected=["a", "b", "c", call("pay", card={"id": 1}), "end"])
    marks = {side: [s["mark"] for s in score.details[side]] for side in ("expected", "actual")}
    assert marks["expected"] == ["reordered", "matched", "matched", "differs", "missing"]
    assert marks["actual"] == ["matched", "matched", "reordered", "differs", "extra", "extra"]
    assert score.details["span_ids"] == [step.span_id for step in trace.steps]
    assert score.reason == (
        "missing: end; extra: x (2 times); out of order: a; pay: card.id was 2, expected 1"
    )


def test_parallel_branches_match_in_any_interleaving_but_keep_their_own_order():
    trace = build_trace(
        node("left", node("a", step=1), node("b", step=2), step=1),
        node("right", node("c", step=1), step=1),
        node("join", step=2),
    )
    assert value(trace, ["right", "left", "a", "c", "b", "join"]) == 1
    assert value(trace, ["left", "b", "a", "right", "c", "join"]) == 5 / 6
    assert value(trace, ["left", "a", "b", "join", "right", "c"]) == 5 / 6


def test_two_runs_of_a_subgraph_are_not_parallel_for_sharing_a_step_number():
    trace = build_trace(span("graph", node("a", step=1)), span("graph", node("b", step=1)))
    assert value(trace, ["b", "a"]) == 1 / 2


def test_tool_calls_are_parallel_when_they_overlap_or_one_turn_asked_for_them():
    def turn(*names):
        parts = [{"type": "tool_call", "id": f"id_{name}", "name": name} for name in names]
        return span("model", span_type="generation", output=json.dumps([{"parts": parts}]))

    a, b = tool("a", tool_call_id="id_a"), tool("b", tool_call_id="id_b")
    assert value(build_trace(turn("a", "b"), a, b), ["b", "a"]) == 1
    assert value(build_trace(turn("a"), a, turn("b"), b), ["b", "a"]) == 1 / 2
    assert value(build_trace(tool("a", end_ns=2 * 10**18), b), ["b", "a"]) == 1


def test_a_step_that_paused_and_resumed_counts_once():
    assert value(build_trace(node("ask", paused=True), node("ask"), node("z")), ["ask", "z"]) == 1
    assert value(build_trace(node("ask", paused=True)), ["ask"]) == 1


def test_counts_of_extra_and_unmatched_steps():
    def counts(actual):
        return [
            f()(run_of(actual), expected=list("abc")).value for f in (extra_steps, unmatched_steps)
        ]

    assert counts("abc") == [0, 0]
    assert counts("abbxc") == [2, 0]
    assert counts("xyz") == [3, 3]
    assert counts("cab") == [0, 1]
    assert counts("") == [None, 3]
    assert not extra_steps().higher_is_better
    assert not unmatched_steps().higher_is_better


def test_a_case_gives_its_trajectory_and_never_its_answer():
    def score(**fields):
        return trajectory_match()(run_of("ab"), case=SimpleNamespace(**fields))

    assert score(expected="text", expected_trajectory=["a", "b"]).value == 1
    assert score(expected=["a", "b"], expected_trajectory=None).value == 1
    assert score(expected="text", expected_trajectory=None).status == "skipped"


@pytest.mark.parametrize("expected", ["ab", [{"nme": "a"}], [{"name": "a", "arguments": {}}], [3]])
def test_a_malformed_expectation_is_an_error(expected):
    assert trajectory_match()(run_of("ab"), expected=expected).status == "error"


@pytest.mark.parametrize(
    "options",
    [{"mode": "ordered"}, {"steps": "tool"}, {"args": "same"}, {"args": {"a": 1}}, {"only": []}],
)
def test_a_mistyped_option_fails_where_it_is_written(options):
    with pytest.raises(InputError, match=next(iter(options))):
        trajectory_match(**options)


def test_a_factory_that_was_not_called_is_named():
    with pytest.raises(InputError, match=r"feedback\.trajectory_match\(\)"):
        as_feedbacks([feedback.trajectory_match])


def test_values_lie_in_the_unit_range_are_1_on_themselves_and_ignore_parallel_order():
    rng = random.Random(0)
    for _ in range(150):
        groups = [rng.choices("abc", k=rng.randint(1, 3)) for _ in range(rng.randint(0, 4))]
        trace, shuffled = (
            build_trace(
                *(
                    node(name, step=step)
                    for step, group in enumerate(groups)
                    for name in rng.sample(group, len(group))
                )
            )
            for _ in range(2)
        )
        expected = rng.choices("abcd", k=rng.randint(0, 7))
        for mode in MODES:
            assert value(trace, shuffled.trajectory, mode=mode) == 1
            assert (
                0 <= value(trace, expected, mode=mode) == value(shuffled, expected, mode=mode) <= 1
            )


def test_a_wide_fan_out_with_a_later_fault_is_decided():
    fan = [node("tools", tool("find", {"q": q}), step=1) for q in range(40)]
    trace = build_trace(*fan, node("x", step=2), node("y", step=3))
    expected = ["tools"] * 40 + [call("find", q=q) for q in reversed(range(40))] + ["y", "x"]
    assert value(trace, expected) == 81 / 82
