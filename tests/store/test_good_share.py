"""The leaderboard's estimate of the share that people would rate good."""

import hashlib
import random
from datetime import UTC, datetime

import numpy
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from otel_agent_eval.model import Score
from otel_agent_eval.scoring.annotations import annotate
from otel_agent_eval.scoring.reviews import add_review
from otel_agent_eval.store import storage_of
from tests.support import simulated_reviews as simulated
from tests.support.stored_spans import EPOCH_NS, record, trace_id

ESTIMATE = ("good_share", "good_ci_low", "good_ci_high")


def until(number):
    """Record `number` begins at that many milliseconds."""
    return datetime.fromtimestamp(EPOCH_NS / 1e9 + number / 1000, UTC)


def in_order(numbers):
    return sorted(numbers, key=lambda n: hashlib.md5(trace_id(n).encode()).hexdigest())


def is_good(number):
    return random.Random(number).random() < 0.6


def judged(number):
    return 0.6 * is_good(number) + 0.4 * random.Random(-number).random()


def add(store, numbers, value=judged, *, version="v1", **fields):
    store.add_spans(s for n in numbers for s in record(n, start=n, version=version))
    named = {"feedback": "f", **fields}
    store.add_scores(Score(trace_id=trace_id(n), value=value(n), **named) for n in numbers)


def answer(store, numbers, rating=is_good, *, last=200, **fields):
    """What the queue would store, in one write."""
    rows = [
        {"trace_id": trace_id(n), "rating": None if rating(n) is None else float(rating(n))}
        | fields
        for n in numbers
    ]
    storage_of(store).append("annotations", [row | {"app": "ferry"} for row in rows])
    storage_of(store).append("reviews", [row | {"sampled_until": until(last)} for row in rows])


def standing(store, feedback="f"):
    [row] = store.sql("FROM leaderboard WHERE feedback = ? AND version = 'v1'", [feedback])
    return row


def estimate(store, feedback="f"):
    row = standing(store, feedback)
    return tuple(row[name] for name in ESTIMATE)


def agresti_coull(share, n):
    z = stats.norm.ppf(0.975)
    middle = (share * n + z**2 / 2) / (n + z**2)
    margin = z * (middle * (1 - middle) / (n + z**2)) ** 0.5
    return pytest.approx((share, max(0, middle - margin), min(1, middle + margin)), abs=1e-6)


@pytest.fixture
def order(store):
    add(store, range(1, 201))
    return in_order(range(1, 201))


def test_it_is_the_regression_estimate_that_the_docs_describe(store, order):
    answer(store, order[:40])

    x, y = (numpy.array([f(n) for n in order[:40]], float) for f in (judged, is_good))
    fit = stats.linregress(x, y)
    residuals = ((y - fit.intercept - fit.slope * x) ** 2).sum()
    explained = 1 - (residuals + 1) / 38 / y.var(ddof=1)
    everywhere = numpy.clip([judged(n) for n in order], x.min(), x.max()).mean()
    share = y.mean() + fit.slope * explained / fit.rvalue**2 * (everywhere - x.mean())
    assert explained > 0.5
    assert estimate(store) == agresti_coull(share, 40 / (1 - explained * (1 - 40 / 200)))


def test_hand_picked_ratings_and_answers_out_of_turn_are_not_used(store, order):
    for number in order[:12]:
        annotate(store, trace_id=trace_id(number), rating=0, author="picker")
    assert (standing(store)["n_rated"], estimate(store)) == (0, (None, None, None))

    answer(store, order[:20])
    before = estimate(store)
    answer(store, order[21:60], lambda n: 0)
    annotate(store, trace_id=trace_id(order[20]), rating=0)

    assert None not in before
    assert (standing(store)["n_rated"], estimate(store)) == (20, pytest.approx(before))


def test_there_is_no_estimate_before_the_tenth_rating(store, order):
    answer(store, order[:9])
    assert (standing(store)["n_rated"], estimate(store)) == (9, (None, None, None))

    answer(store, order[9:10])
    assert None not in estimate(store)


