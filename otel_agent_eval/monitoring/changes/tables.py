"""Sums by level and by stretch of time. Every test reads these, so none grows with the traffic.

A level is one value of a factor. A cut is a place between two stretches.
"""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from otel_agent_eval.monitoring.changes.series import Series, mean, session_weights, z_score
from otel_agent_eval.store.queries.traffic import Factor, Floats, Integers, Traffic

RELEASES = ("prompt_version", "model", "judge", "version")  # the one that says most is first

_STRETCHES = 40
_LEAST_RECORDS = 5
_MOST_ARRIVALS = 40
_SHARE_LEVEL = 0.002  # the chance that any share seems to move when none did


class Period(NamedTuple):
    """From one cut to another."""

    start: int
    end: int


class Grid:
    """What the tables of all metrics share. Level 0 holds every record."""

    def __init__(self, traffic: Traffic) -> None:
        self.traffic, size = traffic, len(traffic)
        self.factors = [Factor("", [None], np.zeros(size, np.intp)), *traffic.factors]
        sizes = [len(each.values) for each in self.factors]
        self.first_level = np.cumsum([0, *sizes])
        self.factor_of = np.repeat(np.arange(len(sizes)), sizes)
        # The levels that a shift may lie within.
        self.is_named = np.array(
            [v is not None and each.field != "judge" for each in self.factors for v in each.values]
        )
        even = np.linspace(0, size, min(_STRETCHES, size // _LEAST_RECORDS or 1) + 1).astype(int)
        # The newest records are cut finer, so that a shift is seen soon.
        newest = size - 2 * _LEAST_RECORDS * 2 ** np.arange(20)
        self.edges = np.unique([*even, *newest[newest > even[-2]], *_arrivals(traffic)])
        self.even_cuts = np.searchsorted(self.edges, even)
        self._width = len(self.edges) - 1
        stretches = np.repeat(np.arange(self._width), np.diff(self.edges))
        self._cells = [each.codes * self._width + stretches for each in self.factors]
        self._present = np.concatenate([self._counts(n) for n in range(len(sizes))])
        self.moves = cache(self._moves)

    def sums(self, terms: Floats) -> Floats:
        """By term, level and cut: the sum over the records before the cut."""
        if np.array_equal(terms[1], terms[2]):
            return self._sums(terms[:2])[[0, 1, 1]]
        return self._sums(terms)

    def levels(self, factor: int) -> slice:
        return slice(self.first_level[factor], self.first_level[factor + 1])

    def label(self, level: int) -> tuple[str, str | None]:
        number = self.factor_of[level]
        factor = self.factors[number]
        return factor.field, factor.values[level - self.first_level[number]]

    def members(self, level: int) -> NDArray[np.bool_]:
        number = self.factor_of[level]
        has: NDArray[np.bool_] = self.factors[number].codes == level - self.first_level[number]
        return has

    def _moves(self, period: Period) -> Floats:
        """By level and inner cut, the z of the rise in its share. 0 if it could be chance."""
        totals = np.add.reduceat(self._present, self.first_level[:-1])[self.factor_of]
        z = z_score(*sides(np.stack([totals, self._present, self._present]), period))
        bar = -ndtri(_SHARE_LEVEL / z.size)
        return np.where(np.abs(z).max(axis=1, keepdims=True) > bar, z, 0)

    def _sums(self, terms: Floats) -> Floats:
        numbers = range(len(self.factors))
        return np.stack([np.concatenate([self._running(n, t) for n in numbers]) for t in terms])

    def _counts(self, factor: int) -> Floats:
        codes = self.factors[factor].codes
        is_commonest = codes == np.bincount(codes).argmax()
        return self._running(factor, session_weights(is_commonest * 1.0, self.traffic.sessions))

    def _running(self, factor: int, term: Floats) -> Floats:
        n_levels = len(self.factors[factor].values)
        cells = np.bincount(self._cells[factor], term, n_levels * self._width)
        running = np.zeros((n_levels, self._width + 1))
        np.cumsum(cells.reshape(n_levels, -1), axis=1, out=running[:, 1:])
        return running


@dataclass(frozen=True)
class Table:
    grid: Grid
    series: Series
    sums: Floats
    noise: float = 1  # how much more the figure varies from stretch to stretch than chance would

    @classmethod
    def of(cls, grid: Grid, series: Series) -> "Table":
        sums = grid.sums(series.terms)
        stretches = np.diff(sums[:, 0, grid.even_cuts])
        steps = z_score(stretches[:, :-1], stretches[:, 1:], series.variance)
        # By chance the median of z squared is 0.455. Up to twice that may be chance too.
        noise = np.median(steps**2) / 0.91 if len(steps) >= _STRETCHES / 2 else 1
        return cls(grid, series, sums, max(float(noise), 1))

    def within(self, level: int) -> "Table":
        sums = self.grid.sums(self.series.terms * self.grid.members(level))
        return Table(self.grid, self.series, sums, self.noise)

    def z(self, first: Floats, second: Floats) -> Floats:
        z: Floats = z_score(first, second, self.series.variance) / np.sqrt(self.noise)
        return z

    def around(self, factor: int, period: Period, cut: int) -> tuple[Floats, Floats]:
        """The sums of a factor's levels before a cut, and after it."""
        own = self.sums[:, self.grid.levels(factor)]
        return own[..., cut] - own[..., period.start], own[..., period.end] - own[..., cut]


class Exchange(NamedTuple):
    """The levels of a factor that gained share at a cut, against those that lost it."""

    z: float
    shift: float  # in the whole mean, had each level kept its own
    gains: Floats  # by level
    losers: Floats  # their sums, each weighted by its loss


def exchange(table: Table, factor: int, period: Period, cut: int) -> Exchange:
    before, after = table.around(factor, period, cut)
    both = before + after
    gains = after[0] / max(after[0].sum(), 1e-9) - before[0] / max(before[0].sum(), 1e-9)
    if not may_explain_by_leaving(table.grid.factors[factor].field):
        gains[0] = min(gains[0], 0)

    def group(parts: Floats) -> Floats:
        parts = parts / max(parts.sum(), 1e-9) / np.maximum(both[0], 1e-9)
        sums: Floats = both @ parts / max(parts**2 @ both[0], 1e-9)
        return sums

    losers, winners = group(np.maximum(-gains, 0)), group(np.maximum(gains, 0))
    shift = np.maximum(gains, 0).sum() * (mean(winners) - mean(losers))
    return Exchange(float(table.z(losers, winners)), float(shift), gains, losers)


def may_explain_by_leaving(field: str) -> bool:
    """A run that crashes early lacks its tools, model and prompt. That is no cause of the crash."""
    return field not in (*RELEASES, "tool", "topic")


def sides(sums: Floats, period: Period) -> tuple[Floats, Floats]:
    """The sums before and after each inner cut of a period."""
    inner = sums[..., period.start + 1 : period.end]
    return inner - sums[..., period.start, None], sums[..., period.end, None] - inner


def _arrivals(traffic: Traffic) -> Integers:
    """The records at which a value first comes, or a release comes back, after a long absence."""
    found = []
    for factor in traffic.factors:
        for code in range(1, len(factor.values)):
            rows = np.flatnonzero(factor.codes == code)
            gaps = np.diff(rows if factor.field in RELEASES else rows[:1], prepend=0)
            for place in np.flatnonzero(gaps >= _LEAST_RECORDS):
                following = rows[place : place + 20]
                missed = gaps[place] * len(following) / (following[-1] - following[0] + 1)
                if len(following) >= _LEAST_RECORDS and missed >= 30:
                    found.append((missed, rows[place]))
    return np.array([row for _, row in sorted(found)[-_MOST_ARRIVALS:]], np.intp)
