"""Derives a number from others.

Among enough sums and products, one equals any number. So computations are tried from the most
natural to the least, and a match counts only while the results tried so far are sparse around it.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import product

import numpy as np
from numpy.typing import NDArray

from otel_agent_eval.values import units
from otel_agent_eval.values.lookup import EXACT
from otel_agent_eval.values.reply import Claim, Reply, known_total
from otel_agent_eval.values.totals import Total, added
from otel_agent_eval.values.units import COUNT, LABEL, PERCENT, PLAIN, Unit
from otel_agent_eval.values.value import QUANTITIES, Known, Outcome, Value, figure, sources_of

Numbers = NDArray[np.float64]
_CHANCE = 0.12  # the most that a wrong number's chance of a match may be
_MOST_MENTIONED = 14
_MOST_FACTS = 40
_MOST_TERMS = 8


@dataclass(frozen=True, slots=True)
class Results:
    """What one kind of computation gives, and how it gave the nth number."""

    numbers: Numbers
    explain: Callable[[int], tuple[str, Sequence[Known]]]


def derive(claim: Claim, reply: Reply, chance: float = _CHANCE) -> Outcome | None:
    value = claim.value
    readings = [value]
    if value.other is not None and "." in value.text:
        readings.append(replace(value, number=value.other, tolerance=0.5))
    tried: list[Numbers] = []
    for tier in _tiers(claim, reply):
        tried += [results.numbers for results in tier]
        for reading, results in product(readings, tier):
            gaps = np.abs(results.numbers - abs(reading.number))
            if not gaps.size or not gaps[best := int(gaps.argmin())] <= _slack(reading):
                continue
            if _crowding(np.concatenate(tried), reading) > chance:
                return None
            text, operands = results.explain(best)
            exact = float(results.numbers[best])
            working = f"{text} is {shown(exact, value)}"
            return Outcome(
                "derived", working, sources_of(*operands), replace(reading, number=exact)
            )
    return None


def shown(number: float, value: Value) -> str:
    """A result, in the unit of the value that it is compared with."""
    if value.unit == PERCENT:
        return f"{figure(round(number, 1)).removesuffix('0') if number % 1 else figure(number)}%"
    named = value.kind in ("duration", "measure")
    return f"{figure(number)} {value.unit.name}" if named else figure(number)


def _slack(value: Value) -> float:
    return value.tolerance * 1.001 + EXACT


def _crowding(tried: Numbers, value: Value) -> float:
    """The share of the numbers that look like this one, and are near it, that also match."""
    size, grain = abs(value.number), 0.01
    while size and grain < size and abs(size / (grain * 10) - round(size / (grain * 10))) < EXACT:
        grain *= 10
    grain = max(min(grain, size / 10), 2 * value.tolerance) if size >= 10 else min(grain, 1)
    reach = max(size / 2, 5 * grain)
    near = tried[np.abs(tried - size) <= reach]
    slots = np.round((near - size) / grain)
    taken = np.unique(slots[np.abs(near - size - slots * grain) <= _slack(value)])
    return float(max(taken.size - 1, 0) * grain / (2 * reach))


def size_in(known: Known, unit: Unit) -> float | None:
    theirs = known.value.unit
    if unit == PLAIN and theirs.dimension == "percent":
        return None
    if theirs == PLAIN and (unit == PERCENT or (unit != PLAIN and not known.value.field)):
        return None  # a bare number in a sentence counts something
    return units.convert(abs(known.value.number), theirs, unit)


def usable(operands: Iterable[Known]) -> list[Known]:
    return [k for k in operands if k.value.kind in QUANTITIES and k.value.unit != LABEL]


def _distinct(operands: Iterable[Known]) -> list[Known]:
    found: dict[tuple[float, str], Known] = {}
    for each in usable(operands):
        if each.value.number:
            found.setdefault((abs(each.value.number), each.value.unit.dimension), each)
    return list(found.values())


def _tiers(claim: Claim, reply: Reply) -> Iterator[list[Results]]:
    unit = claim.value.unit
    nearest = reply.nearest(claim)
    mentioned = _distinct(_operand(each) for each in nearest)[:_MOST_MENTIONED]
    whole = [(n, each) for n, each in reply.totals if each.whole]
    yield [_sums(list(listed(claim, reply))), _totals(whole, claim.value, ("sum", "count"))]
    own = _distinct(_operand(each) for each in nearest if each.line == claim.line)
    yield _pairs(own[:_MOST_MENTIONED], own[:_MOST_MENTIONED], unit)
    yield [_totals(reply.totals, claim.value, ("sum", "count", "mean", "products"))]
    yield _pairs(mentioned[:5], mentioned[:5], unit)
    yield [*_pairs(mentioned, mentioned, unit), _sums(list(_runs(claim, reply)))]
    facts = _distinct(reply.facts(claim))[:_MOST_FACTS]
    yield _pairs(mentioned[:4], facts[:10], unit)
    yield _pairs(facts, facts, unit, related=True)
    sums = [known_total(n, each) for n, each in whole[:60] if each.operation in ("sum", "count")]
    facts += _distinct(sums)[:10]
    yield _pairs(mentioned, facts, unit)
    yield [_signed_sums(mentioned, unit)]
    yield _pairs(facts, facts, unit)
    yield _two_steps(_distinct([*mentioned[:6], *facts])[:10], unit)


def _operand(claim: Claim) -> Known:
    known = claim.known
    if known.value.kind == "number" and claim.places and claim.places[0][1].field:
        return replace(known, value=replace(known.value, field=claim.places[0][1].field))
    return known


Terms = list[tuple[float, Known]]


def _terms(claims: Iterable[Claim], unit: Unit) -> list[tuple[Claim, float]]:
    sized = ((c, size_in(_operand(c), unit)) for c in claims if c.verified and usable([c.known]))
    alike = ((c, size) for c, size in sized if (c.value.unit == PLAIN) == (unit == PLAIN))
    return [(each, size) for each, size in alike if size is not None]


def listed(claim: Claim, reply: Reply) -> Iterator[Terms]:
    """The lists that a total may be of: a table's column, or all the amounts on one side of it."""
    around = reply.around(claim)
    unit = claim.value.unit
    terms = _terms(around, unit)
    columns = defaultdict(list)
    for each in around:
        if each.verified and usable([each.known]) and each.header:
            if (
                size := units.convert(abs(each.known.value.number), each.value.unit, unit)
            ) is not None:
                columns[each.header].append((each, size))
    before = [term for term in terms if term[0].position < claim.position]
    after = [term for term in terms if term[0].position > claim.position]
    lists = [*columns.values(), [term for term in terms if term[0].line == claim.line]]
    for side in (before, after):
        lists += [side, list({term[0].line: term for term in side}.values())]
        lists.append(list({term[0].line: term for term in reversed(side)}.values())[::-1])
    for each_list in lists:
        if len(each_list) > 1:
            yield [(size, each.known) for each, size in each_list]


