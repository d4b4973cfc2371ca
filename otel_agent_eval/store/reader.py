"""Runs queries on the segments, in a DuckDB of this process that never opens the store's file."""

import os
import tempfile
import threading
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

import duckdb

from otel_agent_eval.model import InputError
from otel_agent_eval.store import catalog
from otel_agent_eval.store.files import garbage_collection, quarantine, segments
from otel_agent_eval.store.files.layout import Layout
from otel_agent_eval.store.schema import Table, tables

T = TypeVar("T")
Parameters = Sequence[Any] | Mapping[str, Any] | None
Snapshot = dict[str, list[Path]]  # each table's segments

_CHECKED_BYTES = 16 * 2**20
_CHANGES = ("ALTER", "CREATE", "CREATE_FUNC", "DELETE", "DROP", "INSERT", "MERGE_INTO", "UPDATE")
_QUERY_FAULTS = (
    duckdb.BinderException,
    duckdb.CatalogException,
    duckdb.ConversionException,
    duckdb.InterruptException,
    duckdb.OutOfMemoryException,
    duckdb.OutOfRangeException,
    duckdb.ParserException,
    duckdb.PermissionException,
)

# A DuckDB that came through a fork has lost its threads, and would wait for them if it were freed.
_inherited: list[duckdb.DuckDBPyConnection] = []


class Reader:
    """Safe to share between threads: each query has a cursor and a list of segments of its own."""

    def __init__(self, layout: Layout, *, settings: str = "") -> None:
        self._layout = layout
        self._process = os.getpid()
        self._opening = threading.Lock()
        self._sound: set[Path] = set()
        self._damaged: set[Path] = set()
        self._absent = [table for table in tables().values() if segments.is_absent(layout, table)]
        self._database = connect(layout)
        if settings:
            self._database.execute(settings)
        quarantine.remind(layout)

    def __del__(self, process: Callable[[], int] = os.getpid) -> None:
        if self._process != process() and hasattr(self, "_database"):
            _inherited.append(self._database)

    @property
    def is_stale(self) -> bool:
        """Whether it came through a fork, or the store has gained a table since it opened."""
        has_gained = not all(segments.is_absent(self._layout, table) for table in self._absent)
        return has_gained or self._process != os.getpid()

    def snapshot(self, *, check_up_to: float = _CHECKED_BYTES) -> Snapshot:
        """The sound segments. A large one is checked only if a query fails."""
        listed = {name: segments.live(self._layout, table) for name, table in tables().items()}
        self._sound = self._sound.intersection(chain(*listed.values()))
        unchecked = set(chain(*listed.values())) - self._sound
        self._check(path for path in unchecked if segments.contents(path).size <= check_up_to)
        return {
            name: [path for path in paths if path not in self._damaged]
            for name, paths in listed.items()
        }

    def run(self, work: Callable[[duckdb.DuckDBPyConnection], T]) -> T:
        """Runs `work` again if a segment went away or proved damaged beneath it."""
        with ExitStack() as pins:
            while True:
                snapshot = self.snapshot()
                try:
                    with self._cursor() as cursor:
                        use(cursor, self._layout, snapshot)
                        return work(cursor)
                except (duckdb.Error, UnicodeDecodeError) as error:
                    if isinstance(error, _QUERY_FAULTS) or not self.recover(snapshot, str(error)):
                        raise InputError(str(error)) from error
                pins.enter_context(garbage_collection.pin(self._layout))  # it may be a long query

    def _cursor(self) -> duckdb.DuckDBPyConnection:
        with self._opening:
            return self._database.cursor()

    def recover(self, snapshot: Snapshot, message: str) -> bool:
        """Whether the segments were at fault, so that a query is worth running again."""
        paths = set(chain(*snapshot.values()))
        if not all(path.exists() for path in paths):
            return True
        self._check({path for path in paths if path.name in message} or paths)
        return not paths.isdisjoint(self._damaged)

    def _check(self, paths: Iterable[Path]) -> None:
        suspects = set(paths) - self._damaged
        self._damaged.update(quarantine.set_aside(self._layout, suspects))
        self._sound = self._sound | suspects


def connect(layout: Layout) -> duckdb.DuckDBPyConnection:
    """An in-memory database with every view. `use` says which segments they read."""
    spill = Path(tempfile.gettempdir()) / f"otel-agent-eval-{uuid.uuid4().hex}"
    connection = duckdb.connect(config={"temp_directory": str(spill)})
    connection.execute(
        "SET GLOBAL TimeZone = 'UTC'; SET GLOBAL parquet_metadata_cache = true; "
        "SET enable_external_file_cache = false"
    )
    use(connection, layout, {name: [] for name in tables()})
    connection.execute(catalog.creation(catalog.definitions(partial(_listed, layout))))
    return connection


def _listed(layout: Layout, table: Table) -> str:
    if segments.is_absent(layout, table):
        return catalog.no_rows(table)
    return catalog.statement("listed_rows", table=table.name)


def use(cursor: duckdb.DuckDBPyConnection, layout: Layout, snapshot: Snapshot) -> None:
    settings = ["SET python_enable_replacements = false"]
    # In a notebook with no ipywidgets the bar is off, and DuckDB refuses even to switch it off.
    if cursor.execute("SELECT current_setting('enable_progress_bar')").fetchall() == [(True,)]:
        settings.append("SET enable_progress_bar = false")
    for name, paths in snapshot.items():
        listed = literals(map(catalog.unglobbed, [layout.folder(name) / segments.EMPTY, *paths]))
        settings.append(f"SET VARIABLE {name}_segments = [{listed}]")
    cursor.execute("; ".join(settings))


def literals(texts: Iterable[str]) -> str:
    return ", ".join(map(catalog.literal, texts))


def execute(cursor: duckdb.DuckDBPyConnection, query: str, params: Parameters) -> None:
    """Runs a user's SQL so that nothing it defines outlives it."""
    statements = cursor.extract_statements(query)
    if not statements:
        raise InputError("the query is empty")
    if statements[-1].type.name in _CHANGES:
        raise InputError(
            "the store's views are read-only. Remove records with `otel-agent-eval prune`, "
            "or open the file with duckdb.connect to keep tables of your own in it"
        )
    cursor.execute("BEGIN")
    cursor.execute(query, params)
