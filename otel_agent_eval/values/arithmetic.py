"""The sums, products and shares that a claimed number may be the result of.

Among enough computations, one gives any number. So each has a cost in bits, that of its operands
and its operation. A match counts unless cheaper computations give results nearby, of which the
number may be a slip. The more digits it has, the less likely that is. The costs were set on
benchmarks/judges/values.py.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from math import log2

import numpy as np
from numpy.typing import NDArray

from otel_agent_eval.values import units
from otel_agent_eval.values.evidence import stems
from otel_agent_eval.values.lookup import EXACT
from otel_agent_eval.values.operands import Terms, listed, may_be_cents, operands, size_in
from otel_agent_eval.values.reply import Claim, Reply, known_total
from otel_agent_eval.values.totals import Total, added
from otel_agent_eval.values.units import COUNT, PERCENT, PLAIN, Unit
from otel_agent_eval.values.value import Known, Outcome, Value, figure, sources_of

Numbers = NDArray[np.float64]
Working = tuple[str, Sequence[Known]]
ALLOWANCE = 2.3  # the most doubt, in bits, with which a match still counts
_PER_BIT = 0.7  # of the bits in a number's digits, the share that lessens doubt
_RELATED = 2  # saved by two operands of one record or one field
_STEP = 1.2  # for a result that the reply does not give
_UNFORESEEN = 2**-5  # the weight of the computations that are not tried
_MOST_TERMS = 8
_MOST_STEPS = 40  # results of a first step that a second one may use


@dataclass(frozen=True, slots=True)
class Results:
    """What one kind of computation gives, at what cost, and how it gave the nth number."""

    operation: str
    numbers: Numbers
    costs: Numbers
    explain: Callable[[int], Working]


def derive(claim: Claim, reply: Reply, allowance: float = ALLOWANCE) -> Outcome | None:
    """The cheapest computation that gives the claim's number, unless that may well be chance."""
    value = claim.value
    readings = [value]
    if value.other is not None and "." in value.text:
        readings.append(replace(value, number=value.other, tolerance=0.5))
    tried: list[Results] = []
    for stage in (one_step, _more_steps):
        tried += stage(claim, reply)
        numbers = np.concatenate([each.numbers for each in tried])
        extra = {name: surprise(claim, name) for name in {each.operation for each in tried}}
        costs = np.concatenate([each.costs + extra[each.operation] for each in tried])
        for reading in readings:
            doubt, n = _best_match(reading, numbers, costs)
            if doubt <= allowance:
                text, used = _explain(tried, n)
                exact = replace(reading, number=float(numbers[n]), other=None)
                working = f"{text} is {shown(exact.number, value)}"
                return Outcome("derived", working, sources_of(*used), exact, doubt)
    return None


def _best_match(value: Value, numbers: Numbers, costs: Numbers) -> tuple[float, int]:
    """The odds, in bits, that the value is a slip from a result nearby and not the best match."""
    size = abs(value.number)
    gaps = np.abs(numbers - size)
    hits = np.flatnonzero((gaps <= value.tolerance * 1.001 + EXACT) & np.isfinite(costs))
    if not hits.size:
        return np.inf, 0
    paid = np.where(gaps[hits] > EXACT, _bits(value, rounded=True), _bits(value, rounded=False))
    net = costs[hits] - _PER_BIT * paid
    near = (gaps > value.tolerance * 1.001 + EXACT) & (gaps <= 0.4 * np.maximum(numbers, size))
    rivals = np.exp2(-costs[near]).sum() + _UNFORESEEN
    return float(net.min()) + log2(rivals), int(hits[net.argmin()])


def _explain(tried: Sequence[Results], n: int) -> Working:
    for results in tried:
        if n < results.numbers.size:
            break
        n -= results.numbers.size
    return results.explain(n)


def surprise(claim: Claim, operation: str) -> float:
    """What the sentence's words add to an operation's cost, or take off it."""
    if claim.cued(operation):
        return -2 if operation == "mean" else -1
    if operation in ("rise", "fall") and claim.cued("fall" if operation == "rise" else "rise"):
        return 10
    is_change = operation == "share" and (claim.cued("rise") or claim.cued("fall"))
    return 2 * (is_change or claim.cued("mean"))


def _bits(value: Value, rounded: bool) -> float:
    """How much its digits say. Round numbers and rounded results meet by chance more often."""
    digits = float(f"{abs(value.number):.4f}".replace(".", "").strip("0") or 1)
    if rounded:
        return log2(max(abs(value.number) / (2 * value.tolerance + EXACT), 1)) - 2.5
    return log2(max(digits, min(abs(value.number), 10)))


def shown(number: float, value: Value) -> str:
    """A result, in the unit of the value that it is compared with."""
    if value.unit == PERCENT:
        return f"{round(number, 2 if value.tolerance < 0.05 else 1):g}%"
    if value.text.endswith(".00"):
        return f"{number:,.2f}" if number >= 0.1 else figure(number)
    if value.kind not in ("duration", "measure"):
        return figure(number)
    name = value.unit.name
    return f"{figure(number)} {name[:-1] if number == 1 and value.kind == 'duration' else name}"


