import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from otel_agent_eval.feedback.trajectories.pairing import in_any_order

pytestmark = pytest.mark.quick


@pytest.mark.parametrize("longest", [4, 12, 60])
def test_a_pairing_is_as_large_and_as_cheap_as_scipys(longest):
    chance = np.random.default_rng(longest)
    for _ in range(300):
        shape = chance.integers(1, longest, 2)
        fits, cost = chance.random(shape) < chance.random(), chance.integers(0, 5, shape)
        rows, columns = linear_sum_assignment(np.where(fits, cost - 10**6, 0))
        best = [(i, j) for i, j in zip(rows, columns, strict=True) if fits[i, j]]

        pairs = in_any_order(fits, cost)

        assert all(fits[pair] for pair in pairs.items())
        assert len(set(pairs.values())) == len(best)
        assert sum(cost[pair] for pair in pairs.items()) == sum(cost[pair] for pair in best)


@pytest.mark.parametrize("shape", [(3, 3000), (3000, 3), (200, 200)])
def test_alike_steps_are_paired_early_with_early(shape):
    assert in_any_order(np.ones(shape, bool)) == {n: n for n in range(min(shape))}
