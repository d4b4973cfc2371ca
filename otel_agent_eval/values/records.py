"""Splits a result into records: the objects of JSON or XML, the rows of a table, or lines."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from otel_agent_eval.values.parsing import Numeral, Table, blocks_in, data_in

_DEEPEST = 30
_PAIR = re.compile(r"(?<![\w.])([A-Za-z_][\w.]{0,40})(?:=|['\"]: ?)['\"]?([^\s,;'\")}]{1,80})")
_LABELLED = re.compile(r"\W{0,8}([^\W\d][\w ()%/-]{0,40}): +(\S.{0,40})")


@dataclass(slots=True)
class Record:
    cells: list[tuple[str, str]] = field(default_factory=list)  # a key, or "", and its text
    table: int | None = None  # the list that it is an item of


@dataclass(slots=True)
class Structure:
    records: list[Record] = field(default_factory=list)
    tables: list[str] = field(default_factory=list)  # their names

    def table(self, name: str) -> int:
        self.tables.append(name)
        return len(self.tables) - 1

    def record(self, table: int | None) -> Record:
        self.records.append(Record(table=table))
        return self.records[-1]


def structure(text: str) -> Structure:
    result = Structure()
    if (data := data_in(text)) is not None:
        _walk(result, data, "", result.record(None), 0)
    else:
        _lines(result, text, 0)
    return result


def _walk(result: Structure, data: Any, key: str, record: Record, depth: int) -> None:
    if depth > _DEEPEST or data is None:
        return
    if isinstance(data, dict):
        _object(result, data, key, record, depth)
    elif isinstance(data, list | tuple | set):
        table = result.table(key)
        for item in data:
            row = result.record(table)
            if isinstance(item, list | tuple) and len(item) < 50:  # a row of SQL
                item = {f"{key} {n + 1}": cell for n, cell in enumerate(item)}
            _walk(result, item, key or "value", row, depth + 1)
    elif not isinstance(data, str):
        is_number = isinstance(data, int | float) and not isinstance(data, bool)
        record.cells.append((key, Numeral(data) if is_number else str(data).lower()))
    elif (inner := data_in(data)) is not None:
        _walk(result, inner, key, record, depth + 1)
    elif "\n" in data:
        _lines(result, data, depth + 1)
    else:
        record.cells.append((key, data))


def _object(result: Structure, data: dict[Any, Any], key: str, record: Record, depth: int) -> None:
    items = list(data.values())
    # An object of like objects, or of numbers alone, is a list that has names for its items.
    alike = all(isinstance(item, dict) for item in items)
    numbers = record.table is None and all(isinstance(i, Numeral | int | float) for i in items)
    if len(items) > 1 and (alike or (numbers and key)):
        table = result.table(key)
        for name, item in data.items():
            row = result.record(table)
            row.cells += _key_cells(str(name)) or [("", str(name))]
            # Items share the column that is named before the NUL. Either part may give the unit.
            _walk(result, item, key if alike else f"{key}\0{name}", row, depth + 1)
        return
    for name, item in data.items():
        record.cells += _key_cells(name := str(name))
        _walk(result, item, name, record, depth + 1)


def _key_cells(key: str) -> list[tuple[str, str]]:
    """A key may itself be a value: an id, "30_days" or "Monday"."""
    if not re.search(r"\d|(?<![_ ])(?<!to)day$", key):
        return []
    return [("", key), ("", key.replace("_", " "))] if re.search(r"\d_[a-z]", key) else [("", key)]


def _lines(result: Structure, text: str, depth: int) -> None:
    for block in blocks_in(text):
        if isinstance(block, Table):
            _table(result, block)
            continue
        table = result.table("")
        for line in block:
            if (data := data_in(line)) is not None:
                _walk(result, data, "", result.record(table), depth + 1)
            else:
                result.record(table).cells.extend(_prose(line))


def _table(result: Structure, given: Table) -> None:
    header = given.header or [f"column {n + 1}" for n in range(len(given.rows[0]))]
    if given.header:
        result.record(None).cells.extend(("", cell) for cell in header)
    table = result.table("")
    for row in given.rows:
        cells = result.record(table).cells
        for name, cell in zip(header, row, strict=True):
            cells += _prose(cell) if "=" in cell or ": " in cell else [(name, cell)]


def _prose(line: str) -> Iterator[tuple[str, str]]:
    at = 0
    if "=" in line or "':" in line or '":' in line:
        for pair in _PAIR.finditer(line):
            if not re.search(r"[?&]$", line[at : pair.start()]):
                yield "", line[at : pair.start()]
                yield pair[1], pair[2]
                at = pair.end()
    elif labelled := _LABELLED.fullmatch(line):
        yield "", labelled[1]
        yield f"\0{labelled[1]}", labelled[2]
        return
    yield "", line[at:]