def one_step(claim: Claim, reply: Reply) -> Iterator[Results]:
    lists = list(listed(claim, reply))
    yield from _of_lists(lists, 1.2)
    runs = [
        terms[at : at + length]
        for terms in (each[-12:] for each in lists)
        for length in range(3, len(terms))
        for at in range(len(terms) - length + 1)
    ]
    yield from _of_lists(runs, 5.0)
    yield from _of_totals(claim, reply)
    pool = operands(claim, reply)
    yield from _pairs(pool, pool, claim.value.unit)
    if claim.value.unit == PERCENT:
        rates = [each for each in pool if each.value.unit == PERCENT]
        yield Results(
            "rest",
            np.array([100 - abs(each.value.number) for each in rates]),
            np.array([each.cost + 2 for each in rates]),
            lambda n: (f"100 - {figure(abs(rates[n].value.number))}", [rates[n]]),
        )


def _more_steps(claim: Claim, reply: Reply) -> Iterator[Results]:
    unit, pool = claim.value.unit, operands(claim, reply)
    yield _signed_sums(pool, unit)
    inner = [PLAIN] if unit in (PLAIN, PERCENT) else [unit, COUNT]
    steps = [step for each in inner for step in _steps(pool[:20], each)]
    both = [*pool[:24], *steps]
    yield from _pairs(steps, both, unit)
    yield from _pairs(pool[:24], steps, unit)


def _of_lists(lists: list[Terms], cost: float) -> Iterator[Results]:
    sums = np.array([sum(size for size, _ in terms) for terms in lists])
    costs = np.full(len(lists), cost + 0.5 * log2(len(lists) or 1))

    def summed(n: int) -> Working:
        return added([size for size, _ in lists[n]]), [known for _, known in lists[n]]

    def averaged(n: int) -> Working:
        return f"({summed(n)[0]}) / {len(lists[n])}", summed(n)[1]

    yield Results("sum", sums, costs, summed)
    yield Results("mean", sums / np.array([len(each) for each in lists]), costs + 3, averaged)


def _of_totals(claim: Claim, reply: Reply) -> Iterator[Results]:
    value, words = claim.value, claim.stems
    rows: dict[str, list[tuple[float, float, int, Total]]] = {}
    for index, total in reply.totals:
        size = units.convert(abs(total.number), total.unit, value.unit)
        if size is None or (total.unit == PERCENT) != (value.unit == PERCENT):
            continue
        named = bool(words & stems(total.key))
        cost = {"sum": 1.2, "count": 1.2, "mean": 4, "products": 3}[total.operation]
        cost += total.operation == "count" and not named
        cost += reply.age(index) + 1.5 * (not total.whole) - 1.5 * named
        rows.setdefault(total.operation, []).append((size, cost, index, total))
        if value.kind == "amount" and may_be_cents(total):
            rows[total.operation].append((size / 100, cost + (not reply.in_cents), index, total))
    for operation, found in rows.items():

        def explain(n: int, found: list[tuple[float, float, int, Total]] = found) -> Working:
            size, _, index, total = found[n]
            in_cents = value.kind == "amount" and size * 50 < abs(total.number)
            return total.text + " cents" * in_cents, [known_total(index, total)]

        numbers, costs = np.array([row[:2] for row in found]).T
        yield Results(operation, numbers, costs, explain)


@dataclass(slots=True)
class _Step(Value):
    """A result that the reply does not give. Its text is its working."""

    used: frozenset[float] = frozenset()


class _Side:
    """The operands on one side of an operation, as arrays. NaN marks one that has no such use."""

    def __init__(self, known: Sequence[Known], unit: Unit, shape: tuple[int, int]) -> None:
        values = [each.value for each in known]

        def column(items: Sequence[object]) -> Numbers:
            return np.array(items).reshape(shape)

        self.own = column([abs(each.number) for each in values])
        self.like = column([size_in(each, unit) or np.nan for each in values])
        self.dimension = column([each.unit.dimension.replace("count", "") for each in values])
        self.cost = column([each.cost for each in known])
        self.record = column([hash(each.record or id(each)) for each in known])
        self.field = column([hash(each.value.field or id(each)) for each in known])
        self.used = [getattr(each, "used", {abs(each.number)}) for each in values]
        money, percent = self.dimension == "money", self.dimension == "percent"
        self.factor = np.where(money | percent | (self.own == 1), np.nan, self.own)
        self.foreign = np.where(money & np.isnan(self.like), self.own, np.nan)
        named = column([bool(stems(each.field) & _RATE_WORDS) for each in values])
        bare = np.where(self.own < 1, 100 * self.own, np.where(named, self.own, np.nan))
        self.rate = np.where(percent, self.own, np.where(self.dimension == "", bare, np.nan))


_RATE_WORDS = stems("rate tax vat discount margin apr")


