"""The content words of a text, for matching a claim with its evidence."""

import re
import unicodedata
from functools import lru_cache
from importlib.resources import files

import snowballstemmer

FUNCTION_WORDS = frozenset(
    files(__package__).joinpath("function_words.txt").read_text(encoding="utf-8").split()
)
UNSPACED = "\u3040-\u9fff"  # Japanese and Chinese, which are matched by pairs of characters
_WORD = re.compile(rf"(?=([{UNSPACED}]{{2}}))|((?:[^\W\d_{UNSPACED}]|[\u0900-\u0963]){{2,}})")
_CONTRACTION = re.compile(r"(?:\b(?:ca|wo))?n['\u2019]t\b|['\u2019](?:s|re|ve|ll|d|m)\b")
_YES_OR_NO = re.compile(
    r"\W*(?:(yes|true|correct|ja|oui|s[íì]|sim)|no|false|incorrect|nein|nee|non|não)"
    r"\s*(?:[,.!:;*\u2014-]|$)",
    re.IGNORECASE,
)


def yes_or_no(text: str) -> tuple[bool | None, str]:
    """Whether it opens with a yes or a no, and the words after that."""
    if found := _YES_OR_NO.match(text):
        return bool(found[1]), text[found.end() :].strip(" .!*\n")
    return None, text


def plain_words(text: str) -> list[str]:
    """Lower case, without accents or contractions."""
    bare = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text))
    return [pair or word for pair, word in _WORD.findall(_CONTRACTION.sub("", bare.casefold()))]


def content_stems(text: str) -> list[str]:
    return [stem(word) for word in plain_words(text) if word not in FUNCTION_WORDS]


def all_stems(text: str) -> set[str]:
    """Also hyphenated words run together, so that Wi-Fi finds WiFi."""
    return {stem(word) for word in plain_words(f"{text} {text.replace('-', '')}")}


@lru_cache(maxsize=65536)
def stem(word: str) -> str:
    # A stemmer keeps state, so threads cannot share one.
    return str(snowballstemmer.stemmer("english").stemWord(word))
