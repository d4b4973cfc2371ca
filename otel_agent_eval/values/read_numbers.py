"""Reads a number at a place in a text, with its sign, scale and unit."""

import re

from otel_agent_eval.values import units
from otel_agent_eval.values.units import CENTS, MONEY, PLAIN, UNITS, Unit
from otel_agent_eval.values.value import Value
from otel_agent_eval.values.vocabulary import BUSINESS, FILLERS, HEDGES, NUMBERS, SCALES

_DIGITS = re.compile(
    r"""\d{1,3}(?:\ \d{3}){1,5}(?:,\d{1,2}(?!\d)|(?=\ ?(?:[€$£](?!\d)|CHF|kr|zł|km\b)))
      | \d{1,3}(?:[\u202f\xa0']\d{3}){1,5}(?:[.,]\d{1,9})?(?!\d)
      | \d{1,3}(?:,\d{2,3}){0,5},\d{3}(?:\.\d{1,9})?(?!\d)
      | \d{1,3}(?:\.\d{3}){1,5},\d{1,9} | \d{1,3}(?:\.\d{3}){2,5}(?!\d)
      | \d{1,18}(?:\.\d{1,30}(?:e-?\d\d?)?|,\d{1,2}(?!\d|,\d))?""",
    re.VERBOSE,
)
_SPACED = re.compile(r"\d{1,3}(?: \d{3}){1,5}(?![.,]?\d)")
_FRENCH = re.compile(r"[éèàç]|\b(?:les?|des?|du|est|et|vous)\b")
_EASTERN = "|".join(
    sorted((w for w in (*UNITS, *SCALES) if w[0] > "\u3000"), key=len, reverse=True)
)
_NEXT = re.compile(
    rf"[ \u202f\xa0-]?({_EASTERN}|[%℃℉]|[$€£¥₹₩](?!\d)|[°º] ?[CF]\b|km/h"
    r"|[A-Za-zµÀ-ž\u0900-\u0963]{1,20}(?![A-Za-z\d_']))"
)
_BEFORE = re.compile(
    r"(?P<sign>(?<![\w%)])-)?"
    r"(?:(?P<currency>(?<![A-Za-z])(?:[A-Z]{1,2}\$|[A-Z]{3}|Rs|R$)|[$€£¥￥₹₩])\.?[ \xa0]?)?"
    r"(?P<inner>(?<=[$€£¥₹])-)?$"
)
_HEDGE = re.compile(r"(~|≈|約|约|[^\s\d(]+)\.? ?$")
_ONES = re.compile(r"[- ]([a-z]+)\b")
_HOURS = re.compile(r"(\d\d?)h ?(\d\d?)m(?:in)?\b")
_HALF = re.compile(r" and a half|½| ?1/2\b")
_KINDS = {"": "number", "money": "amount", "percent": "percentage", "time": "duration"}
_ROUGHEST = 0.08  # of a rounded value: "over $100" is no rounding of $50


def kind_of(unit: Unit) -> str:
    return "number" if unit in (units.COUNT, units.LABEL) else _KINDS.get(unit.dimension, "measure")


def number_at(text: str, at: int) -> Value:
    if both := _HOURS.match(text, at):
        minutes = int(both[1]) * 60 + int(both[2])
        return Value("duration", "", at, both.end(), minutes, units.MINUTES)
    found = _DIGITS.match(text, at)
    spaced = _SPACED.match(text, at)
    if spaced and _FRENCH.search(text, max(at - 80, 0), at + 80):
        found = spaced
    assert found  # the caller saw a digit
    number, other, decimals = _readings(found[0])
    value = _with_unit(text, at, found.end(), number, decimals)
    if other is not None and number:
        value.other = other * value.number / number
    return value


def number_at_word(text: str, start: int, end: int) -> Value:
    number = NUMBERS[text[start:end].lower()]
    if number >= 20 and (ones := _ONES.match(text, end)) and 0 < NUMBERS.get(ones[1], 0) < 10:
        number, end = number + NUMBERS[ones[1]], ones.end()
    value = _with_unit(text, start, end, number, 0)
    value.spelled = True
    return value


