"""Derives weekdays, relative days, dates, times and the time between them."""

import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import date, timedelta
from itertools import combinations, product

import numpy as np
from dateutil.relativedelta import relativedelta

from otel_agent_eval.values import units
from otel_agent_eval.values.arithmetic import shown
from otel_agent_eval.values.lookup import EXACT
from otel_agent_eval.values.reply import Claim, Reply, known_total
from otel_agent_eval.values.value import (
    WEEKDAYS,
    Day,
    Known,
    Outcome,
    Value,
    figure,
    sources_of,
    spelled,
)

Dated = tuple[date, Known]
_BESIDE = re.compile(r"[\s,.(\uff08]{0,3}(?:(?:the|den|dem|der|le|el|il|dia|día|is|on) )?")
_DAYS = ("date", "weekday", "relative_day")
_MOST = 8  # dates, times or periods that are combined


def _derived(working: str, value: Value, *operands: Known) -> Outcome:
    return Outcome("derived", working, sources_of(*operands), value)


def _on(value: Value, when: date) -> Value:
    return replace(value, days=(Day.of(when),))


def beside(claim: Claim, reply: Reply) -> Iterator[Claim]:
    """Other names for the same day: "tomorrow, Friday", "Friday (8 May)"."""
    at = claim.position
    for other in reply.claims[max(at - 1, 0) : at + 2]:
        a, b = sorted((claim.value, other.value), key=lambda each: each.start)
        if other.line == claim.line and other.value.kind in _DAYS and a.kind != b.kind:
            gap = claim.sentence[a.end : b.start]
            # In "8 May, Friday 9 May", the weekday is the next date's.
            follows = a.kind == "date" and b.kind == "weekday" and not re.search("[(\uff08]", gap)
            if _BESIDE.fullmatch(gap) and not (follows and gap and "is" not in gap):
                yield other


def readings(value: Value, today: date | None) -> list[date]:
    if value.kind == "relative_day" and today:
        return [today + timedelta(value.number)]
    return [when for day in value.days if (when := day.near(today))]


def named_day(claim: Claim, reply: Reply) -> Outcome | None:
    """Checks a weekday or a relative day against the date beside it."""
    value, today = claim.value, reply.today
    for other in sorted(beside(claim, reply), key=lambda each: each.value.kind != "date"):
        dates = readings(other.known.value, today) if other.value.kind != "weekday" else []
        if not dates:
            continue
        if value.kind == "weekday":
            right = [each for each in dates if each.weekday() == value.number]
            when = (right or dates)[0]
            weekday, _, rest = spelled(when).partition(", ")
            working = f"{rest} is a {weekday}"
        elif today:
            right = [each for each in dates if (each - today).days == value.number]
            when = (right or dates)[0]
            working = f"{spelled(when)} is {from_today(when, today)}"
        else:
            continue
        if right:
            return _derived(working, _on(value, when), other.known)
        if other.known.value.days[:1] and (other.verified or other.value.days[0].year or today):
            return Outcome("wrong", f"{working}, not {value.text}", other.outcome.sources)
        if other.value.kind == "relative_day":
            return Outcome("wrong", f"{working}, not {value.text}")
    return None


def from_today(when: date, today: date) -> str:
    days = (when - today).days
    named = {-1: "yesterday", 0: "today", 1: "tomorrow"}
    return named.get(days) or f"{abs(days)} days {'after' if days > 0 else 'before'} today"


def lone_day(claim: Claim, reply: Reply) -> Outcome | None:
    """A weekday or a relative day that some date of the evidence falls on."""
    value, today = claim.value, reply.today
    for when, known in _dates(claim, reply, most=60):
        if value.kind == "weekday" and when.weekday() == value.number:
            return _derived(
                f"{spelled(when)[len(WEEKDAYS[when.weekday()]) + 2 :]} is a {WEEKDAYS[when.weekday()]}",
                _on(value, when),
                known,
            )
        if value.kind == "relative_day" and today and (when - today).days == value.number:
            return _derived(
                f"{spelled(when)} is {from_today(when, today)}", _on(value, when), known
            )
    return None


def _dates(claim: Claim, reply: Reply, most: int = _MOST) -> list[Dated]:
    """The dates that the reply gives, today, and those of the records that it uses."""
    found: dict[date, Known] = {}

    def add(known: Known) -> None:
        for when in readings(known.value, reply.today)[:1]:
            found.setdefault(when, known)

    for other in reply.nearest(claim):
        add(other.known)
    if reply.today:
        found.setdefault(reply.today, Known(Value("date", "today")))
    for fact in reply.facts(claim):
        add(fact)
    for index in reversed(range(len(reply.evidence))):
        for each in reply.evidence[index].of_kind("date")[: max(most - len(found), 0)]:
            add(Known(each, ((index, each.text),)))
    return list(found.items())[:most]


def _of_kind(kind: str, claim: Claim, reply: Reply) -> list[Known]:
    found: dict[object, Known] = {}
    for each in [*(other.known for other in reply.nearest(claim)), *reply.facts(claim)]:
        if each.value.kind == kind:
            found.setdefault((each.value.number, each.value.unit, each.value.minutes), each)
    return list(found.values())


def shifted(when: date, period: Value, sign: int) -> date | None:
    count = sign * period.number
    if period.unit == units.HOURS and count % 24 == 0:
        return shifted(when, replace(period, number=period.number / 24, unit=units.DAYS), sign)
    if count % 1 or abs(count) > 1000 or not 1100 < when.year < 8900:
        return None
    if period.unit == units.WORKDAYS:
        moved: date = np.busday_offset(
            when, int(count), "backward" if sign > 0 else "forward"
        ).item()
        return moved
    if period.unit in (units.DAYS, units.WEEKS):
        return when + timedelta(count * (7 if period.unit == units.WEEKS else 1))
    if period.unit in (units.MONTHS, units.YEARS):
        return when + relativedelta(months=int(count) * (12 if period.unit == units.YEARS else 1))
    return None


