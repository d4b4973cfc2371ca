"""The definitions of the views, each after those that it reads."""

import glob
import re
from collections.abc import Callable
from functools import cache
from graphlib import TopologicalSorter
from importlib.resources import files
from pathlib import Path
from string import Template

from otel_agent_eval.store.schema import WRITTEN, Table, tables

_RELATION = re.compile(r"\b(?:FROM|JOIN)\s+(\w+)", re.IGNORECASE)
_SQL_TYPES = {"integer": "BIGINT", "timestamp": "TIMESTAMPTZ", "json": "text"}


@cache
def views() -> dict[str, str]:
    """The SELECT of each file in views/, by name.

    They read `_NAME`, a table without duplicates, and `_NAME_written`, every row of its segments.
    """
    selects = {
        file.name.removesuffix(".sql"): file.read_text(encoding="utf-8").strip().removesuffix(";")
        for file in sorted((files(__package__) / "views").iterdir(), key=lambda file: file.name)
        if file.name.endswith(".sql")
    }
    needs = {
        name: sorted(set(_RELATION.findall(select)) & selects.keys() - {name})
        for name, select in selects.items()
    }
    return {name: selects[name] for name in TopologicalSorter(needs).static_order()}


def public_views() -> list[str]:
    return [name for name in views() if not name.startswith("_")]


def definitions(written: Callable[[Table], str]) -> dict[str, str]:
    """Every view, given the SELECT that reads all the rows of a table."""
    base = {}
    for table in tables().values():
        base[f"_{table.name}_written"] = written(table)
        base[f"_{table.name}"] = statement(
            "latest_rows", table=table.name, key=", ".join(f'"{name}"' for name in table.key)
        )
    return base | views()


def no_rows(table: Table) -> str:
    """Stands for a table that a read-only store lacks."""
    columns = {**table.columns, WRITTEN: "integer"}
    nulls = (f'NULL::{_SQL_TYPES.get(kind, kind)} AS "{name}"' for name, kind in columns.items())
    return f"SELECT {', '.join(nulls)} WHERE false"


def creation(selects: dict[str, str]) -> str:
    return "".join(f'CREATE OR REPLACE VIEW "{name}" AS\n{sql}\n;' for name, sql in selects.items())


def statement(name: str, /, **parts: str) -> str:
    """A file of statements/, with its `@part` gaps filled."""
    return _statement(name).substitute(parts)


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def unglobbed(path: Path) -> str:
    """DuckDB reads every path as a pattern, and a folder may be called `runs[1]`."""
    return glob.escape(path.as_posix())


class _Statement(Template):
    delimiter = "@"  # DuckDB's own parameters take the $


@cache
def _statement(name: str) -> Template:
    file = files(__package__) / "statements" / f"{name}.sql"
    return _Statement(file.read_text(encoding="utf-8"))