def _readings(digits: str) -> tuple[float, float | None, int]:
    """The likelier value, the other if 1.234 may be in thousands, and the decimal places."""
    if digits.isdigit() or "e" in digits:
        return float(digits), None, 9 * ("e" in digits)
    *groups, last = re.split(r"\D", digits)
    marks = re.sub(r"\d", "", digits)
    whole, fraction = float("".join(groups) + last), float(f"{''.join(groups)}.{last}")
    if marks[-1] not in ".," or (len(marks) > 1 and marks[-1] == marks[0]):
        return whole, None, 0
    if len(marks) == 1 and len(last) == 3 and len(groups[0]) <= 3 and digits[0] != "0":
        if marks == ".":
            return fraction, whole, 3
        return whole, None if last.endswith("0") else fraction, 0
    return fraction, None, len(last)


def _with_unit(text: str, start: int, end: int, number: float, decimals: int) -> Value:
    unit, scale = PLAIN, 1.0
    before = _BEFORE.search(text, max(start - 6, 0), start)
    assert before  # it may be empty
    currency = UNITS.get({"R": "zar"}.get(sign := before["currency"] or "", sign.lower()), PLAIN)
    if currency.dimension == "money":
        unit = currency
    if unit != PLAIN or not before["currency"]:
        start = before.start()
        number *= -1 if before["sign"] or before["inner"] else 1
    if half := _HALF.match(text, end):
        number, decimals, end = number + 0.5, 1, half.end()
    after = _NEXT.match(text, end)
    if after and (size := _scale(after, unit)):
        scale, end = size, after.end()
        after = _NEXT.match(text, end)
    is_cents = after and (after[1].lower() in CENTS - {"minor"} or after[0].lower() in ("p", "c"))
    if after and is_cents and unit == PLAIN:
        unit, scale, end = MONEY, scale / 100, after.end()
    elif after and (named := _unit(after)) and (unit == PLAIN or named[0].dimension == "money"):
        unit, end = named
    step = 10.0**-decimals
    hedge = _HEDGE.search(text, max(start - 16, 0), start)
    if hedged := bool(hedge and hedge[1].lower() in HEDGES):
        while number and not decimals and number % (step * 10) == 0:
            step *= 10
        is_cut = step == 1 and abs(number) >= 100  # "around $2714" for 2714.51
        step *= 1 + bool(is_cut or (hedge and step > 1 and hedge[1].lower() in ("over", "under")))
    # 4 is no fair rounding of 3.5.
    rounded = hedged or decimals or scale > 1 or abs(number) >= 10 or unit == units.PERCENT
    roughest = 0.25 if unit == units.PERCENT or (hedged and step < 10) else _ROUGHEST
    tolerance = min(step / 2, roughest * abs(number)) * scale if rounded else 0
    return Value(kind_of(unit), text[start:end], start, end, number * scale, unit, tolerance)


def _scale(after: re.Match[str], unit: Unit) -> float | None:
    word, joined = after[1], after[0] == after[1]
    if joined and (word in ("M", "B") or (unit != PLAIN and word in ("m", "b"))):
        return 1e6 if word in "Mm" else 1e9
    if joined and word in ("G", "T") and re.search(r"[\d.]\d$", after.string[: after.start()][-2:]):
        return 1e9 if word == "G" else 1e12  # of bytes, but 5G is a network
    return SCALES.get(word.lower())


def _unit(after: re.Match[str]) -> tuple[Unit, int] | None:
    text, business = after.string, False
    for _ in range(2):
        if after[1].lower() in FILLERS and (following := _NEXT.match(text, after.end())):
            business, after = business or after[1].lower() in BUSINESS, following
    word = after[1].replace(" ", "")
    unit = UNITS.get({"Mi": "mib", "Go": "gb", "Mo": "mb"}.get(word, word.lower()))
    if not unit or (word in ("G", "S", "H")) or (word in ("s", "d") and after[0] != word):
        return None
    last = _NEXT.match(text, after.end()) if unit == units.DAYS else None
    if last and last[1].lower() in BUSINESS - {"business", "working"}:
        return units.WORKDAYS, last.end()
    return (units.WORKDAYS if business and unit == units.DAYS else unit), after.end()
