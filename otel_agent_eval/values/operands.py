"""Chooses the numbers that a claimed number may have been worked out from."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from otel_agent_eval.values import units
from otel_agent_eval.values.reply import Claim, Reply, known_total
from otel_agent_eval.values.units import COUNT, LABEL, MONEY, PERCENT, PLAIN, Unit
from otel_agent_eval.values.value import QUANTITIES, Known, Value
from otel_agent_eval.values.vocabulary import FACTORS

Terms = list[tuple[float, Known]]
_MOST = 48


def size_in(value: Value, unit: Unit) -> float | None:
    """The value's size in the unit, if it can be added to something of that unit."""
    if value.kind not in QUANTITIES or value.unit == LABEL:
        return None
    if PERCENT in (unit, value.unit) and value.unit != unit:
        return None
    # A small number in a sentence counts something.
    if value.unit == PLAIN != unit and not value.field and abs(value.number) < 20:
        return None
    return units.convert(abs(value.number), value.unit, unit)


def operands(claim: Claim, reply: Reply) -> list[Known]:
    """The cheapest ones, each once."""
    found = [*reply.mentioned(claim), *reply.facts(claim), *_factors(claim)]
    for index, total in reply.totals[:300]:
        if total.whole and total.operation in ("sum", "count"):
            cost = 2.2 + reply.age(index) + (total.operation == "count")
            found.append(known_total(index, total, cost))
    if claim.value.kind == "amount" and reply.in_cents:
        found += [
            replace(each, value=replace(value, number=value.number / 100, unit=MONEY))
            for each in found
            if may_be_cents(value := each.value)
        ]
    distinct: dict[tuple[float, str], Known] = {}
    for each in sorted(found, key=lambda each: each.cost):
        value = each.value
        if value.kind in QUANTITIES and value.unit != LABEL and value.number:
            key = round(abs(value.number), 6), value.unit.dimension
            if value.unit == PLAIN and (key[0], claim.value.unit.dimension) in distinct:
                continue
            first = distinct.setdefault(key, each)
            if first.record is None and each.record:
                distinct[key] = replace(first, record=each.record)
    return list(distinct.values())[:_MOST]


def may_be_cents(value: Value) -> bool:
    cells = getattr(value, "operands", ())[:1] or [value]
    written = cells[0].text.lstrip("-")
    unscaled = written.isdecimal() and float(written) == abs(cells[0].number)
    return unscaled and value.unit in (PLAIN, MONEY) and abs(value.number) >= 100


def _factors(claim: Claim) -> Iterator[Known]:
    """What everyone knows: "a year" has 12 months, and "half" is one of 2."""
    for word in re.findall(r"[^\W\d]+", f"{claim.before(40)} {claim.after(30)}"):
        unit = units.UNITS.get(word, PLAIN)
        for rank, number in enumerate(FACTORS.get(word) or FACTORS.get(unit.name, ())):
            yield Known(Value("number", str(number), number=number, unit=COUNT), (), 1.5 + rank)


def listed(claim: Claim, reply: Reply) -> Iterator[Terms]:
    """The reply's lists that a total may be of: a column, or the amounts on one side of it."""
    around = [each for each in reply.around(claim) if each.verified and not _is_bound(each)]
    unit = claim.value.unit
    terms = list(_sized((c for c in around if (c.value.unit == PLAIN) == (unit == PLAIN)), unit))
    columns = defaultdict(list)
    for each, size in _sized((each for each in around if each.header), unit, loosely=True):
        if each.line != claim.line:
            columns[each.header].append((each, size))
    before = [term for term in terms if term[0].position < claim.position]
    after = [term for term in terms if term[0].position > claim.position]
    lists = [*columns.values(), [term for term in terms if term[0].line == claim.line]]
    for side in (before, after):
        others = [term for term in side if term[0].line != claim.line]
        lists += [side, list({term[0].line: term for term in others}.values())]
        lists.append(list({term[0].line: term for term in reversed(others)}.values())[::-1])
    for members in dict.fromkeys(map(tuple, lists)):
        if len(members) > 1:
            yield [(size, each.known) for each, size in members]


def _is_bound(claim: Claim) -> bool:
    """Whether it is an end of a range, such as 5-7 days."""
    before, after = claim.before(2), claim.after(2)
    return bool(re.match(r"\d[-\u2013]", before) or re.match(r"[-\u2013]\d", after))


def _sized(
    claims: Iterable[Claim], unit: Unit, loosely: bool = False
) -> Iterator[tuple[Claim, float]]:
    for each in claims:
        value = each.known.value
        if (size := size_in(replace(value, field="cell") if loosely else value, unit)) is not None:
            yield each, size
