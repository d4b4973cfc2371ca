"""Finds the ids, addresses, amounts and times in a call that nobody gave."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from otel_agent_eval.values import arithmetic, dates, lookup, units
from otel_agent_eval.values.ledger import Ledger
from otel_agent_eval.values.reply import Claim, Reply
from otel_agent_eval.values.scanning import scan, squash
from otel_agent_eval.values.value import Value

# The model's to choose.
_FREE = frozenset(
    """query q search keyword keywords text body message subject title description summary note
    notes reason comment content thought expression sql code_text filename file path limit offset
    page size cursor max min top timeout idempotency pattern filter prompt label tag tags""".split()
)
_POSTAL = frozenset("address address1 address2 street line1 line2 zip postcode postal apt".split())


@dataclass(frozen=True)
class Untraced:
    """A value in a call's arguments that follows from nothing that the model was given."""

    path: str
    value: Any
    kind: str
    reason: str


def untraced_arguments(arguments: Mapping[str, Any], ledger: Ledger) -> list[Untraced]:
    found = []
    for path, key, leaf in _leaves(arguments, "", "", 0):
        for value in _values(key, leaf):
            if not _is_traced(value, ledger):
                reason = f"{path} is {value.text}, which is not in the conversation"
                found.append(Untraced(path, leaf, value.kind, reason))
                break
    return found


def _leaves(data: Any, path: str, key: str, depth: int) -> Iterator[tuple[str, str, Any]]:
    if depth > 20:
        return
    if isinstance(data, Mapping):
        for name, item in data.items():
            yield from _leaves(item, f"{path}.{name}" if path else str(name), str(name), depth + 1)
    elif isinstance(data, list | tuple):
        for n, item in enumerate(data[:200]):
            yield from _leaves(item, f"{path}[{n}]", key, depth + 1)
    elif isinstance(data, str | int | float) and not isinstance(data, bool):
        yield path, key, data


def _values(key: str, leaf: str | float) -> list[Value]:
    words, text = units.field_words(key), str(leaf).strip()
    unit, scale = units.unit_of_field(key)
    if len(text) > 200 or (words and words[-1] in _FREE):
        return []
    if unit.dimension == "money" and re.fullmatch(r"-?\d+(\.\d+)?", text):
        number = float(text) * scale
        return [Value("amount", text, number=number, unit=unit, tolerance=0.005)] if number else []
    values = scan(text)
    if _POSTAL.intersection(words) and "@" not in text:
        parts = re.findall(r"\w*\d\w*", text)
        return [Value("id", part, key=squash(part)) for part in parts]
    if unit == units.LABEL and re.fullmatch(r"#?[\w-]*\d[\w-]*", text) and len(text) > 2:
        return [Value("id", text, key=squash(text))]
    if len(values) == 1 and len(values[0].text) >= len(text) - 1:
        return [each for each in values if each.kind in ("email", "phone")]
    return []


def _is_traced(value: Value, ledger: Ledger) -> bool:
    if lookup.places(value, ledger.evidence):
        return True
    reply = Reply(ledger.evidence, ledger.today, [claim := Claim(value, value.text, 0, 0)])
    if value.kind == "time":
        return bool(dates.derive_time(claim, reply))
    return value.kind == "amount" and bool(arithmetic.derive(claim, reply, chance=0.5))
