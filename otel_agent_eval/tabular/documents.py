"""Lists the items of a JSON, JSONL or YAML file, each with its place."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import orjson
import yaml

from otel_agent_eval.model import InputError

Items = Iterator[tuple[str, Any]]

TOO_DEEP = "its lists or objects are nested too deeply"


class Numeral(str):
    """A bare word such as 1.10 or 1e3, which as a number would be written another way."""


def jsonl_items(path: Path, text: str) -> Items:
    for number, line in enumerate(text.split("\n"), start=1):
        if line.strip():
            yield f"{path} line {number}", _json(path, line, first_line=number)


def json_items(path: Path, text: str) -> Items:
    return _listed(path, _json(path, text, first_line=1))


def yaml_items(path: Path, text: str) -> Items:
    return _listed(path, read_yaml(str(path), text))


def read_yaml(where: str, text: str) -> Any:
    """A bare word is a number only if that keeps its text: 007, 1.10 and `no` stay text."""
    try:
        documents = yaml.load_all(text, _Loader)
        values = [document for document in documents if document is not None]
    except yaml.YAMLError as error:
        problem = " ".join(str(error).replace('in "<unicode string>", ', "at ").split())
        raise InputError(f"{where}: {problem:.200}") from error
    except RecursionError:
        raise InputError(f"{where}: {TOO_DEEP}") from None
    return values[0] if len(values) == 1 else values


class _Loader(yaml.SafeLoader):  # type: ignore[misc]
    def resolve(self, kind: Any, value: Any, implicit: Any) -> str:
        tag: str = super().resolve(kind, value, implicit)
        if kind is not yaml.ScalarNode or tag.endswith((":null", ":merge")):
            return tag
        return "!json" if implicit[0] else tag

    def construct_mapping(self, node: Any, deep: bool = False) -> dict[str, Any]:
        # A forgotten dash repeats a key, and the later value would silently replace a row.
        keys = [key.value for key, _ in node.value]
        for index, (key, _) in enumerate(node.value):
            if keys.index(key.value) != index:
                raise yaml.MarkedYAMLError(None, None, f'"{key.value}" is repeated', key.start_mark)
        return {str(key): value for key, value in super().construct_mapping(node, deep).items()}


def _bare_word(loader: Any, node: Any) -> Any:
    word = node.value.lower() if node.value in ("True", "False", "TRUE", "FALSE") else node.value
    try:
        value = orjson.loads(word)
    except orjson.JSONDecodeError:
        return node.value
    # PyYAML writes 1e-05 as 1.0e-05.
    if isinstance(value, bool) or repr(value) in (word, word.replace(".0e", "e")):
        return value
    return word if word.isdigit() else Numeral(word)  # digits past 64 bits are an identifier


_Loader.add_constructor("!json", _bare_word)


def _json(path: Path, text: str, *, first_line: int) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        hint = (
            "; a file with one object a line is named .jsonl" if error.msg == "Extra data" else ""
        )
        line = first_line + error.lineno - 1
        raise InputError(
            f"{path} line {line}, column {error.colno}: not JSON ({error.msg}){hint}"
        ) from error
    except RecursionError:
        raise InputError(f"{path} line {first_line}: {TOO_DEEP}") from None


def _listed(path: Path, document: Any) -> Items:
    if isinstance(document, dict):
        lists = [document[key] for key in ("cases", "examples", "rows", "data") if key in document]
        document = lists[0] if len(lists) == 1 else [document]
    if not isinstance(document, list):
        raise InputError(f"{path}: expected a list of objects, not {document!r:.60}")
    return ((f"{path} item {number}", item) for number, item in enumerate(document, start=1))