def derive_date(claim: Claim, reply: Reply) -> Outcome | None:
    value = claim.value
    for when, working, operands in _reachable(claim, reply):
        day = Day.of(when)
        if any(each.fits(day) or each == (0, 0, day.day) for each in value.days):
            return _derived(f"{working} is {spelled(when)}", _on(value, when), *operands)
    return None


def _reachable(claim: Claim, reply: Reply) -> Iterator[tuple[date, str, list[Known]]]:
    if today := reply.today:
        said = [Known(other.value) for other in beside(claim, reply)]
        said += _of_kind("relative_day", claim, reply) + _of_kind("weekday", claim, reply)
        for each in said:
            if each.value.kind == "relative_day":
                yield today + timedelta(each.value.number), each.value.text, [each]
            elif each.value.kind == "weekday" and (each.sources or _is_said(each.value, reply)):
                ahead = (each.value.number - today.weekday()) % 7
                for weeks, word in ((0, "this"), (1, "next"), (-1, "last")):
                    yield today + timedelta(ahead + 7 * weeks), f"{word} {each.value.text}", [each]
    periods = _of_kind("duration", claim, reply)[:_MOST]
    for (when, known), period, sign in product(_dates(claim, reply, 6), periods, (1, -1)):
        if moved := shifted(when, period.value, sign):
            length = f"{figure(period.value.number)} {period.value.unit.name}"
            yield moved, f"{length} {'after' if sign > 0 else 'before'} {when}", [known, period]


def _is_said(weekday: Value, reply: Reply) -> bool:
    said = (each for text in reply.evidence for each in text.of_kind("weekday"))
    return any(each.number == weekday.number for each in said)


def clock(minutes: int) -> str:
    return f"{minutes // 60 % 24:02}:{minutes % 60:02}"


def derive_time(claim: Claim, reply: Reply) -> Outcome | None:
    periods = [
        (round(minutes), each)
        for each in _of_kind("duration", claim, reply)
        if 1
        <= (minutes := units.convert(each.value.number, each.value.unit, units.MINUTES) or 0)
        < 1440
    ]
    times = _of_kind("time", claim, reply)[:5]
    for time, (minutes, period), sign in product(times, periods[:4], (1, -1)):
        for start in time.value.minutes:
            if (end := (start + sign * minutes) % 1440) in claim.value.minutes:
                way = "after" if sign > 0 else "before"
                working = f"{minutes} minutes {way} {clock(start)} is {clock(end)}"
                return _derived(working, replace(claim.value, minutes=(end,)), time, period)
    return None


def between(a: date, b: date, unit: units.Unit) -> list[float]:
    """The time between two dates. Days may count both ends, and ages only whole years."""
    a, b = sorted((a, b))
    days = (b - a).days
    if unit == units.WORKDAYS:
        return [float(np.busday_count(a, b)), float(np.busday_count(a, b + timedelta(1)))]
    if unit in (units.MONTHS, units.YEARS):
        gap = relativedelta(b, a)
        months = gap.years * 12 + gap.months
        exact = months + gap.days / 30
        return [months, exact] if unit == units.MONTHS else [gap.years, exact / 12]
    return [units.convert(days, units.DAYS, unit) or 0]


def derive_duration(claim: Claim, reply: Reply) -> Outcome | None:
    value = claim.value
    for size, text, operands in _lengths(claim, reply):
        if size and abs(size - value.number) <= value.tolerance + EXACT:
            return _derived(f"{text} is {shown(size, value)}", value, *operands)
    return None


def _lengths(claim: Claim, reply: Reply) -> Iterator[tuple[float, str, list[Known]]]:
    value = claim.value
    unit = value.unit if value.kind == "duration" else header_unit(claim)
    if unit.dimension != "time":
        return
    nights = re.search(r"night|n[aä]cht|nuit|noche|noite|nott|रात|泊|晚", value.text.lower())
    if unit not in (units.SECONDS, units.MINUTES):
        for (a, first), (b, last) in combinations(_dates(claim, reply, 6), 2):
            text = f"{min(a, b)} to {max(a, b)}"
            yield from ((size, text, [first, last]) for size in between(a, b, unit))
            if unit in (units.DAYS, units.WEEKS) and not nights and reply.today not in (a, b):
                days = abs(b - a).days + 1
                yield days / (7 if unit == units.WEEKS else 1), f"{text} inclusive", [first, last]
                if unit == units.DAYS:
                    yield between(a, b, units.WORKDAYS)[1], f"{text} on weekdays", [first, last]
    if unit in (units.MINUTES, units.HOURS):
        for first, last in combinations(_of_kind("time", claim, reply)[:6], 2):
            start, end = min(
                (sorted(pair) for pair in product(first.value.minutes, last.value.minutes)),
                key=lambda pair: pair[1] - pair[0],
            )
            scale = 60 if unit == units.HOURS else 1
            yield (end - start) / scale, f"{clock(start)} to {clock(end)}", [first, last]
            if end - start > 720:
                yield (1440 + start - end) / scale, f"{clock(end)} to {clock(start)}", [first, last]
    for index, length in reply.spans():
        size = units.convert(length.number, length.unit, unit) or 0
        yield size, length.text, [known_total(index, length)]


def header_unit(claim: Claim) -> units.Unit:
    return units.unit_of_field(claim.header)[0]
