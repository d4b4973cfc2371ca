"""Finds the words that an LLM quoted in the text that it quoted them from."""

import re

_MARKS = "*_~`"
# What a model loses or adds in copying: white space, Markdown's emphasis and JSON's escapes.
_TOKEN = re.compile(rf"\\[nrt]|([^\s\\{_MARKS}])")
_TYPOGRAPHY = dict(zip("\u2018\u2019\u201c\u201d\u2011\u2013\u2014", "''\"\"---", strict=True))


def find_quote(quote: str, text: str) -> str | None:
    """The passage of `text` that `quote` copies, or None if there is none."""
    wanted, _ = _plain(quote)
    if not any(map(str.isalnum, wanted)):
        return None
    plain, places = _plain(text)
    for match in re.finditer(re.escape(wanted), plain):
        start, end = places[match.start()], places[match.end() - 1] + 1
        if not (_cuts_a_number(text, start) or _cuts_a_number(text, end)):
            return _with_emphasis(text, start, end)
    return None


def _plain(text: str) -> tuple[str, list[int]]:
    """The characters that count, and where each stands."""
    places = [token.start() for token in _TOKEN.finditer(text) if token[1]]
    return "".join(_TYPOGRAPHY.get(text[n]) or text[n].lower()[0] for n in places), places


def _cuts_a_number(text: str, at: int) -> bool:
    return 0 < at < len(text) and text[at - 1 : at + 1].isdecimal()


def _with_emphasis(text: str, start: int, end: int) -> str:
    """Takes in the marks at its ends if it has some inside, which may be their partners."""
    if any(mark in text[start:end] for mark in _MARKS):
        start = len(text[:start].rstrip(_MARKS))
        end = len(text) - len(text[end:].lstrip(_MARKS))
    return text[start:end]
