"""For a value that cannot be verified, the computation that its sentence evidently means."""

from collections.abc import Iterator, Sequence
from datetime import timedelta
from math import log2

import numpy as np

from otel_agent_eval.values import dates, units
from otel_agent_eval.values.arithmetic import Results, one_step, shown, surprise
from otel_agent_eval.values.evidence import stems
from otel_agent_eval.values.reply import Claim, Reply, known_total
from otel_agent_eval.values.value import QUANTITIES, Known, Outcome, sources_of, spelled

Meant = tuple[float, float, str, Sequence[Known]]  # how doubtful, the result, and its working
_MOST_DOUBT = 4
_FURTHEST = 0.4  # a result further off than this was not the one meant


def mistake(claim: Claim, reply: Reply) -> Outcome | None:
    value = claim.value
    if value.kind == "date":
        return _date(claim, reply)
    if value.kind not in QUANTITIES or not value.number:
        return None
    meant = [*_computations(claim, reply), *_length(claim, reply), *_count(claim, reply)]
    if not meant or (best := min(meant, key=lambda each: each[0]))[0] > _MOST_DOUBT:
        return None
    doubt, right, text, operands = best
    working = f"{text} is {shown(right, value)}, not {shown(abs(value.number), value)}"
    return Outcome("wrong", working, sources_of(*operands), cost=doubt)


def _computations(claim: Claim, reply: Reply) -> Iterator[Meant]:
    """The cheapest one with a result close by. Doubt grows with its rivals."""
    value, size = claim.value, abs(claim.value.number)
    if value.kind == "number" and size < 13:
        return
    near: dict[float, tuple[float, int, Results]] = {}
    for results in one_step(claim, reply):
        gaps = np.abs(results.numbers - size)
        off = gaps / np.maximum(results.numbers, size)
        costs = np.where((gaps > value.tolerance) & (off <= _FURTHEST), results.costs, np.inf)
        costs += 3 * off + 2 * surprise(claim, results.operation)
        for n in np.argsort(costs, kind="stable")[:6]:
            if costs[n] < np.inf:
                result = round(float(results.numbers[n]), 6)
                doubt = costs[n] - _likeness(result, size, value.unit)
                if result not in near or doubt < near[result][0]:
                    near[result] = doubt, int(n), results
    if near:
        result, (doubt, n, results) = min(near.items(), key=lambda item: item[1][0])
        doubt += log2(sum(2 ** (doubt - other) for other, _, _ in near.values()))
        # An operand that is not verified may explain it, and so may the many small durations.
        others = (each for each in reply.around(claim) if each.value.unit == value.unit)
        doubt += 1.5 * any(not each.verified for each in others) + (value.kind == "duration")
        text, used = results.explain(n)
        doubt += _obscurity(claim, reply, results.operation, used)
        yield doubt - (value.unit == units.PERCENT), result, text, used


def _obscurity(claim: Claim, reply: Reply, operation: str, used: Sequence[Known]) -> float:
    """A computation is evident if the reply names it and gives its operands, or a list does."""
    said = {abs(each.known.value.number) for each in reply.nearest(claim)}
    unsaid = sum(abs(each.value.number) not in said for each in used)
    if len(used) == 1:
        unsaid = len(getattr(used[0].value, "operands", ())) < 3
    elif len({each.record for each in used}) == 1 and used[0].record:
        unsaid = min(unsaid, 1)
    is_named = claim.cued(operation) or claim.value.unit == units.PERCENT
    is_small = claim.value.kind != "amount" and claim.value.unit != units.PERCENT
    return 1.75 * unsaid + 0.5 * (not is_named) + (is_small and not is_named)


def _likeness(result: float, claimed: float, unit: units.Unit) -> float:
    """A slip changes one digit, and leaves the number as round as it was."""
    ours, theirs = f"{claimed:.2f}", f"{result:.2f}"
    if len(ours.rstrip("0.")) != len(theirs.rstrip("0.")) and "." in theirs.rstrip("0")[:-1]:
        return -1.5
    if len(ours) != len(theirs) or unit == units.PERCENT:
        return 0
    same = [a for a, b in zip(ours, theirs, strict=True) if a == b]
    return sum(a not in "0." for a in same) * (0.8 if len(ours) - len(same) == 1 else 0.2)


def _length(claim: Claim, reply: Reply) -> Iterator[Meant]:
    """The time between the sentence's two dates, or those of the only record with a span."""
    unit = claim.value.unit
    if unit != units.DAYS:
        return
    own = [c.known for c in reply.nearest(claim) if c.line == claim.line and c.value.kind == "date"]
    days = [when for known in own for when in dates.readings(known.value, reply.today)[:1]]
    if len(days) == len(own) == 2:
        right, text = dates.between(days[0], days[1], unit)[0], f"{min(days)} to {max(days)}"
    elif not own and len({(s.number, s.unit) for _, s in reply.spans}) == 1:
        index, length = reply.spans[0]
        right, text, own = (
            length.number * (length.unit == unit),
            length.text,
            [known_total(index, length)],
        )
    else:
        return
    if right and abs(right - claim.value.number) <= max(2, _FURTHEST * right):
        yield 1, right, text, own


def _count(claim: Claim, reply: Reply) -> Iterator[Meant]:
    """The length of the only list that is named right after the number."""
    if claim.value.kind != "number" or claim.value.number % 1:
        return
    counts = [(n, each) for n, each in reply.totals if each.whole and each.operation == "count"]
    named = [each for each in counts if stems(claim.after(30)) & stems(each[1].key)]
    # Fewer may be those of some kind.
    if len(named) == 1 and 0 < claim.value.number - named[0][1].number <= 3:
        yield 1, named[0][1].number, named[0][1].text, [known_total(*named[0])]


def _date(claim: Claim, reply: Reply) -> Outcome | None:
    """A date near the end of the only period at hand, counted from the only date or today."""
    own = [each.known for each in reply.nearest(claim) if each.line == claim.line]
    for pool in (own, [each for each in reply.facts(claim) if each.cost < 2.6]):
        periods = {(k.value.number, k.value.unit): k for k in pool if k.value.kind == "duration"}
        starts = {when: k for k in pool for when in dates.readings(k.value, reply.today)[:1]}
        if len(starts) != 1 or len(periods) != 1:
            continue
        [(start, known)], [period] = starts.items(), periods.values()
        said = claim.value.days[0].near(start)
        end = said and dates.shifted(start, period.value, 1 if said > start else -1)
        if end and said and timedelta(1) < abs(said - end) < abs(end - start):
            way = "after" if end > start else "before"
            working = f"{dates.length(period.value)} {way} {start} is {spelled(end)}"
            return Outcome("wrong", f"{working}, not {claim.value.text}", sources_of(known, period))
    return None
