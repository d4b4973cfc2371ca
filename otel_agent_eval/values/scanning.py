"""Finds the values in a text."""

import re
from functools import cache

from otel_agent_eval.values import units
from otel_agent_eval.values.read_dates import date_at_digit, date_at_month, time_at
from otel_agent_eval.values.read_numbers import number_at, number_at_word
from otel_agent_eval.values.value import QUANTITIES, Day, Value
from otel_agent_eval.values.vocabulary import (
    MORNING_AFTER,
    NUMBERS,
    RELATIVE_DAYS,
    calendar_words,
)

MOST_VALUES = 50_000  # of one text
# Each character becomes one character, so spans hold.
_PLAIN = str.maketrans(
    "０１２３４５６７８９०१२३४५६७८९％：\u2212\u2011\u2019\u2009",  # noqa: RUF001
    "01234567890123456789%:--'\u202f",
)
_ADDRESS = re.compile(
    r"""(?P<email>[\w.+-]{1,64}@[a-z\d-]{1,63}(?:\.[a-z\d-]{1,63}){1,8})
      | (?:https?://|www\.)[^\s<>"'`|)\]\x80-\uffff]{1,2000}
      | (?:[a-z\d-]{1,63}\.){1,5}(?:com|org|net|gov|edu|io|example)\b(?:/[\w./?=&%#-]{0,2000})?""",
    re.VERBOSE | re.ASCII | re.IGNORECASE,
)
_PHONE = re.compile(
    r"""(?<=\+)\d{1,3}(?:[ .-]?\(?\d{1,5}\)?){2,5}(?!\d)
      | (?:1[ .-]\(?)?\d{3}(?:\)\ ?|[.-])\d{3}[.-]\d{4}(?![\d-])
      | \d{3}\ \d{3}\ \d{4}(?!\d) | 0\d{3,4}\ \d{6,7}(?!\d)
      | 0\d{1,4}(?:[ -]\d{2,8}){2,4}(?![\d:/.,-]\d|\d) | 555-\d{4}(?![\d-])""",
    re.VERBOSE,
)
_ID = re.compile(r"[A-Za-z\d]{1,200}(?:(?:[-_]{1,2}|(?<=\d)\.(?=\d))[A-Za-z\d]{1,200}){0,20}")
_LABEL = re.compile(r"0\d+|\d{7,}|\d+(?:\.\d+){2,}|\d+(?:[-_]\d+){2,}|\d{3,}-0\d+")
_WORDS_AND_NUMBER = re.compile(r"[A-Za-z][a-z]{2,}(?:-[a-z]+)*-[1-9]\d{0,3}(?:-[a-z]+)*|x\d+")
_SUFFIX = re.compile(
    r"(?:st|nd|rd|th|er|[xXms])\b|(?:-\d+)?-[A-Za-z]{3}|-\d+(?:\.\d+)?[a-zA-Z]{0,3}$|x\d"
)
_RAND = re.compile(r"R(?:\d{1,3}[,.]\d|\d{3}(?![\w-]))")  # R1 and R4471 are ids
_ISO_PERIOD = re.compile(r"PT(?=\d)(?:(\d{1,4})H)?(?:(\d{1,4})M)?(?:(\d{1,5})S)?\b")
_DECADE = re.compile(r"(?:1[89]|20)\d0s")
_ENDING = re.compile(
    r"(?:(?:\bend(?:ing|s|et)|terminad[ao]|termina|terminant|digits|final|末尾|尾号|下4桁)"
    r"(?: (?:in|with|auf|en|em|par|are))?:? ?#?|[*•·x]{2} ?-?|…|\.\.\.)$",
    re.IGNORECASE,
)
_ORDINAL = re.compile(
    r"(?:(?P<first>^[\s*#(-]*)|\b(?:step|option|passage|source|document|rule|schritt|paso)s? #?)$",
    re.IGNORECASE | re.MULTILINE,
)
_ITEM = re.compile(r"[.)](?:\s|$)")
_PREVIOUS_WORD = re.compile(r"(\w+) $")
_RANGE = re.compile(r" ?(?:[-\u2013~〜]|to|or|and|bis|à|a|e|y|et|und|से) ?")
_THROUGH = re.compile(r" ?(?:[-\u2013~]|to|through|bis|au?|à) ?")
_PART = re.compile(r",? ?(?:and |und |et |y |e )?")
_BRACKETED = "(?<=[(\uff08])[月火水木金土日](?=[)\uff09])"  # a weekday, in Japanese
_SIXTIETHS = ((units.HOURS, units.MINUTES), (units.MINUTES, units.SECONDS))
_PHRASES = {
    "noon": ("time", 720),
    "midday": ("time", 720),
    "midnight": ("time", 0),
    "half an hour": ("duration", 30),
    "an hour and a half": ("duration", 90),
    "an hour": ("duration", 60),
    "a full hour": ("duration", 60),
    "a week": ("duration", 7 * 1440),
    "a fortnight": ("duration", 14 * 1440),
    "day after tomorrow": ("relative_day", 2),
    "day before yesterday": ("relative_day", -2),
    "pasado mañana": ("relative_day", 2),
}


