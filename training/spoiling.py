"""Spoils a true claim in one place, so that its evidence contradicts it."""

import re
from collections.abc import Callable
from random import Random

_OPPOSITES = [
    pair.split("/")
    for pair in [
        "before/after",
        "more/less",
        "minimum/maximum",
        "increase/decrease",
        "increased/decreased",
        "higher/lower",
        "highest/lowest",
        "always/never",
        "with/without",
        "above/below",
        "first/last",
        "opens/closes",
        "included/excluded",
        "includes/excludes",
        "required/optional",
        "allowed/forbidden",
        "won/lost",
        "earlier/later",
        "largest/smallest",
        "most/fewest",
        "weekdays/weekends",
        "monthly/yearly",
        "positive/negative",
        "accepted/rejected",
        "approved/declined",
        "over/under",
        "longer/shorter",
    ]
]
_ALTERNATIVES = [
    group.split()
    for group in (
        "minutes hours days weeks months years",
        "kg lb g oz",
        "km miles",
        "cm inches mm",
        "MB GB TB",
        "Monday Tuesday Wednesday Thursday Friday Saturday Sunday",
        "January February March April June July August September October November December",
    )
]
_NEGATED = re.compile(
    r"\b(?:(can)(?:not|'t)|(is|are|was|were|does|do|has|have|will)(?: not|n't))\b"
)
_AFFIRMED = re.compile(r"\b(?:is|are|was|were|can|will|should|must)\b(?! not|n't|'t)")
_NUMBER = re.compile(r"(?<![\w,.:])[1-9]\d*(?:\.\d+)?(?![,.:]?\w)")
_NAME = re.compile(r"(?<=[a-z,] )[A-Z][a-z]{2,}(?: [A-Z][a-z]+)*")


def negation(claim: str, evidence: str, random: Random) -> str | None:
    if found := _NEGATED.search(claim):
        return _replaced(claim, found.span(), found[1] or found[2])
    if (found := _AFFIRMED.search(claim)) and not re.search(r"\b(?:no|never|only)\b", claim, re.I):
        negated = "cannot" if found[0] == "can" else f"{found[0]} not"
        return _replaced(claim, found.span(), negated)
    return None


def opposite(claim: str, evidence: str, random: Random) -> str | None:
    return _other_word(claim, evidence, random, _OPPOSITES)


def unit(claim: str, evidence: str, random: Random) -> str | None:
    """Another unit, day, month, currency, sign or half of the day."""
    for pattern, others in (
        (r"(?<=\d )(?:am|AM)\b", ["pm"]),
        (r"(?<=\d )(?:pm|PM)\b", ["am"]),
        (r"(?<= )-(?=\d)", [""]),
        (r"\$(?=\d)", ["€", "£"]),
        (r"[€£](?=\d)", ["$"]),
    ):
        found = re.search(pattern, claim)
        if found and found[0].lower() in evidence.lower() and random.random() < 0.6:
            return _replaced(claim, found.span(), random.choice(others))
    return _other_word(claim, evidence, random, _ALTERNATIVES)


def new_number(claim: str, evidence: str, random: Random) -> str | None:
    if not (numbers := _shared_numbers(claim, evidence)):
        return None
    found = random.choice(numbers)
    whole, point, decimals = found[0].partition(".")
    value = int(whole)
    other = random.choice([value + 1, value + 2, value + 5, value + 10, value * 3, value // 2])
    text = f"{other}{point}{decimals}"
    is_known = text in _NUMBER.findall(evidence)
    return None if is_known or not other else _replaced(claim, found.span(), text)


def swapped_number(claim: str, evidence: str, random: Random) -> str | None:
    """A number of the same shape from elsewhere in the evidence."""
    pairs = [
        (ours, theirs)
        for ours in _shared_numbers(claim, evidence)
        for theirs in _NUMBER.findall(evidence)
        if theirs not in claim
        and ("." in theirs) == ("." in ours[0])
        and abs(len(theirs) - len(ours[0])) <= 1
    ]
    if not pairs:
        return None
    ours, theirs = random.choice(pairs)
    return _replaced(claim, ours.span(), theirs)


def swapped_name(claim: str, evidence: str, random: Random) -> str | None:
    ours = [name for name in _NAME.finditer(claim) if name[0] in evidence]
    theirs = [n for n in _NAME.findall(evidence) if not any(w in claim for w in n.split())]
    if not (ours and theirs):
        return None
    return _replaced(claim, random.choice(ours).span(), random.choice(theirs))


SPOILERS: list[Callable[[str, str, Random], str | None]] = [
    *(negation, opposite, unit, new_number, swapped_number, swapped_name)
]


def spoiled(claim: str, evidence: str, random: Random) -> str | None:
    """The claim as one of the spoilers that apply to it leaves it."""
    found = [text for spoil in SPOILERS if (text := spoil(claim, evidence, random))]
    return random.choice(found) if found else None


def _other_word(claim: str, evidence: str, random: Random, groups: list[list[str]]) -> str | None:
    options = [
        _replaced(claim, found.span(), random.choice([other for other in group if other != word]))
        for group in groups
        for word in group
        if (found := re.search(rf"\b{word}\b", claim)) and re.search(rf"\b{word}\b", evidence)
    ]
    return random.choice(options) if options else None


def _shared_numbers(claim: str, evidence: str) -> list[re.Match[str]]:
    return [number for number in _NUMBER.finditer(claim) if number[0] in evidence]


def _replaced(text: str, span: tuple[int, int], new: str) -> str:
    return f"{text[: span[0]]}{new}{text[span[1] :]}"
