"""Turns evidence (prose, JSON, SQL rows, tables) into short statements that a model can read."""

import ast
import csv
import json
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from otel_agent_eval.judges.claims import (
    TABLE_RULE,
    labelled_row,
    pieces,
    sentence_spans,
    table_cells,
)
from otel_agent_eval.judges.local.quantities import spell_dates

_LONGEST = 400  # characters
_LABEL_WORDS = 3  # of the path to a nested field
_ROW_FIELDS = 12  # a wider object is read field by field


@dataclass(frozen=True, slots=True)
class Statement:
    text: str
    structured: bool = False


def read_statements(text: str) -> list[Statement]:
    data = _parsed(text)
    found = _from_text(text) if data is None else _from_data(data, "")
    return [
        replace(statement, text=spell_dates(statement.text[start:end]))
        for statement in found
        for start, end in pieces(statement.text, 0, len(statement.text), _LONGEST)
    ]


def _parsed(text: str) -> Any:
    """JSON, or Python's repr of rows, as data. None for anything else."""
    if not (text := text.strip()).startswith(("{", "[", "(")):
        return None
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        pass
    try:
        with warnings.catch_warnings(action="ignore"):
            data = _literal(ast.parse(text, mode="eval").body)
    except (ValueError, SyntaxError, RecursionError, MemoryError):
        return None
    return data if isinstance(data, list | dict) else None


def _literal(node: ast.expr | None) -> Any:
    # Like ast.literal_eval, but database drivers also print Decimal('1.5') and date(2024, 5, 1).
    match node:
        case ast.Constant(value):
            return value
        case ast.List(items) | ast.Tuple(items):
            return [_literal(item) for item in items]
        case ast.Dict(keys, values):
            return {str(_literal(k)): _literal(v) for k, v in zip(keys, values, strict=True)}
        case ast.Call(function, arguments, []) if "date" in ast.unparse(function):
            return "-".join(str(_literal(part)).zfill(2) for part in arguments[:3])
        case ast.Call(_, [argument], []):
            return _literal(argument)
        case ast.Call(_, [], fields):
            return {str(field.arg): _literal(field.value) for field in fields}
    return ast.unparse(node) if node else None


def _from_data(data: Any, label: str, *, listed: bool = False) -> Iterator[Statement]:
    if isinstance(data, str) and (inner := _parsed(data)) is not None:
        data = inner
    if isinstance(data, dict):
        short = {key: value for key, value in data.items() if _is_cell(value)}
        if not listed or len(short) > _ROW_FIELDS:
            short = {}
        if short:
            yield _row([_spaced(key) for key in short], list(short.values()), label)
        parent = " ".join(label.split()[-_LABEL_WORDS:])
        for key, value in data.items():
            if key not in short:
                yield from _from_data(value, f"{parent} {_spaced(key)}".strip())
    elif isinstance(data, list):
        if data and all(map(_is_cell, data)):
            yield _row([], data, label)
            return
        if len(data) != 1:
            yield Statement(f"{label or 'results'}: {len(data) or 'none, 0'} found.", True)
        for item in data:
            yield from _from_data(item, label, listed=True)
    elif not _is_cell(data):
        for number, statement in enumerate(_from_text(data)):
            text = f"{label}: {statement.text}" if label and not number else statement.text
            yield replace(statement, text=text)
    else:
        yield Statement(f"{label}: {_cell(data)}." if label else f"{_cell(data)}.", True)


def _from_text(text: str) -> Iterator[Statement]:
    lines = [line for line in text.splitlines() if line.strip()]
    if rows := _delimited(lines):
        yield from (_row([_spaced(name) for name in rows[0]], row) for row in rows[1:])
        return
    header: list[str] = []
    for line, following in zip(lines, [*lines[1:], ""], strict=False):
        if TABLE_RULE.fullmatch(line):
            continue
        if (data := _parsed(line)) is not None:
            yield from _from_data(data, "", listed=True)
        elif "|" in line and len(cells := table_cells(line)) == len(header):
            yield _row(header, cells)
        else:
            header = [_spaced(name) for name in table_cells(line)] if "|" in line else []
            if header and TABLE_RULE.fullmatch(following):
                continue
            line = line.lstrip("#>*-• \t") if re.match(r"\s*[#>*•-]+\s", line) else line
            line = line.replace("**", "")
            bare = len(lines) == 1 and len(line.split()) <= 4  # a tool's "18" or "sunny, 18C"
            fields = len(re.findall(r"\w(?:: |=)\S", line)) >= 2 and len(line) < _LONGEST / 2
            if fields and not re.search(r"[.!?] [A-Z]", line):
                yield Statement(line.strip(), True)
            else:
                yield from (Statement(line[a:b], bare) for a, b in sentence_spans(line))


def _delimited(lines: list[str]) -> list[list[str]]:
    """The rows, if all lines are CSV or TSV under a header of plain names."""
    for delimiter in ",\t":
        if len(lines) > 1 and re.fullmatch(rf"[\w\"()*]+(?:{delimiter}\w[\w ()*\"]*)+", lines[0]):
            try:
                rows = list(csv.reader(lines, delimiter=delimiter))
            except csv.Error:
                continue
            if len({len(row) for row in rows}) == 1:
                return rows
    return []


def _row(header: list[str], values: list[Any], label: str = "") -> Statement:
    text = labelled_row(header, [_cell(value) for value in values])
    return Statement(f"{label}: {text}." if label else f"{text}.", True)


def _is_cell(value: Any) -> bool:
    if isinstance(value, str):
        return len(value) <= 100 and _parsed(value) is None
    return not isinstance(value, dict | list)


def _cell(value: Any) -> str:
    if value is None or isinstance(value, bool):
        return {None: "unknown", True: "yes", False: "no"}[value]
    if value in ("True", "true", "False", "false"):
        return _cell(value.lower() == "true")
    return str(round(value, 6) if isinstance(value, float) else value)


def _spaced(key: str) -> str:
    return re.sub(r"(?<=[a-z]{2})(?=[A-Z])|_+", " ", key).strip().lower()