def squash(text: str) -> str:
    """An id without its case and punctuation."""
    return re.sub(r"[\W_]+", "", text).lower()


def scan(text: str) -> list[Value]:
    """The values of a text, in order."""
    plain = text if text.isascii() else text.translate(_PLAIN)
    plain = plain.replace("\\n", " \n")  # a line break that was escaped twice
    values: list[Value] = []
    tokens, words = _tokens()
    at = 0
    while len(values) < MOST_VALUES and (token := tokens.search(plain, at)):
        at, word = token.end(), token[0]
        # Most tokens are words that are no value and start none.
        if word.isalpha() and word.lower() not in words and not _is_joined(plain, at):
            continue
        for value in _read(plain, token):
            if _is_ordinal(value, plain):
                continue
            value.text = text[value.start : value.end]
            value.lead = plain[max(value.start - 32, 0) : value.start].lower()
            value.tail = plain[value.end : value.end + 24].lower()
            at = max(at, value.end)
            _append(values, value, plain, text)
    return values


@cache
def _tokens() -> tuple[re.Pattern[str], frozenset[str]]:
    months, weekdays = calendar_words()
    words = frozenset((*months, *weekdays, *NUMBERS, *RELATIVE_DAYS, *_PHRASES))
    # Those that the last pattern would cut short or pass over.
    special = (w for w in words if (w[0] > "\u3000" and len(w) > 1) or re.search("[ '-]", w))
    listed = "|".join(
        (w if w[0] > "\u3000" else rf"[{w[0]}{w[0].upper()}]{w[1:]}\b")
        for w in sorted(special, key=len, reverse=True)
    )
    return re.compile(rf"{listed}|{_BRACKETED}|[0-9]+|[A-Za-zÀ-ž\u0900-\u0963]+"), words


def _is_ordinal(value: Value, text: str) -> bool:
    """Whether it numbers an item of a list, or points to one."""
    if value.kind != "number" or value.number > 30 or not text[value.start : value.end].isdigit():
        return False
    marker = _ORDINAL.search(text, max(value.start - 12, 0), value.start)
    if marker and marker["first"] is not None:
        return bool(_ITEM.match(text, value.end))
    return bool(marker)


def _is_joined(text: str, end: int) -> bool:
    following = text[end : end + 2]
    return following[:1].isdigit() or (
        len(following) == 2 and following[0] in "-_.@+:" and not following[1].isspace()
    )


def _read(text: str, token: re.Match[str]) -> list[Value]:
    start, end = token.span()
    if found := _ADDRESS.match(text, start):
        address = found[0].rstrip(".,;:!?*")
        key = re.sub(r"^(?:https?://)?(?:www\.)?", "", address.lower()).rstrip("/")
        return [
            Value("email" if found["email"] else "url", "", start, start + len(address), key=key)
        ]
    if "0" <= text[start] <= "9":
        return _at_digit(text, start)
    if token[0] == "T" and text[start - 1 : start].isdigit():
        return []  # between a date and its time
    if token[0] == "PT" and (found := _ISO_PERIOD.match(text, start)):
        minutes = 60 * int(found[1] or 0) + int(found[2] or 0) + int(found[3] or 0) / 60
        return [Value("duration", "", start, found.end(), minutes, units.MINUTES)]
    found = _ID.match(text, start)
    if found and re.search(r"\d", found[0]) and not _WORDS_AND_NUMBER.fullmatch(found[0]):
        is_currency = units.UNITS.get(token[0].lower(), units.PLAIN).dimension == "money"
        if not ((is_currency and text[end].isdigit()) or _RAND.match(text, start)):
            return [_name("id", text, start, found.end())]
    return _at_word(text, start, end)


