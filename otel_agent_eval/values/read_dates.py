"""Reads a date or a time of day at a place in a text."""

import re
from datetime import date

from otel_agent_eval.values.value import Day, Value
from otel_agent_eval.values.vocabulary import calendar_words

_WORD = r"[A-Za-zÀ-ÿ\u0900-\u0963]{2,12}"
_NTH = r"(?:st|nd|rd|th|er|º|°)?"
_TO = r" ?(?:[-\u2013\u2014~〜]|to|and|through|bis|au|al|a|e|et|y|und|से) ?"
_YEAR = r"(?:(?:,? |,| de | del )(?P<year>(?:19|20)\d\d)(?![\d:]))?"
_ENDS = r"(?![\dA-Za-z%]|[:.,]\d\d| ?[ap]\.?m\b)"
_ISO = re.compile(r"(\d{4})([-/.])(\d\d?)\2(\d\d?)(?!\d|-\d)")
_YEAR_MONTH = re.compile(r"((?:19|20)\d\d)-(0[1-9]|1[0-2])(?![\w-])")
_NUMERIC = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)(?!\d|[-/.]\d)")
_SHORT = re.compile(r"(\d\d?)/(\d\d?)(?![\d/])|(\d\d)\.(\d\d)\.(?= [a-z(]|[,)])")
_EASTERN = re.compile(r"(?:(\d{4}) ?年 ?)?(\d\d?) ?月(?: ?(\d\d?) ?[日号])?")
_DAY_FIRST = re.compile(
    rf"(?P<day>\d\d?){_NTH}\.?(?:{_TO}(?P<last>\d\d?){_NTH}\.?)?(?: of | de | |-)"
    rf"(?P<month>{_WORD})(?![\w\u0900-\u0963])"
    rf"(?:\.(?= \d{{4}}))?(?:-(?=\d{{4}})(?P<y>\d+))?{_YEAR}"
)
_MONTH_FIRST = re.compile(
    rf"\.? (?:the )?(?P<day>\d\d?){_NTH}(?:{_TO}(?P<last>\d\d?){_NTH}{_ENDS})?"
    rf"(?:{_ENDS}|(?=,\d{{4}})){_YEAR}"
)
_MONTH_YEAR = re.compile(r"(?:,? | de | of )((?:19|20)\d\d)(?!\d)")
_DAY_ALONE = re.compile(
    r"(?<=[Tt]he )(\d\d?)(?:st|nd|rd|th)\b"
    r"(?![ -](?!at|to|and|or|is|but|same|in|of|if|for|please|so)[a-z])"
)

_HALF = r" ?(?P<half>[AaPp])(?:\.\s?[Mm]\.?|[Mm](?![A-Za-z]))"
_CLOCK = re.compile(
    rf"""(?P<hour>\d\d?)(?:
        (?:[:.](?P<m1>[0-5]\d)(?::\d\d)?)?{_HALF}
      | :(?P<m2>[0-5]\d|0)(?::\d\d(?:\.\d+)?)?(?!\d)(?P<zone>Z|(?<=:\d\d:\d\d)[+-]\d\d:?\d\d)?
      | (?:\.(?P<m3>[0-5]\d))?\ ?(?:Uhr|o'clock|बजे)
      | \ ?h\ ?(?P<m4>[0-5]\d)(?!\d|\ ?m)
      | \ ?[時点](?![間间])(?:(?P<m5>[0-5]?\d)分?|(?P<past>半))?
    )""".replace(" ?(?P<half>", r"\ ?(?P<half>"),
    re.VERBOSE,
)
_BARE_HOUR = re.compile(
    rf"(\d\d?)(?:\.(?P<m1>[0-5]\d))?(?={_TO}\d\d?(?:[:.]\d\d)?(?:{_HALF}| ?Uhr))"
)
_FRENCH_HOUR = re.compile(r"(?:(?<=[àÀ] )|(?<=às )|(?<=dès ))(\d\d?) ?h\b")
_HALF_AFTER = re.compile(
    r" (?:(in the morning|morgens|du matin|de la mañana|da manhã)|in the (?:afternoon|evening)"
    r"|abends|nachmittags|du soir|de la (?:tarde|noche)|da (?:tarde|noite))"
)
_HALF_BEFORE = re.compile(r"(?:(午前|上午|早上|सुबह)|(午後|下午|晚上|शाम|दोपहर|रात)) ?$")


