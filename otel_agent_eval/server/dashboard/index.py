"""A summary of every record, kept in memory so that a page costs little however large the store.

The store's own views compute it. When segments come or go, only the traces whose rows changed are
computed again.
"""

import hashlib
import tempfile
import threading
import uuid
from collections.abc import Iterable
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import duckdb

from otel_agent_eval.store import Store, catalog
from otel_agent_eval.store.schema import Table

Row = dict[str, Any]
Snapshot = dict[str, list[Path]]

# The tables that a record's summary comes from, and how each names a run by another tool's id.
_SUMMARISED = {"spans": "external_id", "scores": "NULL", "evaluations": "external_id"}


@cache
def statement(name: str, /, **parts: str) -> str:
    """A file of queries/, with its `@part` gaps filled."""
    text = (files(__package__) / "queries" / f"{name}.sql").read_text(encoding="utf-8")
    for gap, part in parts.items():
        text = text.replace(f"@{gap}", part)
    return text


class Index:
    """Safe to share between threads. Queries read its tables in the schema `kept`."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._updating = threading.Lock()
        self._opening = threading.Lock()
        self._database: duckdb.DuckDBPyConnection | None = None
        self._snapshot: Snapshot = {}

    def stamp(self) -> str:
        """Changes whenever the store does."""
        with self._store._pinned() as snapshot:
            return _stamp(snapshot)

    def update(self) -> str:
        """Catches up with the store, and returns its stamp."""
        with self._updating:
            try:
                self._catch_up()
            except duckdb.Error:
                # Reading through the store sets a damaged segment aside.
                for table in _SUMMARISED:
                    self._store.sql(statement("read_every_row", table=table))
                self._catch_up()
            return _stamp(self._snapshot)

    def rows(self, query: str, **params: Any) -> list[Row]:
        with self._cursor() as cursor:
            cursor.execute(query, params)
            names = [column[0] for column in cursor.description or ()]
            return [dict(zip(names, row, strict=True)) for row in cursor.fetchall()]

    def _cursor(self) -> duckdb.DuckDBPyConnection:
        with self._opening:
            if self._database is None:
                spill = Path(tempfile.gettempdir()) / f"otel-agent-eval-{uuid.uuid4().hex}"
                self._database = duckdb.connect(config={"temp_directory": str(spill)})
                self._database.execute(statement("settings"))
            return self._database.cursor()

    def _catch_up(self) -> None:
        with self._store._pinned() as snapshot:
            if snapshot == self._snapshot:
                return
            changed = {name for name in snapshot if snapshot[name] != self._snapshot.get(name)}
            with self._cursor() as cursor:
                cursor.begin()  # pages see all of an update or none of it
                for table, paths in snapshot.items():
                    _read_from(cursor, table, paths)
                if not self._snapshot:
                    cursor.execute(statement("create_ledger"))
                    cursor.execute(catalog.creation(catalog.definitions(_written_rows)))
                if changed & {"annotations", "reviews"}:
                    cursor.execute(statement("copy_annotations"))
                if changed & {"experiments", "experiment_runs"}:
                    cursor.execute(statement("copy_experiments"))
                if changed & _SUMMARISED.keys():
                    self._summarise(cursor, snapshot)
                cursor.commit()
            self._snapshot = snapshot

    def _summarise(self, cursor: duckdb.DuckDBPyConnection, snapshot: Snapshot) -> None:
        for table, alias in _SUMMARISED.items():
            before, now = set(self._snapshot.get(table, ())), set(snapshot[table])
            if added := now - before:
                segments = _listed(map(catalog.unglobbed, added))
                query = statement("note_segments", table=table, alias=alias)
                cursor.execute(query.replace("@segments", segments))
            if gone := [path.name for path in before - now]:
                cursor.execute(statement("note_removals"), {"names": gone})
        cursor.execute(statement("find_stale"))
        if not self._snapshot:
            cursor.execute("SET VARIABLE everything = true")
            cursor.execute(statement("summarise", write="CREATE TABLE", then="AS"))
        elif cursor.execute("FROM stale LIMIT 1").fetchall():
            homes = {name for (name,) in cursor.execute(statement("stale_segments")).fetchall()}
            for table in _SUMMARISED:
                empty, *paths = snapshot[table]
                _read_from(cursor, table, [empty, *(p for p in paths if p.name in homes)])
            cursor.execute(statement("forget_stale"))
            cursor.execute(statement("summarise", write="INSERT INTO", then="BY NAME"))


def _written_rows(table: Table) -> str:
    return statement("stale_rows" if table.name in _SUMMARISED else "all_rows", table=table.name)


def _read_from(cursor: duckdb.DuckDBPyConnection, table: str, paths: list[Path]) -> None:
    cursor.execute(f"SET VARIABLE {table}_segments = {_listed(map(catalog.unglobbed, paths))}")


def _listed(texts: Iterable[str]) -> str:
    return f"[{', '.join(map(catalog.literal, texts))}]"


def _stamp(snapshot: Snapshot) -> str:
    names = (path.name for paths in snapshot.values() for path in paths)
    return hashlib.sha256(" ".join(names).encode()).hexdigest()[:16]
