"""The values of one text of evidence, with the records and lists that they stand in."""

import re
import threading
from collections import defaultdict
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime
from typing import Any

from cachetools import LRUCache, cached

from otel_agent_eval.values import units
from otel_agent_eval.values.read_numbers import kind_of
from otel_agent_eval.values.records import Numeral, Structure, structure
from otel_agent_eval.values.scanning import scan
from otel_agent_eval.values.value import NAMES, QUANTITIES, Day, Value

MOST_CHARACTERS = 1_200_000  # beyond these, a text is only searched for a value as it is written
_TODAY = re.compile(
    r"(?:today|current[ _]?(?:date|time|day)|\bnow\b|heute|aujourd'hui|nous sommes|\bhoy\b"
    r"|oggi|hoje|आज|今日|本日|今天)(?:'s|[\W_]|date|time|is|it|and|ist|der|le|es|è|é|は|是)*$"
)


@dataclass(slots=True)
class Evidence:
    text: str
    lowered: str
    shape: Structure
    by_record: list[list[Value]] = field(default_factory=list)
    quantities: list[Value] = field(default_factory=list)
    by_kind: dict[str, list[Value]] = field(default_factory=lambda: defaultdict(list))
    names: dict[str, Value] = field(default_factory=dict)
    currency: units.Unit = units.MONEY  # of its amounts that have none of their own
    today: date | None = None
    totals: list[Any] | None = None  # worked out when first needed

    def of_kind(self, kind: str) -> list[Value]:
        return self.by_kind.get(kind, [])


@cached(
    LRUCache(4_000_000, lambda read: min(len(read.lowered), 2_000_000) + 200), lock=threading.Lock()
)
def read(text: str) -> Evidence:
    evidence = Evidence(text, text.lower(), structure(text[:MOST_CHARACTERS]))
    currencies = set()
    seen: dict[tuple[str, str], list[Value]] = {}
    for number, record in enumerate(evidence.shape.records):
        evidence.by_record.append(values := [])
        for key, cell in record.cells:
            if key.lower().endswith("currency"):
                currencies.add(units.UNITS.get(cell.lower(), units.MONEY))
            if (found := seen.get((key, cell))) is None:
                found = seen[key, cell] = _cell(key, cell)
                evidence.today = evidence.today or _today(key, cell, found)
            else:
                found = [replace(value) for value in found]
            values += found
        for value in values:
            value.record = number
            evidence.by_kind[value.kind].append(value)
            if value.kind in QUANTITIES:
                evidence.quantities.append(value)
            elif value.kind in NAMES:
                evidence.names.setdefault(value.key, value)
    if len(currencies) == 1 and (only := currencies.pop()).dimension == "money":
        evidence.currency = only
    return evidence


def _cell(key: str, cell: str) -> list[Value]:
    if isinstance(cell, Numeral) or (key and re.fullmatch(r"-?[1-9]\d{6,14}", cell)):
        if not abs(number := float(cell)) < 1e30:
            return []
        values = [Value("number", str(cell), 0, len(cell), number)]
        if 1e9 < number < 3e9 and re.search(r"time|date|_at$|created|^ts$|expir", key):
            return _timestamp(str(cell), number)
    else:
        values = scan(cell)
    for value in values:
        whole = len(cell.strip()) - len(value.text) <= 1
        if whole or value.kind in ("date", "time"):
            value.field = key
        if whole and key and value.kind == "number":
            value.unit, scale = units.unit_of_field(key)
            value.kind, value.number = kind_of(value.unit), value.number * scale
        elif key and value.kind == "time" and value.minutes[0] >= 7 * 60 and len(cell) < 32:
            value.minutes = value.minutes[:1]  # programs use the 24-hour clock
    return values


def _timestamp(text: str, seconds: float) -> list[Value]:
    when = datetime.fromtimestamp(seconds, UTC)
    return [
        Value("date", text, days=(Day.of(when),)),
        Value("time", text, minutes=(when.hour * 60 + when.minute,)),
    ]


def _today(key: str, cell: str, values: list[Value]) -> date | None:
    for n, value in enumerate(values):
        if value.kind != "date" or not value.days[0].year:
            continue
        # A weekday or a time may stand between the words and the date.
        start = value.start
        for earlier in reversed(values[max(n - 2, 0) : n]):
            if earlier.kind in ("weekday", "time") and start - earlier.end < 10:
                start = earlier.start
        lead = f"{key.strip(chr(0))} " if start < 40 else ""
        before = (lead + cell[max(start - 40, 0) : start]).lower()
        if _TODAY.search(before):
            return value.days[0].near(None)
    return None
