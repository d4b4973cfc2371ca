"""Reads numbers with their units: $640M equals 640 million dollars, and 23 kg is not 23 lb."""

import math
import re
import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import permutations
from typing import Any

from otel_agent_eval.judges.local.words import FUNCTION_WORDS

_ONES = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen"
_TEENS = "fifteen sixteen seventeen eighteen nineteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_SPELLED = {word: n for n, word in enumerate(f"{_ONES} {_TEENS}".split())} | {
    word: 20 + 10 * n for n, word in enumerate(_TENS.split())
}
_SCALES = {"hundred": 1e2, "thousand": 1e3, "k": 1e3, "million": 1e6, "billion": 1e9, "bn": 1e9}
_MONEY_SCALES = {"m": 1e6, "mn": 1e6, "b": 1e9}  # without a currency, 640m is a length
_CURRENCIES = {
    name: names.split()[0]
    for names in (
        *("$ usd cad aud nzd dollar dollars", "€ eur euro euros", "£ gbp", "¥ jpy cny yen yuan"),
        *("₹ inr rupee rupees", "chf franc francs", "cent cents"),
    )
    for name in names.split()
}
_MEASURES = ("meter", "gram", "second", "kelvin", "liter", "bit", "mph", "watt", "volt", "joule")
_UNIT_ALIASES = {"c": "degC", "f": "degF", "gb": "GB", "mb": "MB", "tb": "TB", "kwh": "kWh"}
# Pounds are money or weight, and "m" is metres, minutes or millions. Pint also knows old measures.
_AMBIGUOUS = ("pound", "m", "pm", "point", "bag", "link", "chain", "hand", "rod", "grain")
_MONTHS = "January February March April May June July August September October November December"
_ISO_DATE = re.compile(r"\b(\d{4})-(0[1-9]|1[0-2])-(\d\d)(?:T|\b)")
_QUANTITY = re.compile(
    rf"""(?<![\d.])(?P<hour>[01]?\d|2[0-4])
        (?: (?:[:.](?P<minute12>[0-5]\d)(?::\d\d)?)?\s?(?P<half>[ap])(?:\.m\.?|m\b)
          | :(?P<minute>[0-5]?\d)(?::\d\d?)?(?!\d) )
      | (?P<minus>(?<![^\s(:=])(?:[-\u2212]|minus\ ))?
        (?P<currency>[$€£¥₹]\ ?|\b(?:usd|cad|aud|nzd|eur|gbp|jpy|cny|inr|chf)\ ?)?
        (?P<number>
          (?: (?P<digits>\d{{1,3}}(?:,\d{{3}}){{1,9}}(?!\d)(?:\.\d+)?|\d{{1,30}}(?:\.\d+)?)
            | \b(?P<word>{"|".join(_SPELLED)})(?:[- ](?P<ones>{"|".join(_ONES.split()[1:10])}))?\b )
          (?:\s?(?P<scale>{"|".join(_SCALES)}|(?(currency)(?:mn?|b)|(?!)))\b)? )""",
    re.VERBOSE | re.IGNORECASE,
)
_UNIT = re.compile(r"[ -]?(?:°\s?|degrees? )?([%$€£¥₹]|[A-Za-z]+(?:/[a-z]+)?)(?![\w'])")
_HEDGE = re.compile(r"(?:about|around|roughly|approximately|nearly|almost|over|than|~)\W*$", re.I)
_ROUGHEST = 0.08  # of a rounded value; "over $100" is no rounding of $50
_MOST_OPERANDS = 12  # among more numbers, some pair gives almost any result

_pint = threading.Lock()


@dataclass(frozen=True, slots=True)
class Quantity:
    text: str  # with its sign and unit
    span: tuple[int, int]
    value: float  # a time of day is in hours on a twelve-hour dial
    unit: str = ""  # a currency, a base unit such as "second", "am" or "pm"
    size: float = 0  # the value in that unit
    tolerance: float = 0  # how far off the value that it was rounded from may be
    spelled: bool = False
    is_time: bool = False

    def has_digits_of(self, other: "Quantity") -> bool:
        theirs = abs(other.value)
        readings = (theirs, theirs * 100) if self.unit == "%" and not other.unit else (theirs,)
        return any(abs(abs(self.value) - each) <= self.tolerance + 1e-9 for each in readings)

    def equals(self, other: "Quantity") -> bool:
        if not (self.unit and other.unit):
            return self.has_digits_of(other)
        slack = self.tolerance * abs(self.size / self.value) if self.value else 0
        converted = not self.has_digits_of(other)  # people round 23 kg to 50 lb
        close = 0.02 if converted and _scale(self) != _scale(other) else 1e-12
        same = math.isclose(abs(self.size), abs(other.size), rel_tol=close, abs_tol=slack)
        return self.unit == other.unit and same


def _scale(quantity: Quantity) -> float:
    return round(quantity.size / quantity.value, 9) if quantity.value else 1


@lru_cache(maxsize=4096)
def quantities(text: str) -> tuple[Quantity, ...]:
    return tuple(
        _time(found) if found["hour"] else _number(found) for found in _QUANTITY.finditer(text)
    )


def mismatch(claimed: Quantity, known: Sequence[Quantity]) -> Quantity | None:
    """A known quantity with the same digits and another unit, if none is equal."""
    if any(map(claimed.equals, known)):
        return None
    alike = (q for q in known if claimed.has_digits_of(q) and _is_money(q) == _is_money(claimed))
    return next((q for q in alike if q.is_time == claimed.is_time), None)


def _is_money(quantity: Quantity) -> bool:
    return quantity.unit in _CURRENCIES


