"""For a value that cannot be verified, the one computation that its sentence evidently means."""

import re
from collections.abc import Iterator, Sequence

from otel_agent_eval.values import dates, units
from otel_agent_eval.values.arithmetic import listed, shown, size_in, usable
from otel_agent_eval.values.reply import Claim, Reply, known_total
from otel_agent_eval.values.totals import added
from otel_agent_eval.values.value import QUANTITIES, Known, Outcome, figure, sources_of, spelled
from otel_agent_eval.values.vocabulary import CUES

Meant = tuple[float, str, Sequence[Known]]
_FURTHEST = 0.35  # a result further off than this was probably not the one meant


def mistake(claim: Claim, reply: Reply) -> Outcome | None:
    value = claim.value
    if value.kind == "date":
        return _date(claim, reply)
    if value.kind not in QUANTITIES or not value.number:
        return None
    size = abs(value.number)
    meant = [
        each
        for each in _meant(claim, reply)
        if value.tolerance < abs(each[0] - size) <= max(_FURTHEST * max(each[0], size), 2)
    ]
    if not meant:
        return None
    right, text, operands = min(meant, key=lambda each: abs(each[0] - size))
    working = f"{text} is {shown(right, value)}, not {shown(size, value)}"
    return Outcome("wrong", working, sources_of(*operands))


def _cued(claim: Claim, operation: str) -> bool:
    """Whether a word for the operation is nearer to this value than to any other number."""
    text = re.split(r"\d", claim.before(60))[-1] + " " + re.split(r"[\d,;]", claim.after(25))[0]
    cues = CUES[operation]
    return not cues.isdisjoint(re.findall(r"[^\s,.:;!()]+", text)) or any(
        cue in text for cue in cues if cue > "\u3000"
    )


def _meant(claim: Claim, reply: Reply) -> Iterator[Meant]:
    value, unit = claim.value, claim.value.unit
    others = [c for c in reply.around(claim) if c.value.unit.dimension == unit.dimension]
    complete = all(
        c.verified for c in others if c.value.kind in QUANTITIES and c.line <= claim.line
    )
    for operation in ("sum", "mean"):
        if not _cued(claim, operation) or unit == units.PERCENT:
            continue
        for terms in listed(claim, reply) if complete else ():
            text, total = added([size for size, _ in terms]), sum(size for size, _ in terms)
            if operation == "mean":
                text, total = f"({text}) / {len(terms)}", total / len(terms)
            yield total, text, [known for _, known in terms]
        for index, each in reply.totals[:200]:
            size = size_in(Known(each), unit) if each.unit != units.PLAIN else abs(each.number)
            if each.whole and each.operation == operation and size:
                yield size, each.text, [known_total(index, each)]
    mentioned = usable(each.known for each in reply.nearest(claim))
    if unit == units.PERCENT:
        yield from _shares(mentioned)
    elif _cued(claim, "difference"):
        for pool in (mentioned, usable(reply.facts(claim))):
            sizes = {size: known for known in pool if (size := size_in(known, unit))}
            if len(sizes) == 2:
                low, high = sorted(sizes)
                yield high - low, f"{figure(high)} - {figure(low)}", list(sizes.values())
    if value.kind == "duration":
        yield from _length(claim, reply)
    elif value.kind == "number" and value.number % 1 == 0:
        yield from _count(claim, reply)


def _shares(mentioned: list[Known]) -> Iterator[Meant]:
    sizes = {abs(k.value.number): k for k in mentioned if k.value.unit != units.PERCENT}
    if len(sizes) == 2 and len({k.value.unit for k in sizes.values()}) == 1 and min(sizes):
        (low, high), operands = sorted(sizes), list(sizes.values())
        yield 100 * low / high, f"{figure(low)} / {figure(high)}", operands
        for old, new in ((low, high), (high, low)):
            text = f"the change to {figure(new)} from {figure(old)}"
            yield 100 * (high - low) / old, text, operands


def _length(claim: Claim, reply: Reply) -> Iterator[Meant]:
    """The time between the sentence's two dates, or those of the only record with a span."""
    unit = claim.value.unit
    if unit != units.DAYS:
        return
    own = [c.known for c in reply.nearest(claim) if c.line == claim.line and c.value.kind == "date"]
    days = [when for known in own for when in dates.readings(known.value, reply.today)[:1]]
    if len(days) == len(own) == 2:
        yield dates.between(days[0], days[1], unit)[0], f"{min(days)} to {max(days)}", own
    elif not own and len(spans := list(reply.spans())) == 1 and spans[0][1].unit == unit:
        yield spans[0][1].number, spans[0][1].text, [known_total(*spans[0])]


def _count(claim: Claim, reply: Reply) -> Iterator[Meant]:
    """The length of the only list whose name the sentence has."""
    words = set(re.findall(r"\w+", claim.after(30)))
    counts = [
        (index, each)
        for index, each in reply.totals
        if each.whole and each.operation == "count" and words & set(units.field_words(each.key))
    ]
    if len(counts) == 1:
        yield counts[0][1].number, counts[0][1].text, [known_total(*counts[0])]


def _date(claim: Claim, reply: Reply) -> Outcome | None:
    """A date near the end of the only period that the evidence gives, from its only date."""
    facts = reply.facts(claim)
    starts = {
        when: known
        for known in facts
        for when in dates.readings(known.value, reply.today)[:1]
        if when != reply.today
    }
    periods = [known for known in facts if known.value.kind == "duration"]
    if len(starts) != 1 or len(periods) != 1:
        return None
    [(start, known)], period = starts.items(), periods[0].value
    if known.sources[0][0] != periods[0].sources[0][0] or known.value.record != period.record:
        return None
    end, said = dates.shifted(start, period, 1), claim.value.days[0].near(start)
    if not (end and said and abs(said - end) < abs(said - start)):
        return None
    length = f"{figure(period.number)} {period.unit.name}"
    working = f"{length} after {start} is {spelled(end)}, not {claim.value.text}"
    return Outcome("wrong", working, sources_of(known, periods[0]))