@pytest.mark.parametrize("rating", [0, 1])
def test_equal_ratings_leave_an_interval(store, order, rating):
    answer(store, order[:30], lambda n: rating)

    assert estimate(store) == agresti_coull(rating, 30)


def test_a_judge_that_says_nothing_leaves_the_plain_share(store, order):
    add(store, order, lambda n: 0.7)
    answer(store, order[:30])

    assert estimate(store) == agresti_coull(numpy.mean([is_good(n) for n in order[:30]]), 30)


def test_a_scores_unit_and_direction_make_no_difference(store, order):
    add(store, order, lambda n: 1e6 - 5000 * judged(n), feedback="ms", higher_is_better=False)
    answer(store, order[:30])

    assert estimate(store, "ms") == pytest.approx(estimate(store))


def test_an_outlier_that_nobody_rated_hardly_moves_it(store, order):
    answer(store, order[:30])
    before = estimate(store)

    add(store, order[-1:], lambda n: 1e9)

    assert estimate(store) == pytest.approx(before, abs=0.01)


def test_it_is_of_the_same_records_as_the_mean(store, order):
    add(store, order[:5], lambda n: None, status="skipped")
    add(store, order[5:8], lambda n: None, status="error")
    add(store, range(201, 221), version="v2")
    answer(store, [*order[4:6], *order[8:30]], last=220)

    row = standing(store)
    assert (row["n_rated"], row["n_population"], row["n_ok"]) == (22, 192, 192)
    assert store.sql("FROM leaderboard WHERE version = 'v2'")[0]["good_share"] is None


def test_newer_records_are_left_out_until_the_sample_catches_up_with_them(store, order):
    answer(store, order[:40])
    before = estimate(store)
    add(store, range(201, 401), lambda n: 0.0)
    assert (standing(store)["n_population"], estimate(store)) == (200, pytest.approx(before))

    grown = in_order(range(1, 401))
    newer = [n for n in grown[: grown.index(order[39])] if n > 200]
    answer(store, newer[:1], lambda n: 0, last=400)
    assert (standing(store)["n_population"], estimate(store)) == (200, pytest.approx(before))

    answer(store, newer, lambda n: 0, last=400)
    row = standing(store)
    assert (row["n_population"], row["sampled_until"]) == (400, until(400))
    assert row["n_rated"] == 40 + len(newer)
    assert row["good_ci_low"] < sum(map(is_good, order)) / 400 < row["good_ci_high"] < before[1]


def test_an_old_record_that_arrives_late_takes_its_place_in_the_order(store):
    order = in_order(range(1, 201))
    add(store, order[:15] + order[16:])
    answer(store, order[:15] + order[16:40])
    assert standing(store)["n_rated"] == 39

    add(store, order[15:16])

    assert standing(store)["n_rated"] == 15


def test_a_record_with_two_reviewers_counts_once_with_their_mean(store, order):
    add(store, order, lambda n: 0.7)
    answer(store, order[:20], lambda n: 1, author="first")
    answer(store, order[:10], lambda n: 0, author="second")
    answer(store, order[10:20], lambda n: None, author="second")

    assert estimate(store) == agresti_coull(0.75, 20)


def test_the_interval_allows_for_any_rating_of_a_skipped_record(store, order):
    ends = []
    for fill in (0, 1, None):
        answer(store, order[:40])
        answer(store, order[5:11], lambda n, fill=fill: fill)
        ends.append(estimate(store))
    bad, good, (share, low, high) = ends

    assert (low, high) == pytest.approx((bad[1], good[2]))
    assert bad[0] < share < good[0]
    assert (standing(store)["n_rated"], standing(store)["n_unrated"]) == (34, 6)