def _runs(claim: Claim, reply: Reply) -> Iterator[Terms]:
    for terms in listed(claim, reply):
        terms = terms[-16:]
        for length in range(2, len(terms)):
            yield from (terms[at : at + length] for at in range(len(terms) - length + 1))


def _sums(lists: list[Terms]) -> Results:
    sums = [sum(size for size, _ in terms) for terms in lists]
    means = [total / len(terms) for total, terms in zip(sums[:8], lists, strict=False)]

    def explain(n: int) -> tuple[str, list[Known]]:
        terms = lists[n % len(lists)]
        text = added([size for size, _ in terms])
        return text if n < len(lists) else f"({text}) / {len(terms)}", [k for _, k in terms]

    return Results(np.array(sums + means), explain)


def _totals(
    totals: Sequence[tuple[int, Total]], value: Value, operations: Sequence[str]
) -> Results:
    kept, sizes = [], []
    for index, total in totals:
        unit = PLAIN if total.unit == COUNT and value.unit.dimension in ("", "time") else total.unit
        size = units.convert(abs(total.number), unit, value.unit)
        if total.operation in operations and size is not None:
            in_cents = value.kind == "amount" and not total.unit.name and size >= 1000
            for each in (size, size / 100) if in_cents and size % 1 == 0 else (size,):
                kept.append((index, total))
                sizes.append(each)
    return Results(np.array(sizes), lambda n: (kept[n][1].text, [known_total(*kept[n])]))


def _column(operands: Sequence[Known], size: Callable[[Known], float | None]) -> Numbers:
    return np.array([size(each) or np.nan for each in operands], dtype=float)


def _own(known: Known) -> float:
    return abs(known.value.number)


def _factor(known: Known) -> float | None:
    """Its size, if it can say how many or at what rate."""
    return None if known.value.unit.dimension in ("money", "percent") else _own(known)


def _rate(known: Known) -> float | None:
    if known.value.unit == PERCENT:
        return _own(known)
    return 100 * _own(known) if known.value.unit == PLAIN and _own(known) < 1 else None


