"""Writes the public views out as files that need no store: Parquet, or one DuckDB file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb

from otel_agent_eval.model import InputError
from otel_agent_eval.store import catalog, reader
from otel_agent_eval.store.creation import PORTABLE_FILE
from otel_agent_eval.store.files.layout import Layout
from otel_agent_eval.store.store import Store


def write_parquet(store: Store, target: Path, view: str) -> int:
    """Returns the number of rows."""
    if view not in (known := catalog.public_views()):
        raise InputError(f"no view {view!r}: choose from {', '.join(sorted(known))}")
    copy = f"COPY (FROM {view}) TO {catalog.literal(str(target))} (FORMAT parquet, CODEC zstd)"
    with _frozen(store) as connection:
        return int(connection.execute(copy).fetchall()[0][0])


def write_duckdb(store: Store, target: Path) -> int:
    """A table for each view, all of one moment. Returns their number."""
    version = PORTABLE_FILE["storage_compatibility_version"]
    statements = [
        f"ATTACH {catalog.literal(str(target))} AS copied (STORAGE_VERSION '{version}')",
        *(f"CREATE TABLE copied.{view} AS FROM {view}" for view in catalog.public_views()),
        "DETACH copied",
    ]
    try:
        with _frozen(store) as connection:
            connection.execute("; ".join(statements))
    finally:
        target.with_name(f"{target.name}.wal").unlink(missing_ok=True)
    return len(catalog.public_views())


@contextmanager
def _frozen(store: Store) -> Iterator[duckdb.DuckDBPyConnection]:
    """A database of its own, whose views stay as they are now."""
    layout = Layout(store.path)
    with store._pinned() as files, reader.connect(layout) as connection:
        reader.use(connection, layout, {name: paths[1:] for name, paths in files.items()})
        try:
            yield connection
        except duckdb.IOException as error:
            raise OSError(str(error)) from error