def test_a_rating_withdrawn_or_changed_outside_the_queue_counts_as_a_skip(store, order):
    answer(store, order[:20], lambda n: 1)
    first, second, third = map(trace_id, order[:3])

    annotate(store, trace_id=first)
    annotate(store, trace_id=second, rating=0)
    annotate(store, trace_id=third, rating=1, note="Only a note.")
    assert (standing(store)["n_rated"], standing(store)["n_unrated"]) == (18, 2)

    add_review(store, trace_id=second, rating=0, sampled_until=until(200))
    assert (standing(store)["n_rated"], standing(store)["n_unrated"]) == (19, 1)


def test_a_review_keeps_the_authors_note_and_a_skip_keeps_a_rating_made_elsewhere(store, order):
    def review(**fields):
        add_review(store, trace_id=trace_id(1), sampled_until=until(200), **fields)
        both = "SELECT a.rating, a.note, r.rating FROM annotations AS a, reviews AS r"
        return store.query(both).rows

    annotate(store, trace_id=trace_id(1), rating=0, note="Earlier.")

    assert review(rating=None) == [(0, "Earlier.", None)]
    assert review(rating=1, note=" ") == [(1, "Earlier.", 1)]
    assert review(rating=None, note="Unsure.") == [(None, "Unsure.", None)]


def test_ratings_of_a_feedback_replace_those_of_the_whole_and_never_mix_with_them(store, order):
    add(store, order, feedback="other")
    answer(store, order[:30], lambda n: 1)
    answer(store, order[:9], lambda n: 0, feedback="f")
    assert (standing(store)["rated_feedback"], estimate(store)) == (None, agresti_coull(1, 30))

    answer(store, order[9:10], lambda n: 0, feedback="f")

    assert (standing(store)["rated_feedback"], estimate(store)) == ("f", agresti_coull(0, 10))
    assert estimate(store, "other") == agresti_coull(1, 30)


def test_records_with_no_version_have_an_estimate(store):
    add(store, range(1, 21), version=None)
    answer(store, range(1, 21), lambda n: 1)

    assert store.query("SELECT version, good_share FROM leaderboard").rows == [(None, 1)]


def test_prune_removes_a_records_reviews_and_the_rest_still_count(store, order):
    answer(store, order[:40])

    assert store.prune(before=until(101)) == 100

    kept = [n for n in order[:40] if n > 100]
    stored = store.query("SELECT trace_id FROM _reviews_written").rows
    assert sorted(stored) == [(trace_id(n),) for n in sorted(kept)]
    assert (standing(store)["n_rated"], standing(store)["n_population"]) == (len(kept), 100)


values = st.sampled_from([0.0, 1.0, 1e-300, 1e100]) | st.floats(-1e9, 1e9)
ratings = st.sampled_from([0, 1, 1, 0.5, simulated.SKIP])


@settings(max_examples=25)
@given(st.lists(st.tuples(values, ratings), min_size=60, max_size=60), st.integers(12, 20))
def test_the_estimate_lies_in_its_interval_between_0_and_1(drawn, n):
    rows = simulated.leaderboard(*numpy.array(drawn).T.reshape(2, 3, 20), n)

    for share, low, high in zip(*(rows[name].tolist() for name in ESTIMATE), strict=True):
        assert (share, low, high) == (None, None, None) or 0 <= low <= share <= high <= 1
        assert share is None or high - low > 0.05


@pytest.mark.parametrize(("judge", "least"), [("passes 30% of the bad", 1.4), ("useless", 0.99)])
def test_the_interval_holds_the_truth_and_the_judge_never_costs_ratings(judge, least):
    draw = numpy.random.default_rng(0)
    good = draw.random((500, 200)) < 0.7

    rows = simulated.leaderboard(simulated.JUDGES[judge](draw, good), good, 50)

    assert 0.925 < simulated.coverage(rows, 0.7) < 0.99
    assert abs(rows["mean"].mean() - 0.7) > 0.05 > 5 * abs(rows["good_share"].mean() - 0.7)
    assert simulated.worth(rows, good, 50) > least
