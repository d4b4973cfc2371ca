"""Reads the files that the demos are made of, searches them, and prompts a model with them."""

import re
import sqlite3
from contextlib import closing
from importlib.resources import files
from string import Template
from typing import Any

from langchain_core.language_models import LanguageModelLike
from langchain_core.messages import BaseMessage, SystemMessage

_COMMON = frozenset(re.findall(r"\w+", "a an and can did do does how in is many of on the to what"))


def text_file(path: str) -> str:
    return (files(__package__) / path).read_text(encoding="utf-8")


def best_matches(texts: list[str], question: str) -> list[str]:
    """The two that match best, by BM25."""
    words = [word for word in re.findall(r"\w+", question.lower()) if word not in _COMMON]
    with closing(sqlite3.connect(":memory:")) as index:
        index.execute("CREATE VIRTUAL TABLE texts USING fts5(text, tokenize = porter)")
        index.executemany("INSERT INTO texts VALUES (?)", [(text,) for text in texts])
        query = " OR ".join(f'"{word}"' for word in words) or '""'
        best = index.execute("SELECT text FROM texts(?) ORDER BY rank LIMIT 2", [query])
        return [text for (text,) in best]


def ask(model: LanguageModelLike, prompt: str, messages: list[Any], **gaps: str) -> BaseMessage:
    """`prompt` is the path of a system prompt, whose `$gaps` are filled."""
    system = SystemMessage(Template(text_file(prompt)).substitute(gaps).strip())
    reply = model.invoke([system, *messages])
    assert isinstance(reply, BaseMessage)
    return reply