def date_at_digit(text: str, at: int) -> list[Value]:
    """The date that starts here, or the two ends of a range."""
    if found := _ISO.match(text, at):
        return _date(found, at, Day(int(found[1]), int(found[3]), int(found[4])))
    if found := _YEAR_MONTH.match(text, at):
        return _date(found, at, Day(int(found[1]), int(found[2]), 0))
    if found := _EASTERN.match(text, at):
        return _date(found, at, Day(*(int(each or 0) for each in found.groups())))
    if found := _NUMERIC.match(text, at):
        a, b, year = int(found[1]), int(found[3]), int(found[4])
        if year > 99 or found[2] == "/" or len(found[0]) == 8:
            year += 2000 * (year < 100)
            readings = Day(year, b, a), Day(year, a, b)
            return _date(found, at, *readings[: 1 if found[2] == "." else 2])
    if (found := _SHORT.match(text, at)) and len(found[0]) > 3:  # 1/2 and 4/5 are fractions
        a, b = (int(each) for each in found.groups() if each)
        return _date(found, at, Day(0, a, b), Day(0, b, a))
    if (found := _DAY_FIRST.match(text, at)) and (month := _month(found)):
        return _range(found, at, month, int(found["year"] or found["y"] or 0))
    if (found := _DAY_ALONE.match(text, at)) and 0 < int(found[1]) < 32:
        return [Value("date", found[0], at, found.end(), days=(Day(0, 0, int(found[1])),))]
    return []


def _month(found: re.Match[str]) -> int | None:
    word = found["month"]
    # "3 days ago", "2 may apply" and "1 set" name no month.
    if word in ("may", "ago", "set", "out", "gen", "mag", "mar", "march") and not found["year"]:
        return None
    return calendar_words()[0].get(word.lower())


def date_at_month(text: str, start: int, end: int, month: int) -> list[Value]:
    word = text[start:end]
    is_word = word.lower() in ("ago", "set", "out", "gen", "mag")
    if not is_word and (found := _MONTH_FIRST.match(text, end)):
        return _range(found, start, month, int(found["year"] or 0))
    if not is_word and (found := _MONTH_YEAR.match(text, end)):
        return _date(found, start, Day(int(found[1]), month, 0))
    return []


def _range(found: re.Match[str], start: int, month: int, year: int) -> list[Value]:
    first, last = int(found["day"]), int(found["last"] or 0)
    if last <= first:
        end = found.end("day") if last and found.start("day") > start else found.end()
        day = last if last and end == found.end() else first
        return _date(found, start, Day(year, month, day), end=end) if first else []
    return [
        *_date(found, start, Day(year, month, first), end=found.end("day")),
        *_date(found, found.start("last"), Day(year, month, last)),
    ]


def _date(found: re.Match[str], start: int, *readings: Day, end: int = 0) -> list[Value]:
    end = end or found.end()
    days = tuple(dict.fromkeys(filter(_exists, readings)))
    return [Value("date", found.string[start:end], start, end, days=days)] if days else []


def _exists(day: Day) -> bool:
    try:
        date(day.year or 2000, day.month, day.day or 1)
    except ValueError:
        return False
    return True


def time_at(text: str, at: int) -> list[Value]:
    found = _CLOCK.match(text, at) or _BARE_HOUR.match(text, at) or _FRENCH_HOUR.match(text, at)
    if not found:
        return []
    parts, hour = found.groupdict(), int(found[1])
    minute = next((int(v) for k, v in parts.items() if k[0] == "m" and v), 0)
    minute += 30 * bool(parts.get("past"))
    half = (parts.get("half") or "").lower()
    if before := _HALF_BEFORE.search(text, max(at - 7, 0), at):
        half = "a" if before[1] else "p"
    elif after := _HALF_AFTER.match(text, found.end()):
        half = "a" if after[1] else "p"
    if hour > 24 or (half == "a" and hour > 12):
        return []
    if half and hour <= 12:
        hours = [hour % 12 + 12 * (half == "p")]
    elif hour > 12 or found[1][0] == "0" or text[at - 1 : at] == "T":
        hours = [hour % 24]
    else:
        hours = [hour, (hour + 12) % 24]
    minutes = tuple(60 * each + minute for each in hours)
    offset = None
    if zone := (parts.get("zone") or "").replace("Z", "+0000"):
        offset = int(f"{zone[0]}1") * (60 * int(zone[1:3]) + int(zone[-2:]))
    return [Value("time", found[0], at, found.end(), minutes=minutes, offset=offset)]
