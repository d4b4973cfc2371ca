"""Finds the clearest shift of one metric in a period, and its chance among all that were tried.

There are four kinds of test. Each has a part of the allowed error, and divides it among its tests
by weights that chance shifts cannot sway, as in the weighted Bonferroni method.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr

from otel_agent_eval.monitoring.changes.tables import RELEASES, Period, Table, exchange, sides
from otel_agent_eval.store.queries.traffic import Floats

_OF_ALL, _OF_EPISODES, _OF_LEVELS, _OF_SHARES = 0.15, 0.05, 0.7, 0.1
_FOR_WORSE = 0.8


class Shift(NamedTuple):
    log_p: float  # corrected
    z: float
    cut: int
    period: Period  # the two sides of the cut


def clearest(table: Table, period: Period) -> Shift | None:
    if period.end - period.start < 2:
        return None
    return min([*_steps(table, period), *_episodes(table, period), *_exchanges(table, period)])


def _steps(table: Table, period: Period) -> Iterator[Shift]:
    """A step in all the records, or in those of one level."""
    before, after = sides(table.sums, period)
    z = table.z(before, after)
    whole = (before + after)[..., 0]
    # A level in which the figure stepped also stands out over the whole period. That is
    # independent of the step if there was none, so it may steer the weights.
    standing = table.z(whole[:, :1] - whole, whole)
    weights = 1 + np.exp(np.minimum(standing**2 / 2 - 1.5, np.log(10 * len(standing))))
    weights *= _direction(table, standing)
    weights *= table.grid.is_named & z.any(axis=1)
    weights *= _OF_LEVELS / max(weights.sum(), 1e-9)
    weights[0] = _OF_ALL
    balance = np.sqrt(np.abs(before[0] * after[0])) * (z != 0)
    balance /= np.maximum(balance.sum(axis=1, keepdims=True), 1e-9)
    log_p = _log_p(table, z, weights[:, None] * balance)
    level = np.unravel_index(log_p.argmin(), z.shape)[0]
    cut = int(np.abs(z[level]).argmax())
    yield Shift(log_p.min(), z[level, cut], period.start + 1 + cut, period)


def _episodes(table: Table, period: Period) -> Iterator[Shift]:
    """A stretch that differs from what lies on both sides, such as an outage. Gives its start."""
    starts, ends = np.add(np.triu_indices(period.end - period.start - 1, 1), period.start + 1)
    if len(starts):
        sums = table.sums[:, 0]
        inside = sums[:, ends] - sums[:, starts]
        z = table.z((sums[:, period.end] - sums[:, period.start])[:, None] - inside, inside)
        best = (log_p := _log_p(table, z, _OF_EPISODES / len(z))).argmin()
        yield Shift(log_p[best], z[best], int(starts[best]), Period(period.start, int(ends[best])))


def _exchanges(table: Table, period: Period) -> Iterator[Shift]:
    """A level that took traffic from others with a different figure, as a canary release does."""
    grid = table.grid
    moves = np.abs(grid.moves(period))
    tried = {
        (int(grid.factor_of[level]), period.start + 1 + int(moves[level].argmax()))
        for level in np.flatnonzero(moves.any(axis=1))
    }
    for factor, cut in tried:
        z = exchange(table, factor, period, cut).z
        whole = table.z(*table.around(0, period, cut))[0]
        if grid.factors[factor].field in RELEASES or whole * np.sign(z) > 2:
            yield Shift(float(_log_p(table, np.array(z), _OF_SHARES / len(tried))), z, cut, period)


def _direction(table: Table, z: Floats) -> Floats:
    return np.where((z < 0) == table.series.metric.higher_is_better, _FOR_WORSE, 1 - _FOR_WORSE)


def _log_p(table: Table, z: Floats, weights: Floats | float) -> Floats:
    parts = weights * _direction(table, z)
    log_p: Floats = log_ndtr(-np.abs(z)) - np.log(np.maximum(parts, 1e-300))
    return log_p
