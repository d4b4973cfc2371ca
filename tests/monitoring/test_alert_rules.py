"""What a rule means, and when a window's values break it."""

from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from otel_agent_eval.model import InputError
from otel_agent_eval.monitoring.alerts.measurements import measurement_of
from otel_agent_eval.monitoring.alerts.rules import parse

pytestmark = pytest.mark.quick


@pytest.mark.parametrize(
    ("typed", "stored", "measure", "feedback"),
    [
        (" groundedness < .80 ", "groundedness<0.8 over 1h", "mean", "groundedness"),
        ("error_rate>5% over 90m", "error_rate>0.05 over 90m", "error_rate", None),
        ("recall@5<0.5 over 24h", "recall@5<0.5 over 1d", "mean", "recall@5"),
        ("v1.2 tone<3", "v1.2 tone<3 over 1h", "mean", "v1.2 tone"),
        ("tone.skip_rate>0.5", "tone.skip_rate>0.5 over 1h", "skip_rate", "tone"),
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
        ("thumbs<0", "between 0 and 1"),
        ("cost_usd>-1", "0 or more"),
        *((f"a<1 over {window}", "such as 30m") for window in ("0m", "1 month", "9999d")),
    ],
)
def test_a_bad_rule_is_refused_with_the_reason(typed, said):
    with pytest.raises(InputError, match=said):
        parse(typed)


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
