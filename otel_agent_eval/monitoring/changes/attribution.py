"""Finds the levels that explain a shift: by taking more of the traffic, or by shifting inside."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import ndtri

from otel_agent_eval.monitoring.changes.scanning import Shift
from otel_agent_eval.monitoring.changes.series import mean
from otel_agent_eval.monitoring.changes.tables import (
    RELEASES,
    Exchange,
    Table,
    exchange,
    may_explain_by_leaving,
    sides,
)
from otel_agent_eval.store.queries.traffic import Floats

Kind = Literal["rollout", "mix", "within"]

_MOST_SUSPECTS = 3
_CLEAR = 3.3  # a z that chance seldom reaches, even at a cut that was chosen for it
_PARAMETER = 4  # what one more mean costs a model, in deviance
_MARGIN = 2


class Suspect(NamedTuple):
    level: int
    kind: Kind
    strength: float


def attribute(table: Table, shift: Shift) -> tuple[Shift, list[Suspect]]:
    """The shift, placed anew if it lies within one level, and its suspects, the likeliest first."""
    inside = []
    if found := _within(table, shift):
        shift, suspect = found
        # A release or a change of mix may in turn explain what happened in that level.
        inside, table = [suspect], table.within(suspect.level)
    movers = sorted(_movers(table, shift), key=lambda each: -each.strength)

    def field(suspect: Suspect) -> str:
        return table.grid.label(suspect.level)[0]

    releases = [each for each in movers if each.kind == "rollout" and field(each) in RELEASES]
    if releases:  # which tools the agent calls follows from its release
        movers.sort(key=lambda each: field(each) == "tool")
    likely = [each for each in movers if each in releases or each.strength > movers[0].strength / 2]
    return shift, likely[:_MOST_SUSPECTS] + inside


def _within(table: Table, shift: Shift) -> tuple[Shift, Suspect] | None:
    """The level whose own step fits best, if it fits clearly better than a step in all records."""
    before, after = sides(table.sums, shift.period)
    others = before[:, :1] - before, after[:, :1] - after
    rest = others[0] + others[1]
    step, other_step = table.z(before, after), table.z(*others)
    standing = table.z(rest[..., :1], (before + after)[..., :1]) ** 2
    # These are deviances, less the price of choosing a level and of each further mean.
    choice = 2 * np.log(max(table.grid.is_named.sum(), 1))
    apart = np.maximum(table.z(rest + before, after) ** 2, table.z(before, rest + after) ** 2)
    alone = np.maximum(np.minimum(apart, standing + step**2), standing + step**2 - _PARAMETER)
    own, other = _information(before, after), _information(*others)
    shared = (step * own**0.5 + other_step * other**0.5) ** 2 / np.maximum(own + other, 1e-9)
    everywhere = np.maximum(
        (step[0] ** 2).max(), standing + shared.max(axis=1, keepdims=True) - _PARAMETER - choice
    )
    margins = alone - choice / 2 - everywhere
    margins[~table.grid.is_named[:, None] | (np.abs(step) < 0.8 * abs(shift.z))] = -np.inf
    level, cut = map(int, np.unravel_index(margins.argmax(), margins.shape))
    if margins[level, cut] < _MARGIN:
        return None
    placed = shift._replace(z=step[level, cut], cut=shift.period.start + 1 + cut)
    return placed, Suspect(level, "within", margins[level, cut])


def _movers(table: Table, shift: Shift) -> Iterator[Suspect]:
    """The factors whose shares moved so as to cause the shift, and leave little of it over."""
    grid, period, cut, sign = table.grid, shift.period, shift.cut, np.sign(shift.z)
    has_moved = np.abs(grid.moves(period)[:, cut - period.start - 1]) > _CLEAR
    factors = np.unique(grid.factor_of[has_moved])
    earlier, later = table.around(0, period, cut)
    whole = sign * (mean(later) - mean(earlier))[0]
    for factor in factors:
        moved = exchange(table, factor, period, cut)
        before, after = table.around(factor, period, cut)
        weights = _information(before, after)
        weights /= max(weights.sum(), 1e-9)
        left = sign * weights @ (mean(after) - mean(before))
        z_left = sign * weights**0.5 @ table.z(before, after)
        if sign * moved.z < -ndtri(0.005 / len(factors)) or (z_left > _CLEAR and left > whole / 3):
            continue
        if (suspect := _mover(table, factor, shift, moved)) and (
            suspect.kind == "rollout" or sign * moved.shift > whole / 3
        ):
            yield suspect


def _mover(table: Table, factor: int, shift: Shift, moved: Exchange) -> Suspect | None:
    """The one level to name. Of several releases that have the new figure, it is the first."""
    grid, sign = table.grid, np.sign(shift.z)
    field, first = grid.factors[factor].field, int(grid.first_level[factor])
    both = np.add(*table.around(factor, shift.period, shift.cut))
    gaps = sign * (mean(both) - mean(moved.losers))
    parts = np.maximum(moved.gains, 0) * gaps
    strength = moved.z**2
    if field in RELEASES:  # they often change together, and then tie
        strength += (len(RELEASES) - RELEASES.index(field)) * (1 + strength / 20)
    is_clear = sign * table.z(moved.losers[:, None], both) > 2
    is_clear &= (moved.gains > 0) & (gaps > gaps[parts.argmax()] / 2)
    arrivals = [
        (arrival, level)
        for level in (first + 1 + np.flatnonzero(is_clear[1:])).tolist()
        if field != "topic" and (arrival := _arrival(table, level, shift)) is not None
    ]
    if arrivals and sum(parts[level - first] for _, level in arrivals) > parts.max() / 2:
        return Suspect(min(arrivals)[1], "rollout", strength)
    if (place := int(parts.argmax())) == 0 and may_explain_by_leaving(field):
        place = int(moved.gains.argmin())
    kind: Kind = "rollout" if field == "version" else "mix"
    return Suspect(first + place, kind, strength) if place else None


def _arrival(table: Table, level: int, shift: Shift) -> int | None:
    """The cut at which a level came, if it was absent for a good part of the time before."""
    (start, end), grid = shift.period, table.grid
    own, every = (table.sums[0, n, start : end + 1] - table.sums[0, n, start] for n in (level, 0))
    # After a release, a few records of the earlier one still come.
    stragglers = own[-1] / 50 if grid.label(level)[0] in RELEASES else 0
    place = int(np.searchsorted(own, stragglers + 1e-6)) - 1
    share = own[-1] / max(every[-1] - every[place], 1e-9)
    is_new = every[place] >= every[shift.cut - start] / 4 and own[place] < share * every[place] / 20
    return start + place if is_new else None


def _information(before: Floats, after: Floats) -> Floats:
    """How much two groups can tell of a difference between them."""
    weights: Floats = np.abs(before[0] * after[0]) / np.maximum(before[0] + after[0], 1e-9)
    return weights
