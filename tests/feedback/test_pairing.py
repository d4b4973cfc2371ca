import itertools
import random

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from otel_agent_eval.feedback.trajectories import subsequence
from otel_agent_eval.feedback.trajectories.pairing import closest, in_any_order, members
from otel_agent_eval.feedback.trajectories.steps import ArgumentRules, Step
from otel_agent_eval.feedback.trajectories.subsequence import in_order

pytestmark = pytest.mark.quick


def masks(fits):
    return [sum(1 << j for j, each in enumerate(row) if each) for row in fits]


def staged(sizes):
    """The order of steps that ran in stages of these sizes."""
    starts = itertools.accumulate(sizes, initial=0)
    return [
        (1 << start) - 1 for start, size in zip(starts, sizes, strict=False) for _ in range(size)
    ]


def by_name(expected, actual):
    return ArgumentRules("exact").fits([*map(Step, expected)], [*map(Step, actual)])


def is_valid(pairs, fits, before):
    closed = 0
    for row, column in sorted(pairs.items()):
        if not fits[row] >> column & 1 or closed >> column & 1:
            return False
        closed |= 1 << column | before[column]
    return True


@pytest.mark.parametrize("longest", [4, 12, 60])
def test_a_pairing_is_as_large_as_scipys(longest):
    chance = np.random.default_rng(longest)
    for _ in range(200):
        fits = chance.random(chance.integers(1, longest, 2)) < chance.random() ** 3

        pairs = in_any_order(masks(fits))

        assert all(fits[pair] for pair in pairs.items())
        assert (
            len(set(pairs.values())) == len(pairs) == fits[linear_sum_assignment(-1 * fits)].sum()
        )


def test_the_closest_pairing_is_as_cheap_as_scipys():
    chance = np.random.default_rng(0)
    for _ in range(200):
        cost = chance.integers(0, 5, chance.integers(1, 16, 2))

        pairs = closest(*([*range(n)] for n in cost.shape), cost.item)

        assert len(set(pairs.values())) == min(cost.shape)
        assert sum(cost[pair] for pair in pairs.items()) == cost[linear_sum_assignment(cost)].sum()


@pytest.mark.parametrize(("rows", "columns"), [(3, 3000), (3000, 3), (200, 200)])
def test_alike_steps_are_paired_early_with_early(rows, columns):
    assert in_any_order([(1 << columns) - 1] * rows) == {n: n for n in range(min(rows, columns))}


def test_the_ordered_search_finds_what_trying_every_pairing_finds():
    def largest(fits, before, closed=0):
        if not fits:
            return 0
        taking = (closed | 1 << j | before[j] for j in members(fits[0] & ~closed))
        return max(
            [largest(fits[1:], before, closed), *(1 + largest(fits[1:], before, c) for c in taking)]
        )

    rng = np.random.default_rng(0)
    for _ in range(3000):
        before, density = [0] * rng.integers(1, 8), rng.random() ** 2
        steps = range(len(before)) if rng.random() < 0.8 else rng.permutation(len(before)).tolist()
        for first, second in itertools.combinations(steps, 2):
            if rng.random() < density:
                before[second] |= 1 << first | before[first]
        kinds = rng.random((3, 3)) < 0.5
        fits = masks(
            kinds[rng.integers(0, 3, rng.integers(1, 8))][:, rng.integers(0, 3, len(before))]
        )

        pairs = in_order(fits, before)

        assert is_valid(pairs, fits, before)
        assert len(pairs) == largest(fits, before)
        if isinstance(steps, range):
            tabled = subsequence._Search(fits, before).by_table()
            assert (is_valid(tabled, fits, before), len(tabled)) == (True, len(pairs))


@pytest.mark.parametrize(
    "rule", ["exact", "subset", "superset", "ignore", ["a"], lambda x, y: x == y]
)
def test_a_step_fits_the_calls_from_which_it_has_no_difference(rule):
    chance, rules = random.Random(0), ArgumentRules({"f": rule})
    values = [1, 1.0, 2, "1", None, [1], [[1]], {"k": 1}, {"k": 1, "j": 2}, {}, []]
    values += [] if callable(rule) else [True, [True]]

    def step():
        names = chance.sample("ab", chance.randrange(3))
        return Step(chance.choice("ffg"), {name: chance.choice(values) for name in names})

    expected, actual = [Step("f"), *(step() for _ in range(80))], [step() for _ in range(80)]

    pairs = ([e.name == a.name and not rules.differences(e, a) for a in actual] for e in expected)
    assert rules.fits(expected, actual) == masks(pairs)


@pytest.fixture
def no_long_search(monkeypatch):
    """A search costs the square of its size, so that size must not grow with the run."""
    largest = subsequence._Search.largest

    def checked(search):
        assert len(search.stage_ends) < 200
        return largest(search)

    monkeypatch.setattr(subsequence._Search, "largest", checked)


@pytest.mark.usefixtures("no_long_search")
def test_a_long_run_in_reverse_needs_no_search():
    actual = [f"n{n % 5}" for n in range(3000)]
    fits, before = by_name(actual[::-1], actual), staged([1] * 3000)

    assert len(in_any_order(fits)) == 3000
    assert is_valid(pairs := in_order(fits, before), fits, before)
    assert 999 <= len(pairs) < 1500


@pytest.mark.usefixtures("no_long_search")
@pytest.mark.parametrize("swaps", [0, 1, 7])
def test_a_long_run_with_parallel_calls_is_searched_in_pieces(swaps):
    actual = [name for n in range(500) for name in ("agent", "tools", f"a{n}", f"b{n}")]
    expected = [name for n in range(500) for name in ("agent", "tools", f"b{n}", f"a{n}")]
    for at in range(100, 100 + 200 * swaps, 200):
        expected[at : at + 2] = "tools", "agent"
    fits, before = by_name(expected, actual), staged([1, 1, 2] * 500)

    assert is_valid(pairs := in_order(fits, before), fits, before)
    assert len(pairs) == 2000 - swaps


def test_a_long_run_gets_the_pairs_that_lie_across_its_pieces():
    # In start order the `s` steps give more pairs, but only because each `b` began after its `a`.
    serial = [f"s{n}" for n in range(200)]
    actual = [*serial, *(f"{name}{n}" for n in range(150) for name in "ab")]
    expected = [*(f"{name}{n}" for n in range(150) for name in "ba"), *serial]
    fits, before = by_name(expected, actual), staged([1] * 200 + [2] * 150)

    assert is_valid(pairs := in_order(fits, before), fits, before)
    assert len(pairs) == 300