def _pairs(
    left: Sequence[Known], right: Sequence[Known], unit: Unit, related: bool = False
) -> list[Results]:
    """One step on two operands. Related ones share a record, or the name of their field."""
    if not left or not right:
        return []
    both = [*left] if (same := left == right) else [*left, *right]
    allowed = ~np.eye(len(both), dtype=bool)
    if not same:
        side = np.arange(len(both)) < len(left)
        allowed &= side[:, None] != side
    if related:
        record = np.array([hash((k.sources[0][0], k.value.record)) for k in both])
        name = np.array([hash(k.value.field or id(k)) for k in both])
        allowed &= (record[:, None] == record) | (name[:, None] == name)
    like, own = _column(both, lambda k: size_in(k, unit)), _column(both, _own)
    steps = [("{} + {}", like, like, np.add), ("{} - {}", like, like, np.subtract)]
    dimension = np.array([k.value.unit.dimension.replace("count", "") for k in both])
    comparable = (dimension[:, None] == dimension) | (dimension[:, None] == "") | (dimension == "")
    factor, rate = _column(both, _factor), _column(both, _rate)
    operations: list[tuple[str, Numbers, Numbers, Callable[..., Numbers]]] = [*steps]
    if unit == PERCENT:
        operations += [
            ("{} / {}", own, own, lambda a, b: np.where(comparable, 100 * a / b, np.nan)),
            (
                "the change to {} from {}",
                *(own, own),
                lambda a, b: np.where(comparable, 100 * np.abs(a - b) / b, np.nan),
            ),
        ]
    else:
        operations += [
            ("{} x {}", like, factor, np.multiply),
            ("{} / {}", like, factor, np.divide),
            ("{1}% of {0}", like, rate, lambda a, b: a * b / 100),
            ("{} plus {}%", like, rate, lambda a, b: a + a * b / 100),
            ("{} less {}%", like, rate, lambda a, b: a - a * b / 100),
        ]
        if unit.dimension == "money":  # at a rate of exchange, or for so many
            foreign = np.where(np.isnan(like) & (dimension == "money"), own, np.nan)
            operations += [("{} x {}", foreign, factor, np.multiply)]
            operations += [("{} / {}", foreign, factor, np.divide)]
        else:
            operations += [("{} / {}", own, np.where(np.isnan(rate), own, np.nan), np.divide)]
    return [_outer(both, allowed, *operation) for operation in operations]


def _outer(
    operands: Sequence[Known],
    allowed: NDArray[np.bool_],
    form: str,
    a: Numbers,
    b: Numbers,
    operation: Callable[..., Numbers],
) -> Results:
    numbers = operation(a[:, None], b[None, :])
    rows, columns = np.nonzero(allowed & (numbers >= 0))

    def explain(n: int) -> tuple[str, list[Known]]:
        i, j = rows[n], columns[n]
        return form.format(figure(a[i]), figure(b[j])), [operands[i], operands[j]]

    return Results(numbers[rows, columns], explain)


@cache
def _signs(count: int) -> Numbers:
    """Each way to add, subtract or leave out so many terms, the shortest first."""
    ways = sorted(product((0, 1, -1), repeat=count), key=np.count_nonzero)
    return np.array(ways, dtype=float).reshape(len(ways), count)[1:]


def _signed_sums(operands: Sequence[Known], unit: Unit) -> Results:
    terms = [(size, k) for k in operands if (size := size_in(k, unit))][:_MOST_TERMS]
    signs = _signs(len(terms))
    sizes = np.array([size for size, _ in terms])

    def explain(n: int) -> tuple[str, list[Known]]:
        used = [(sign * size, k) for sign, (size, k) in zip(signs[n], terms, strict=True) if sign]
        used.sort(key=lambda term: term[0] < 0)
        return added([size for size, _ in used]), [k for _, k in used]

    return Results((signs * sizes).sum(axis=1), explain)


def _two_steps(operands: list[Known], unit: Unit) -> list[Results]:
    """A second step on a result that the reply does not give."""
    inner = unit if unit != PERCENT else PLAIN
    firsts: list[Known] = []
    for results in _pairs(operands[:6], operands[:6], inner)[:3]:
        for n, number in enumerate(results.numbers):
            text, used = results.explain(n)
            value = Value("number", text, number=float(number), unit=inner, field="result")
            firsts.append(Known(value, sources_of(*used), f"{text} is {figure(number)}"))

    def with_first(results: Results) -> Results:
        def explain(n: int) -> tuple[str, Sequence[Known]]:
            text, used = results.explain(n)
            return "; ".join(
                [*(k.working for k in used if k.value.field == "result" and k.working), text]
            ), used

        return Results(results.numbers, explain)

    return [with_first(each) for each in _pairs(_distinct(firsts), operands, unit)]
