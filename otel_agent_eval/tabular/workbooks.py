"""Reads an xlsx workbook's cells as text."""

import datetime
import io
import re
import warnings
from collections import defaultdict
from pathlib import Path
from typing import Any

from otel_agent_eval.model import InputError


def sheets(path: Path, data: bytes) -> dict[str, list[tuple[int, list[str]]]]:
    """The visible sheets by name, each row with its number."""
    import openpyxl  # slow to load

    try:
        with warnings.catch_warnings(action="ignore"):  # of styles and rules that we do not read
            values, formulas = (
                openpyxl.load_workbook(io.BytesIO(data), data_only=only) for only in (True, False)
            )
    except Exception as error:  # openpyxl raises whatever its zip and XML readers raise
        raise InputError(
            f"{path}: not an xlsx workbook, or one with a password ({error})"
        ) from error
    return {
        sheet.title: _grid(path, sheet, formulas[sheet.title])
        for sheet in values.worksheets
        if sheet.sheet_state == "visible"
    }


def _grid(path: Path, sheet: Any, formulas: Any) -> list[tuple[int, list[str]]]:
    rows: dict[int, dict[int, str]] = defaultdict(dict)
    # `iter_rows` would make every cell up to the last that has so much as a format.
    for (row, column), source in formulas._cells.items():
        if source.value is None:
            continue
        cell = sheet.cell(row, column)
        never_computed = source.data_type == "f" and cell.value is None and cell.data_type == "n"
        if cell.data_type == "e" or never_computed:
            raise InputError(
                f'{path} sheet "{sheet.title}" cell {cell.coordinate}: the formula has no '
                f"value ({cell.value or source.value}); put it right and save again"
            )
        if text := _text(cell):
            rows[row][column] = text
    for merged in sheet.merged_cells.ranges:  # a cell merged downwards belongs to each of its rows
        if text := rows.get(merged.min_row, {}).get(merged.min_col, ""):
            for row in filter(rows.__contains__, range(merged.min_row + 1, merged.max_row + 1)):
                rows[row][merged.min_col] = text
    return [
        (row, [cells.get(column, "") for column in range(1, max(cells) + 1)])
        for row, cells in sorted(rows.items())
    ]


def _text(cell: Any) -> str:
    match value := cell.value:
        case None:
            return ""
        case bool():
            return str(value).upper()
        case datetime.datetime():
            return value.isoformat(sep=" ").removesuffix(" 00:00:00")
        case int() | float():
            return _as_shown(value, cell.number_format)
    return re.sub(r"(_x000D_|\r)\n?", "\n", str(value)).strip()


def _as_shown(number: float, number_format: str) -> str:
    # Typing 15% stores 0.15, and a format of 000 shows 7 as 007.
    if number_format.endswith("%"):
        return f"{number * 100:.15g}%"
    if shown := re.fullmatch(r"(0+)(?:\.(0+))?", number_format):
        decimals = len(shown[2] or "")
        if round(number, decimals) == number:
            return f"{number:0{len(number_format)}.{decimals}f}"
    return str(number) if isinstance(number, int) else f"{number:.15g}"
