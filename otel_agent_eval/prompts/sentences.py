"""A prompt as sentences with slots, which is how prompts are compared."""

import re
from collections.abc import Iterable
from functools import lru_cache

SLOT = "{…}"  # stands for text that a run filled in
_PROPER = r"[A-ZÀ-ÞĀ-ɎΑ-ΩА-Я][\w'’-]*"  # noqa: RUF001
NAME = rf"{_PROPER}(?: (?:v[ao]n |de[lr]? |d[ai] |al |bin )*{_PROPER})*"  # a pattern

_SENTENCE = re.compile(r"(?:\d+\. +)?\S.*?(?:[.!?](?=\s)|[。！？]|$)\s*", re.MULTILINE)  # noqa: RUF001
# Bullets, numbers, quotes and escaped line breaks may stand between the items of one list.
_SLOTS_IN_A_ROW = re.compile(rf"{re.escape(SLOT)}(?:(?:\\n|[^\w\n]|\d)*?{re.escape(SLOT)})+")
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W\d_]+")  # Chinese and Japanese have no spaces
_NUMBERED_LABEL = re.compile(r"^\W*[^\W\d]+ ?#?\d+")
_ALIKE = 0.5
_COMPARED = 50  # the latest families; there may be one for each record


def split(text: str) -> list[str]:
    """Its sentences, each with the white space that follows it. A line break ends one too."""
    return _SENTENCE.findall(merge_slots(text))


def merge_slots(text: str) -> str:
    return _SLOTS_IN_A_ROW.sub(SLOT, text)


def is_blank(sentence: str) -> bool:
    """Whether it is all slot, but for a bullet, a quotation mark or a label such as "[Doc 2]"."""
    return SLOT in sentence and not _WORD.search(_NUMBERED_LABEL.sub("", sentence))


def wording(text: str) -> list[str]:
    """The sentences that someone wrote, with single spaces."""
    return [" ".join(each.split()) for each in split(text) if not is_blank(each)]


@lru_cache(maxsize=4096)
def words(text: str) -> frozenset[str]:
    return frozenset(_WORD.findall(text.lower()))


def are_alike(one: str, other: str) -> bool:
    """Whether one may be an edit of the other."""
    ours, theirs = words(one), words(other)
    return len(ours & theirs) >= _ALIKE * max(len(ours), len(theirs))


def families(texts: Iterable[str]) -> dict[str, str]:
    """For each text, the first that begins with the same sentence, or is alike."""
    found: dict[str, str] = {}
    by_opening: dict[frozenset[str], str] = {}
    heads: list[str] = []
    for text in dict.fromkeys(texts):
        opening = words(first[0]) if (first := _SENTENCE.search(text)) else frozenset()
        head = by_opening.get(opening) if len(opening) > 2 else None
        if head is None:
            head = next((each for each in heads[-_COMPARED:] if are_alike(each, text)), None)
        if head is None:
            heads.append(head := text)
        found[text] = by_opening[opening] = head
    return found