def is_computed(result: Quantity, operands: Iterable[Quantity]) -> bool:
    """Whether one or two steps of arithmetic on the operands give the result."""
    values = list(dict.fromkeys(abs(q.value) for q in operands if q.value and not q.is_time))
    values = values[:_MOST_OPERANDS]
    found = {sum(values), *(value * times for value in values for times in (2, 12))}
    for a, b in permutations(values, 2):
        found |= {a + b, a - b, a * b, a / b, a * b / 100, a + a * b / 100, a - a * b / 100}
    for a, b, c in permutations(values[:6], 3):
        found |= {a + b + c, a * b + c}
    slack = min(result.tolerance, 0.005 * abs(result.value)) + 1e-9
    return any(abs(abs(result.value) - value) <= slack for value in found)


def respelled(claim: str, source: str) -> str:
    """The claim with its numbers as the source writes them. A model takes 1,297 for not 1297."""
    theirs = quantities(source)
    for ours in reversed(quantities(claim)):
        equal = [q for q in theirs if ours.equals(q) and (q.is_time == ours.is_time)]
        if not equal or any(q.text == ours.text for q in equal):
            continue
        if ours.spelled and ours.value == 1 and not ours.unit:
            continue  # "one of them"
        text = equal[0].text
        is_share = ours.unit == "%" and not equal[0].unit and 0 < equal[0].value < ours.value / 50
        if not (
            is_share
            or ours.is_time
            or (ours.unit and equal[0].unit and ours.value * equal[0].value > 0)
        ):
            # The sign and the unit stay the claim's own.
            mine, other = _QUANTITY.search(ours.text), _QUANTITY.search(text)
            if not (mine and other) or abs(abs(equal[0].value) - abs(ours.value)) > ours.tolerance:
                continue
            text = ours.text.replace(mine["number"], other["number"], 1)
        claim = f"{claim[: ours.span[0]]}{text}{claim[ours.span[1] :]}"
    return _with_currency_of(source, claim)


def _with_currency_of(source: str, claim: str) -> str:
    """The model does not know that "€5" is "5 EUR", though it does know the dollar's sign."""
    names = {_CURRENCIES.get(word.lower()): word for word in re.findall(r"[A-Za-z]{3,}", source)}
    for each in reversed(quantities(claim)):
        sign = each.unit
        if sign in each.text and sign in names and sign not in f"${source}":
            amount = each.text.replace(sign, "").strip()
            claim = f"{claim[: each.span[0]]}{amount} {names[sign]}{claim[each.span[1] :]}"
    return claim


def spell_dates(text: str) -> str:
    months = _MONTHS.split()
    return _ISO_DATE.sub(
        lambda d: f"{months[int(d[2]) - 1]} {int(d[3])}, {d[1]}{' ' * d[0].endswith('T')}", text
    )


def _time(found: re.Match[str]) -> Quantity:
    hour, minute = int(found["hour"]), int(found["minute"] or found["minute12"] or 0)
    half = f"{found['half'].lower()}m" if found["half"] else ""
    if 12 < hour < 24:
        half = "pm"
    elif not half and found["hour"].startswith("0"):
        half = "am"
    value = (hour % 12 or 12) + minute / 60
    return Quantity(found[0], found.span(), value, half, value, is_time=True)


def _number(found: re.Match[str]) -> Quantity:
    text, (start, end) = found.string, found.span()
    scale = (_SCALES | _MONEY_SCALES).get((found["scale"] or "").lower(), 1)
    step = 0.0
    if word := found["word"]:
        value = _SPELLED.get(word.lower(), 0) + _SPELLED.get((found["ones"] or "").lower(), 0.0)
    else:
        value = float(digits := found["digits"].replace(",", ""))
        whole, _, decimals = digits.partition(".")
        if not decimals and _HEDGE.search(text[max(start - 20, 0) : start]):
            step = 10.0 ** min(len(whole) - len(whole.rstrip("0")), 15)
        elif decimals or scale > 1 or len(whole) > 1:  # 4 is no fair rounding of 3.5
            step = 10.0 ** -len(decimals)
    value *= -scale if found["minus"] else scale
    unit, factor = _CURRENCIES.get((found["currency"] or "").strip().lower(), ""), 1.0
    if not unit and (after := _UNIT.match(text, end)) and (measure := _unit(after[1])):
        (unit, factor), end = measure, after.end()
    size = value * factor
    tolerance = min(step * scale / 2, _ROUGHEST * abs(value))
    return Quantity(text[start:end], (start, end), value, unit, size, tolerance, bool(word))


@lru_cache(maxsize=4096)
def _unit(word: str) -> tuple[str, float] | None:
    """A unit's base unit and its size in that. None for any other word."""
    lower = word.lower()
    if lower in ("%", "percent"):
        return "%", 1
    if lower in _CURRENCIES:
        return _CURRENCIES[lower], 1
    if lower in FUNCTION_WORDS or (lower.removesuffix("s") in _AMBIGUOUS and lower != "ms"):
        return None
    with _pint:
        registry, bases = _registry()
        for name in (_UNIT_ALIASES.get(lower), word, lower):
            try:
                one = registry.Quantity(1, name or "?")
                base = one.to_base_units()
            except Exception:  # pint raises errors of many types for a word that is no unit
                continue
            if str(base.units) == "kelvin":  # scales with an offset have no common factor
                return str(one.units), 1
            if str(base.units) in bases:
                return str(base.units), float(base.magnitude)
    return None


@cache
def _registry() -> tuple[Any, set[str]]:
    import pint

    registry: Any = pint.UnitRegistry()
    return registry, {str(registry.Quantity(1, name).to_base_units().units) for name in _MEASURES}
