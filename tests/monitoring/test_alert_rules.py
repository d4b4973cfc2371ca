"""What a rule means, and when a window's values break it."""

from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from otel_agent_eval.model import InputError
from otel_agent_eval.monitoring.alerts.measurements import measurement_of
from otel_agent_eval.monitoring.alerts.rules import COUNTS_OF_FAULTS, FROM_0_TO_1, parse
from otel_agent_eval.scoring.loader import BUILT_IN

pytestmark = pytest.mark.quick


@pytest.mark.parametrize(
    ("typed", "stored", "measure", "feedback"),
    [
        (" groundedness < .80 ", "groundedness<0.8 over 1h", "mean", "groundedness"),
        ("error_rate>5% over 90m", "error_rate>0.05 over 90m", "error_rate", None),
        ("recall@5<0.5 over 24h", "recall@5<0.5 over 1d", "mean", "recall@5"),
        ("v1.2 tone<3", "v1.2 tone<3 over 1h", "mean", "v1.2 tone"),
        ("tone.skip_rate>0.5", "tone.skip_rate>0.5 over 1h", "skip_rate", "tone"),
        ("loop>2%", "loop>0.02 over 1h", "cause", None),
        ("groundedness.mean<3", "groundedness.mean<3 over 1h", "mean", "groundedness"),
        ("tokens.mean<2", "tokens.mean<2 over 1h", "mean", "tokens"),
        ("latency_p95_ms>1e4", "latency_p95_ms>10000 over 1h", "latency_ms", None),
    ],
)
def test_a_rule_has_one_stored_form(typed, stored, measure, feedback):
    rule = parse(typed)

    assert (str(rule), rule.measure, rule.feedback) == (stored, measure, feedback)
    assert parse(stored) == rule


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        *((text, "NAME<NUMBER") for text in ("groundedness", "a>=0.8", "<1", "a<nan", "a<0,8")),
        ("latency_ms>2s", "NAME<NUMBER"),
        ("error_rate<0.05", "would fire when all is well"),
        ("thumbs>0.7", "would fire when all is well"),
        ("error_rate>5", "between 0 and 1"),
        ("groundedness>0.8", "Write the trouble: 'groundedness<0.8'"),
        ("groundedness<80", "Write 'groundedness<80%'"),
        ("recall@5>80", "Write 'recall@5<80%'"),
        ("extra_steps<1", "Write the trouble: 'extra_steps>1'"),
        ("false_success<2%", "Write the trouble: 'false_success>0.02'"),
        ("false_success>2", "Write 'false_success>2%'"),
        ("latency_ms>5%", "without %"),
        ("thumbs<0", "between 0 and 1"),
        ("cost_usd>-1", "0 or more"),
        *((f"a<1 over {window}", "such as 30m") for window in ("0m", "1 month", "9999d")),
    ],
)
def test_a_bad_rule_is_refused_with_the_reason(typed, said):
    with pytest.raises(InputError, match=said):
        parse(typed)


def test_the_range_of_each_built_in_feedback_is_known():
    assert {*FROM_0_TO_1, *COUNTS_OF_FAULTS} == set(BUILT_IN) - {"criteria", "per_turn"}


@pytest.mark.parametrize(
    ("rule", "values", "state"),
    [
        ("a<0.8", [0] * 9, "unchanged"),
        ("a<0.8", [0] * 10, "breach"),
        ("a<0.8", [0] * 6 + [1] * 14, "unchanged"),  # 0.7, but the interval holds 0.8
        ("a<0.8", [0] * 60 + [1] * 140, "breach"),
        ("a<0.8", [0.8] * 30, "recovery"),
        ("error_rate>0", [1] * 2 + [0] * 8, "unchanged"),
        ("error_rate>0", [1] * 3 + [0] * 997, "breach"),
        ("cost_usd>0.01", [0] * 10, "recovery"),
        ("latency_p90_ms>500", [900] * 30 + [100] * 70, "breach"),
        ("latency_p90_ms>500", [9e9] * 10 + [100] * 90, "within"),
        ("a<0.8", [0] * 10 + [1] * 90, "recovery"),
    ],
)
def test_it_takes_the_whole_interval_to_fire_and_to_resolve_at_once(rule, values, state):
    reading = measurement_of(parse(rule), values)

    assert reading.is_breach == (state == "breach")
    assert reading.is_recovery(timedelta(0)) == (state == "recovery")
    assert reading.is_recovery(timedelta(hours=1)) == (state in ("recovery", "within"))


@given(
    st.sampled_from(["a>0", "a>0.01", "latency_ms>0.5", "latency_p99_ms>0.5"]),
    st.lists(st.floats(0, 1e9), min_size=1, max_size=2),
    st.integers(0, 40),
)
def test_two_bad_records_never_fire(rule, bad, n_good):
    assert not measurement_of(parse(rule), bad + [0] * n_good).is_breach
