"""One metric made ready for testing, and the one test that compares two groups of records."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from otel_agent_eval.store.queries.traffic import Floats, Integers, Metric

Variance = Callable[[Floats], Floats]

_LEAST_WEIGHT = 4  # of a group, in independent records
_OUTLIERS = 0.005
_TINY = 1e-12


def of_shares(mean: Floats) -> Floats:
    return mean * (1 - mean)


@dataclass(frozen=True)
class Series:
    metric: Metric
    clipped: Floats  # its values, with the most extreme drawn in
    terms: Floats  # for each record: a weight, and that times its scaled value and its square
    variance: Variance

    @classmethod
    def of(cls, metric: Metric, sessions: Integers) -> "Series | None":
        """None if its values differ too seldom to show a shift."""
        is_known = ~np.isnan(metric.values)
        values = metric.values[is_known]
        if len(values) < 2 * _LEAST_WEIGHT or (values != np.median(values)).sum() < _LEAST_WEIGHT:
            return None
        if metric.kind == "amount" or values.min() < 0 or values.max() > 1:
            tail = min(_OUTLIERS, np.mean(values != np.median(values)) / 4)
            values = values.clip(*np.quantile(values, [tail, 1 - tail]))
        clipped = np.full(len(is_known), np.nan)
        clipped[is_known] = values
        if metric.kind == "amount":
            values = np.log(values - values.min() + np.abs(values).mean() / 2 + _TINY)
        if np.ptp(values) < 1e-9:
            return None
        values = (values - values.min()) / np.ptp(values)
        weights = session_weights(values, sessions[is_known])
        terms = np.zeros((3, len(is_known)))
        terms[:, is_known] = weights, weights * values, weights * values**2
        is_share = ((values == 0) | (values == 1)).all()
        return cls(metric, clipped, terms, of_shares if is_share else _tilted_variance(values))


def session_weights(values: Floats, sessions: Integers) -> Floats:
    """What each record is worth, given how alike those of one session are.

    It is 1 over Kish's design effect: a session whose records always agree counts once.
    """
    sizes, residuals = np.bincount(sessions), values - values.mean()
    if not (is_long := sizes > 1).any() or not (variance := residuals.var()):
        return np.ones(len(values))
    products = np.bincount(sessions, residuals) ** 2 - np.bincount(sessions, residuals**2)
    covariance = (products[is_long] / (sizes[is_long] - 1)).sum() / sizes[is_long].sum()
    weights: Floats = 1 / (1 + (sizes[sessions] - 1) * np.clip(covariance / variance, 0, 1))
    return weights


def mean(sums: Floats) -> Floats:
    """Of a group, given as the sums of its records' terms along the first axis."""
    means: Floats = sums[1] / np.maximum(sums[0], _TINY)
    return means


def z_score(first: Floats, second: Floats, variance: Variance = of_shares) -> Floats:
    """How far the second group's mean is above the first's: the signed root of the deviance.

    Taking the variance a third of the way to each group's mean gives the likelihood ratio to the
    third order. With the pooled variance, a few rare faults in a small group would look certain.
    """
    both = first + second
    pooled = mean(both)
    deviance = sum(
        group[0] * (gap := mean(group) - pooled) ** 2 / (variance(pooled + gap / 3) + _TINY)
        for group in (first, second)
    )
    spread = both[2] / np.maximum(both[0], _TINY) - pooled**2
    excess = np.maximum(spread / (variance(pooled) + _TINY), 1)
    z = np.sign(mean(second) - mean(first)) * np.sqrt(np.abs(deviance) / excess)
    return np.where(np.minimum(first[0], second[0]) >= _LEAST_WEIGHT, z, 0.0)


def _tilted_variance(values: Floats) -> Variance:
    """The variance that goes with each mean, in the exponential family of these values."""
    cells = (values * 63.99).astype(np.intp)
    counts = np.bincount(cells)
    points = np.bincount(cells, values)[counts > 0] / counts[counts > 0]
    logs = np.sinh(np.linspace(-7, 7, 71))[:, None] * points + np.log(counts[counts > 0])
    chances = np.exp(logs - logs.max(axis=1, keepdims=True))
    chances /= chances.sum(axis=1, keepdims=True)
    means = chances @ points
    variances = np.maximum(chances @ points**2 - means**2, values.var() / 100)
    return lambda mean: np.interp(mean, means, variances)
