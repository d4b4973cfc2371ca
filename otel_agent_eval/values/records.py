"""Splits a result into records: the objects of JSON or XML, the rows of a table, or lines."""

import ast
import csv
import json
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from itertools import groupby
from typing import Any
from xml.etree import ElementTree

_DEEPEST = 30
_LONGEST_REPR = 300_000  # Python's parser needs a hundred times a text's size in memory
_OPENING = re.compile(r"[{[(]|[A-Z]\w{0,60}\(")
_OBJECT = re.compile(r"<([\w.]{1,80})[: ][^<>]{0,200}>")
_RULE = re.compile(r"[\s|:+=-]*")
_SEPARATORS = (re.compile(r"\s?\|\s?"), re.compile(r"\t"), re.compile(r"(?<! ) {2,}"))
_PAIR = re.compile(r"(?<![\w.])([A-Za-z_][\w.]{0,40})(?:=|['\"]: ?)['\"]?([^\s,;'\")}]{1,80})")
_LABELLED = re.compile(r"\W{0,8}([^\W\d][\w ()%/-]{0,40}): +(\S.{0,40})")


class Numeral(str):
    """A number of JSON, as it was written."""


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
    if (data := _data(text)) is not None:
        _walk(result, data, "", result.record(None), 0)
    else:
        _lines(result, text, 0)
    return result


def _data(text: str) -> Any:
    text = text.strip()
    if text.startswith("<") and text.endswith(">") and "<!" not in text:  # so it has no entities
        try:
            return _element(ElementTree.fromstring(f"<all>{text}</all>"))
        except (ElementTree.ParseError, ValueError, RecursionError):
            return None
    if not text.endswith(("}", "]", ")")) or not _OPENING.match(text):
        return None
    try:
        return json.loads(text, parse_float=Numeral, parse_int=Numeral, parse_constant=str)
    except (ValueError, RecursionError):
        pass
    if len(text) > _LONGEST_REPR:
        return None
    # Backslashes would make the parser warn, and <State.SENT: 3> is not Python.
    source = _OBJECT.sub(r"'\1'", re.sub(r"\\[^'\"n]", "  ", text))
    try:
        return _literal(ast.parse(source, mode="eval").body)
    except (ValueError, SyntaxError, TypeError, OverflowError, RecursionError, MemoryError):
        return None


def _element(element: ElementTree.Element) -> Any:
    """The data of XML, in which a repeated tag is a list."""
    text = " ".join(filter(None, [element.text, *(child.tail for child in element)])).strip()
    children = defaultdict(list)
    for child in element:
        children[child.tag].append(_element(child))
    data = {tag: items if len(items) > 1 else items[0] for tag, items in children.items()}
    return {**element.attrib, **data, "": text} if data or element.attrib else text


def _literal(node: ast.expr | None) -> Any:
    """The data of a repr. Nothing is run: an object is read as its arguments."""
    if isinstance(node, ast.List | ast.Tuple | ast.Set):
        return [_literal(each) for each in node.elts]
    if isinstance(node, ast.Dict):
        pairs = zip(node.keys, node.values, strict=True)
        return {str(_literal(key)): _literal(item) for key, item in pairs}
    if isinstance(node, ast.Name | ast.Attribute):
        return ast.unparse(node)
    if not isinstance(node, ast.Call):
        return ast.literal_eval(node or "")
    items = [_literal(each) for each in node.args]
    if (name := ast.unparse(node.func)).endswith(("date", "datetime")) and len(items) >= 3:
        return datetime(*items[:5]).isoformat()[: 10 if name.endswith("date") else 16]
    if len(items) == 1 and not node.keywords:
        return items[0]
    return {f"{name} {chr(97 + n % 26)}": item for n, item in enumerate(items)} | {
        each.arg: _literal(each.value) for each in node.keywords
    }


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
    elif (inner := _data(data)) is not None:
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
            _walk(result, item, key if alike else _inherit(key, str(name)), row, depth + 1)
        return
    for name, item in data.items():
        record.cells += _key_cells(name := str(name))
        _walk(result, item, name, record, depth + 1)


def _key_cells(key: str) -> list[tuple[str, str]]:
    """A key may itself be a value: an id, "30_days" or "Monday"."""
    if not re.search(r"\d|(?<![_ ])(?<!to)day$", key):
        return []
    return [("", key), ("", key.replace("_", " "))] if re.search(r"\d_[a-z]", key) else [("", key)]


def _inherit(key: str, name: str) -> str:
    """Items share the column that is named before the NUL. Either part may give the unit."""
    return f"{key}\0{name}"


def _lines(result: Structure, text: str, depth: int) -> None:
    lines = [line.strip() for line in text.splitlines()]
    split = [(line, _cells(line)) for line in lines if not line or not _RULE.fullmatch(line)]
    for shape, group in groupby(split, lambda each: each[1] and (each[1][0], len(each[1][1]))):
        rows = list(group)
        if shape and len(rows) > 1:
            _table(result, [cells[1] for _, cells in rows if cells])
            continue
        for filled, block in groupby((line for line, _ in rows), bool):
            table = result.table("") if filled else None
            for line in block if filled else ():
                if (data := _data(line)) is not None:
                    _walk(result, data, "", result.record(table), depth + 1)
                else:
                    result.record(table).cells.extend(_prose(line))


def _cells(line: str) -> tuple[int, list[str]] | None:
    if line[:1] in ("{", "["):
        return None
    for n, separator in enumerate(_SEPARATORS):
        if len(cells := separator.split(line.strip("|").strip())) > 1:
            return n, [cell.strip() for cell in cells]
    for n, mark in enumerate(",;", len(_SEPARATORS)):
        is_prose = line.count(f"{mark} ") * 2 >= line.count(mark) and '"' not in line
        if not is_prose and len(line) < 10_000 and re.search(rf"{mark}(?!\s|\d{{3}} )", line):
            return n, next(csv.reader([line], delimiter=mark))
    return None


def _table(result: Structure, rows: list[list[str]]) -> None:
    has_header = not any(re.match(r"\W?\d", cell) or "=" in cell for cell in rows[0])
    header = rows[0] if has_header else [f"column {n + 1}" for n in range(len(rows[0]))]
    if has_header:
        result.record(None).cells.extend(("", cell) for cell in header)
    table = result.table("")
    for row in rows[has_header:]:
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
