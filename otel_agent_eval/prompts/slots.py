"""Finds what one run filled into a prompt: values that it held, the date, and who is asking."""

import calendar
import json
import re
from collections.abc import Collection, Iterator
from datetime import UTC, datetime, timedelta
from os.path import commonprefix

from otel_agent_eval.prompts import sentences

# A prompt's own text and the values in it, by turns. The first and last are its own.
Marked = tuple[str, ...]
Range = tuple[int, int]

_HEAD = 24  # characters that identify a longer value, of which a prompt may hold only the start
_MONTH = "|".join(f"{name[:3]}(?:{name[3:]})?" for name in calendar.month_name[1:])
_WEEKDAY = "|".join(f"{name[:3]}(?:{name[3:]})?" for name in calendar.day_name)
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_DATE = (
    r"\d{4}[-/.年]\d\d?[-/.月]\d\d?日?|\d\d?[-/.]\d\d?[-/.](?:19|20)\d\d|\d\d?/\d\d?/\d\d"
    rf"|(?:{_DAY}\.? (?:of )?(?:{_MONTH})|(?:{_MONTH})\.? {_DAY})\b(?:,? \d{{4}})?"
    rf"|(?:{_MONTH}),? \d{{4}}"
)
_TIME = (
    r"\d\d?(?:(?::\d\d){1,2}(?:\.\d+)?(?: ?[AaPp][Mm])?| ?[AaPp][Mm])"
    r"(?:Z|[+-]\d\d:?\d\d)?(?: (?:UTC|GMT|[A-Z]{1,3}[SDE]T)\b)?"
)
_MOMENT = re.compile(
    rf"(?<!\w)(?=[\dA-Z])(?:(?P<date>(?:(?:{_WEEKDAY}),? )?(?:{_TIME},? (?:on )?)?(?:{_DATE})"
    rf"(?:(?:T|,? (?:at )?){_TIME})?(?: \d{{4}})?(?:,? \(?(?:{_WEEKDAY})\b\)?)?)"
    rf"|{_TIME}|{_WEEKDAY})(?!\w)"
)
# A date after such a word is a rule's. A time or a weekday is one, unless it is said to be now.
_DEADLINE = re.compile(
    r"\b(?:until|before|after|by|from|through|to|between|and|expires?|ends?|starts?|begins?"
    r"|effective|closed|deadline)(?: on| is)?:? $",
    re.IGNORECASE,
)
_NOW = re.compile(r"\b(?:today|now|current\w*|time(?: is|:)|it is|it's)[^.\n]{0,30}$", re.I)
_NUMBERING = re.compile(r"(?:^|(?<=[.:!?] )|(?<=  ))\d\d?[.)] ", re.MULTILINE)
_UUID = re.compile(r"\b(?:[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}|[\da-f]{16,})\b")
_ASKER = re.compile(
    r"(?i:\b(?:(?:talking|speaking|chatting) (?:to|with)|helping|assisting|serving"
    r"|(?:user|customer|client|caller|session|request|account)(?:'s)?[ _]?(?:name|id|e-?mail)"
    r"(?: is|:| =)?|(?:user|customer|client|caller)(?: is(?: called| named)?|:))) "
    rf"(?P<value>[\w.+-]+@[\w.-]*\w|[\w#-]*\d[\w-]*|{sentences.NAME})"
    r"(?=[.,;)\n]| \(| (?:and|who|today|with|from)\b|$)"
)


def marked(text: str, values: Collection[str], at_ns: int) -> Marked:
    """`values` are what the run held. One may be in the prompt by chance, as "30" in "30 days"."""
    found = [
        *_occurrences(text, values),
        *_moments(text, at_ns),
        *(match.span() for match in _UUID.finditer(text)),
        *(match.span("value") for match in _ASKER.finditer(text)),
    ]
    cuts = [0]
    for start, end in sorted(found):
        if start <= cuts[-1] and len(cuts) > 1:
            cuts[-1] = max(cuts[-1], end)
        else:
            cuts += start, end
    return tuple(text[start:end] for start, end in zip(cuts, [*cuts[1:], len(text)], strict=True))


def _occurrences(text: str, values: Collection[str]) -> Iterator[Range]:
    folded = _folded(text)
    for value in {_folded(part) for whole in values for part in _parts(whole)}:
        head, start = value[:_HEAD], -1
        while (start := folded.find(head, start + 1)) >= 0:
            shared = commonprefix([folded[start : start + len(value)], value])  # noqa: RUF071
            end = start + len(shared.rstrip())
            if len(shared) < len(value) and _is_inside(text, end):  # it ran on into other words
                end = max(folded.rfind(" ", start, end), start + _HEAD)
            is_whole = not (_is_inside(text, start) or _is_inside(text, end))
            if len(value) > _HEAD or (is_whole and not _NUMBERING.match(text, start)):
                yield start, end
    passages = "\n".join(" ".join(value.split()) for value in values if len(value) > _HEAD)
    start = 0
    for sentence in sentences.split(text) if passages else ():  # such as a passage's best sentence
        inner = sentence.strip().strip("-*•.…\"' ")
        if len(inner) > _HEAD and inner in passages and (start := text.find(inner, start)) >= 0:
            yield start, start + len(inner)


def _parts(value: str) -> Iterator[str]:
    """The value, its lines, its escaped forms, and each word of a name."""
    for part in (value.strip(), *map(str.strip, value.splitlines())):
        if len(part) > 1 or part.isdigit():
            yield part
    if len(value) > _HEAD or not value.isascii():
        yield from (json.dumps(value)[1:-1], repr(value)[1:-1])
    if len(value) < 40 and value.istitle():
        yield from (word for word in value.split() if len(word) > 2)


def _folded(text: str) -> str:
    """In lower case, and just as long."""
    return text.replace("İ", "I").lower().replace("\n", " ")


def _is_inside(text: str, at: int) -> bool:
    """Whether it would cut a word or a number in two."""
    pair = text[max(at - 1, 0) : at + 1]
    return len(pair) == 2 and pair.isalnum() and pair < "\u3040" and text[at - 2 : at] != "\\n"


def _moments(text: str, at_ns: int) -> Iterator[Range]:
    for match in _MOMENT.finditer(text):
        before = text[max(match.start() - 40, 0) : match.start()]
        is_rule = _DEADLINE.search(before) and not _is_near(match[0], at_ns)
        if not is_rule and (match["date"] or _NOW.search(before)):
            yield match.span()


def _is_near(moment: str, at_ns: int) -> bool:
    today = datetime.fromtimestamp(at_ns / 1e9, UTC).date()
    return any(str(today + timedelta(days)) in moment for days in (-1, 0, 1))