def _name(kind: str, text: str, start: int, end: int) -> Value:
    return Value(kind, "", start, end, key=squash(text[start:end]))


def _at_digit(text: str, at: int) -> list[Value]:
    if text.startswith(("24/7", "24x7"), at):
        return [_name("id", text, at, at + 4)]
    if values := date_at_digit(text, at) or time_at(text, at):
        return values
    if (phone := _PHONE.match(text, at)) and len(squash(phone[0])) >= 7:
        return [_name("phone", text, at - (text[at - 1 : at] in ("+", "(")), phone.end())]
    number = number_at(text, at)
    whole = _ID.match(text, at)
    assert whole  # it starts with a digit
    if _DECADE.fullmatch(whole[0]):
        return []
    if number.kind == "number" and number.end == whole.end() and whole[0].isdigit():
        if len(whole[0]) >= 2 and _ENDING.search(text, max(at - 20, 0), at):
            return [_name("ending", text, at, whole.end())]
        if text[at - 1 : at] == "#" and len(whole[0]) > 2:
            return [_name("id", text, at, whole.end())]
    if whole.end() > number.end:
        if _LABEL.fullmatch(whole[0]) or not (
            _SUFFIX.match(text, number.end, whole.end()) or number.unit.dimension == "time"
        ):
            return [_name("id", text, at, whole.end())]
    elif number.kind == "number" and number.end == whole.end() and _LABEL.fullmatch(whole[0]):
        number.key = squash(whole[0])
        number.kind = "id" if whole[0].isdigit() else "number"
    return [number]


def _at_word(text: str, start: int, end: int) -> list[Value]:
    months, weekdays = calendar_words()
    word = text[start:end].lower()
    if word in months and (dates := date_at_month(text, start, end, months[word])):
        return dates
    if word in weekdays and (len(word) > 3 or not text[start].islower() or len(text) < 20):
        return [Value("weekday", "", start, end, weekdays[word])]
    if word in RELATIVE_DAYS:
        previous = _PREVIOUS_WORD.search(text, max(start - 8, 0), start)
        if word in ("morgen", "mañana") and previous and previous[1].lower() in MORNING_AFTER:
            return []
        return [Value("relative_day", "", start, end, RELATIVE_DAYS[word])]
    if word in NUMBERS:
        return [number_at_word(text, start, end)]
    if word in _PHRASES:
        kind, n = _PHRASES[word]
        unit = units.MINUTES if kind == "duration" else units.PLAIN
        if unit == units.MINUTES and n >= 1440:
            n, unit = n // (7 * 1440), units.WEEKS
        return [Value(kind, "", start, end, n, unit, minutes=(n,) * (kind == "time"), spelled=True)]
    return []


def _append(values: list[Value], value: Value, plain: str, text: str) -> None:
    """Adds a value, which may complete the last one: "3-5 days", "2 hours 30 minutes"."""
    last = values[-1] if values else None
    if last and last.kind == "weekday":
        gap = plain[last.end : value.start]
        if gap == " " and value.text.isdecimal() and 0 < value.number < 32:
            value.kind, value.days = "date", (Day(0, 0, int(value.number)),)
        elif value.kind == "date" and gap in (" ", ", ", " the "):
            last.unit, last.days = units.LABEL, value.days  # it names that day, and no other
        elif value.kind == "weekday" and _THROUGH.fullmatch(gap):
            last.unit = value.unit = units.LABEL
    elif last and last.kind in QUANTITIES and value.kind in QUANTITIES:
        if last.kind == "number" and _RANGE.fullmatch(plain, last.end, value.start):
            if last.number < value.number and value.start - last.end < 5:
                last.kind, last.unit = value.kind, value.unit
        elif (last.unit, value.unit) in _SIXTIETHS and _PART.fullmatch(
            plain, last.end, value.start
        ):
            last.number, last.unit = last.number * 60 + value.number, value.unit
            last.end, last.text, last.tolerance = value.end, text[last.start : value.end], 0.5
            return
    values.append(value)
