"""Reduces an error or a claim to its template: the words that stay when the values change."""

import re
from collections.abc import Iterable, Iterator
from http import HTTPStatus

GAP = "…"

_READ = 600  # characters
_MOST_WORDS = 12
_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")
_STATUSES = {str(each.value): each.phrase for each in HTTPStatus if each >= 400}
# A capital marks a name, and after a colon may come anything. These words count even so.
_FAULT_WORDS = frozenset(
    word
    for text in (
        *_STATUSES.values(),
        "aborted already blocked broken busy canceled cancelled cannot closed connection corrupt "
        "deadlock declined denied disabled down duplicate empty exceeded exceeds exhausted exists "
        "expired full illegal insufficient invalid limit lost malformed missing no overloaded "
        "permission quota rate refused rejected reset revoked suspended syntax timed unable "
        "unexpected unknown unreachable",
    )
    for word in re.findall(r"[a-z]{2,}", text.lower())
) - {"for", "many", "too", "in", "long"}
# What an error is often about. At the start of a sentence these too would pass for names.
_SUBJECTS = re.compile(
    "(?:Account|Address|Amount|Booking|Card|Column|Customer|Date|Document|Email|File|Invoice|Item|"
    "Key|Order|Password|Product|Record|Session|Table|Ticket|Token|User)s?"
)
# It is quoted, but it is the message and no value: `ValueError('…')`, or `"message": "…"`.
_MESSAGE = re.compile(
    r"""(?:(?<=Error|ption)\(|["'](?:message|msg|error|detail|reason|code|type)["']: ?)"""
    r"""(["'])(.*?)\1"""
)
_UNITS = "ms|s|sec|second|min|minute|h|hour|day|week|month|year|time|byte|dollar|euro|cent"
_VALUE = re.compile(
    rf"""(?<!\w)(?:'[^']*'|"[^"]*"|`[^`]*`)|<[^>]*>|\[[^]]*\]|\{{\{{.*?\}}\}}|\{{.*"""
    r"|\w+://\S+|[\w.+-]+@[\w.-]+|(?<==)[^\s,;)]+|(?<!\S)[~.]*(?:[/\\][\w.-]+)+"
    rf"|[A-Za-z_#$€£./-]*\d(?:[.,:/-]?[A-Za-z\d_])*(?: (?:{_UNITS})s?\b)?"
    r"|\b[a-z][\w-]*(?:\.[a-z][\w-]+)+\b(?!\.[A-Z])|\b[a-f]{8,}\b"
    r"|(?<=[a-z] )(?:(?:van|von|de[lnr]?|d[aiu]|dos|l[ae]|al|bin)[ -])+(?=[A-Z])"
)
_STATUS = re.compile(
    r"(?i:\b(?:http(?:/[\d.]+)?|status|code|error)\W{1,3}|^|(?<=: ))([45]\d\d)\b(?![.,]\d)"
)
_TOKEN = re.compile(rf"\0\d+|{GAP}|:|[^\W\d]+(?:['-][^\W\d]+)*")
_CODE = re.compile(r"[A-Z]\w+(?:Error|Exception|Timeout|Exceeded|NotFound)|[A-Z]+(?:_[A-Z]+)+")
_ERRNO = re.compile(r"E(?:CONN|ADDR|HOST|NET|NO|TIMED|ACCES|PIPE|PERM)[A-Z]*")


def of_error(text: str, values: Iterable[str] = ()) -> str:
    """`values` are what the step was given, which its error may repeat in any form."""
    text = _without(text.strip()[:_READ].translate(_QUOTES).partition("\n")[0], values)
    # Marked, so that they are not taken for values.
    text = _STATUS.sub(lambda found: _marked_status(found, text), text)
    messages = [found[2] for found in _MESSAGE.finditer(text)]
    parts = [_MESSAGE.sub("", text), *messages]
    return _joined(word for part in parts for word in _words(part, is_error=True))


def of_claim(text: str) -> str:
    return _joined(_words(text[:_READ].translate(_QUOTES), is_error=False))


def key(template: str) -> str:
    """What the templates of one fault share. Neither a gap nor a plural tells two apart."""
    words = template.casefold().replace(GAP, " ").replace(":", " ").split()
    return " ".join(word.removesuffix("s") for word in words if word not in ("a", "an", "and"))


def _marked_status(found: re.Match[str], text: str) -> str:
    is_named = found[0] != found[1]
    phrase = _STATUSES.get(found[1])
    follows = text[found.end() :].lstrip(" :-").startswith((phrase or "\0", "Client", "Server"))
    return f" \0{found[1]}\0" if phrase and (is_named or follows) else found[0]


def _without(text: str, values: Iterable[str]) -> str:
    lower = text.lower()
    present = {each for each in values if each and each.lower() in lower}
    for value in sorted(present, key=lambda each: (-len(each), each)):
        if value.lower() not in _FAULT_WORDS:
            pattern = rf"(?<![A-Za-z\d]){re.escape(value)}(?:'s)?(?![A-Za-z\d])"
            text = re.sub(pattern, GAP, text, flags=re.IGNORECASE)
    return text


def _words(text: str, *, is_error: bool) -> Iterator[str]:
    pieces = re.split(r"\0(\d+)\0", text)
    text = "".join(f"\0{p}" if n % 2 else _VALUE.sub(GAP, p) for n, p in enumerate(pieces))
    n_said, is_tail = 0, False
    for word in _TOKEN.findall(text):
        if word == ":":
            is_tail = is_tail or (is_error and n_said > 1)
            yield word
        elif word[0] == "\0" or (is_error and (_CODE.fullmatch(word) or _ERRNO.fullmatch(word))):
            yield word.lstrip("\0")
        elif word.lower() in _FAULT_WORDS or (not is_tail and _is_plain(word)):
            n_said += word != GAP
            yield word
        else:
            yield GAP


def _is_plain(word: str) -> bool:
    return word == word.lower() or bool(_SUBJECTS.fullmatch(word))


def _joined(words: Iterable[str]) -> str:
    kept: list[str] = []
    n_words = 0
    for word in words:
        if n_words < _MOST_WORDS and [word] != kept[-1:]:
            kept.append(word)
            n_words += word not in (GAP, ":", "a", "an", "and")
    return " ".join(kept).replace(" :", ":").strip(": ")