def _pairs(left: Sequence[Known], right: Sequence[Known], unit: Unit) -> Iterator[Results]:
    """One operation on two operands."""
    if not left or not right:
        return
    a, b = _Side(left, unit, (-1, 1)), _Side(right, unit, (1, -1))
    costs = a.cost + b.cost - _RELATED * ((a.record == b.record) | (a.field == b.field))
    costs = np.where([[x.isdisjoint(y) for y in b.used] for x in a.used], costs, np.inf)
    # A small term nudges a large one to any number nearby.
    uneven = np.maximum(np.abs(np.log2(np.abs(a.like / b.like))) - 4, 0) / 2

    def results(
        name: str, form: str, cost: float | Numbers, x: Numbers, y: Numbers, z: Numbers
    ) -> Results:
        def explain(n: int) -> Working:
            i, j = divmod(n, len(right))
            steps = [k.value.text for k in (left[i], right[j]) if isinstance(k.value, _Step)]
            last = form.format(figure(x[i, 0]), figure(y[0, j]))
            return "; ".join([*steps, last]), [left[i], right[j]]

        return Results(name, z.ravel(), (costs + cost).ravel(), explain)

    yield results("sum", "{} + {}", 1.5 + uneven, a.like, b.like, a.like + b.like)
    yield results("difference", "{} - {}", 1.2 + uneven, a.like, b.like, a.like - b.like)
    alike = (a.dimension == b.dimension) | (a.dimension == "") | (b.dimension == "")
    ratio = np.where(alike & (b.own != 1), a.own / b.own, np.nan)
    if unit == PERCENT:
        costs = costs + 1.5 * (a.dimension != b.dimension) + (np.maximum(a.own, b.own) < 10)
        yield results("share", "{} / {}", 1, a.own, b.own, 100 * ratio)
        change = 100 * np.abs(ratio - 1)
        for name, way in (("rise", ratio > 1), ("fall", ratio < 1)):
            form = f"the {name} from {{1}} to {{0}}"
            yield results(name, form, 1.7, a.own, b.own, np.where(way, change, np.nan))
        return
    yield results("product", "{} x {}", 1.5, a.like, b.factor, a.like * b.factor)
    yield results("quotient", "{} / {}", 2, a.like, b.factor, a.like / b.factor)
    part = a.like * b.rate / 100
    yield results("part", "{1}% of {0}", 1.2, a.like, b.rate, part)
    yield results("part", "{} plus {}%", 1.7, a.like, b.rate, a.like + part)
    yield results("part", "{} less {}%", 1.7, a.like, b.rate, a.like - part)
    net = a.like / (1 + b.rate / 100)
    yield results("part", "{} before {}% was added", 3.5, a.like, b.rate, net)
    if unit.dimension == "money":
        yield results("product", "{} x {}", 1.5, a.foreign, b.factor, a.foreign * b.factor)
        yield results("quotient", "{} / {}", 2, a.foreign, b.factor, a.foreign / b.factor)
    elif unit != COUNT:
        yield results("quotient", "{} / {}", 2.5 + (unit != PLAIN), a.own, b.own, ratio)
        if unit.dimension not in ("", "time"):  # 2 kW for 5 hours
            yield results("product", "{} x {}", 3, a.factor, b.factor, a.factor * b.factor)


def _steps(pool: Sequence[Known], unit: Unit) -> Iterator[Known]:
    """The cheapest results of one operation, as operands."""
    kinds = ("sum", "difference") if unit == COUNT else ("sum", "difference", "product", "part")
    found = []
    for results in _pairs(pool, pool, unit):
        costs = np.where(results.numbers > 0, results.costs, np.inf)
        if results.operation in kinds:
            cheapest = np.argsort(costs, kind="stable")[:_MOST_STEPS]
            found += [(costs[n], int(n), results) for n in cheapest if costs[n] < np.inf]
    seen: set[float] = set()
    for cost, n, results in sorted(found, key=lambda each: each[0]):
        if (number := float(results.numbers[n])) not in seen and len(seen) < _MOST_STEPS:
            seen.add(number)
            text, used = results.explain(n)
            step = _Step("number", f"{text} is {figure(number)}", 0, 0, number, unit)
            step.used, step.field = frozenset(abs(each.value.number) for each in used), text
            yield Known(step, sources_of(*used), cost + _STEP, used[0].record)


@cache
def _signs(count: int) -> Numbers:
    """Each way to add or subtract three or more of so many terms."""
    ways = [way for way in product((0, 1, -1), repeat=count) if count - way.count(0) > 2]
    return np.array(ways, dtype=float).reshape(len(ways), count)


def _signed_sums(pool: Sequence[Known], unit: Unit) -> Results:
    terms = [(size, k) for k in pool if (size := size_in(k.value, unit))][:_MOST_TERMS]
    signs = _signs(len(terms))

    def explain(n: int) -> Working:
        used = [(sign * size, k) for sign, (size, k) in zip(signs[n], terms, strict=True) if sign]
        used.sort(key=lambda term: term[0] < 0)
        return added([size for size, _ in used]), [k for _, k in used]

    numbers = (signs * [size for size, _ in terms]).sum(axis=1)
    costs = (np.abs(signs) * [0.7 * k.cost + 0.5 for _, k in terms]).sum(axis=1) + 2.5
    return Results("sum", numbers, costs, explain)
