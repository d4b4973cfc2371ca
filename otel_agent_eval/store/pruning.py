"""Removes whole records, and all that was said of them, by rewriting the segments they are in."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

from otel_agent_eval.model import InputError
from otel_agent_eval.store import catalog
from otel_agent_eval.store.files import garbage_collection, quarantine, segments
from otel_agent_eval.store.files.durability import sync_folder
from otel_agent_eval.store.files.layout import Layout
from otel_agent_eval.store.reader import Reader
from otel_agent_eval.store.schema import WRITTEN, Table, tables

_DECIDING = ("trace_id", "external_id", "app", "session_id", WRITTEN)
_PATIENCE_SECONDS = 3.0


@dataclass(frozen=True)
class Selection:
    """The records that meet every condition given."""

    before: datetime | None
    app: str | None
    session_id: str | None


def prune(layout: Layout, reader: Reader, selection: Selection, *, dry_run: bool) -> int:
    """Returns the number of records."""
    if dry_run:
        return len(_trace_ids(reader, selection))
    with layout.lock("compaction"):
        _wait_for_readers(layout)
        garbage_collection.purge(layout)
        trace_ids = _trace_ids(reader, selection)
        external_ids = _external_ids(reader, trace_ids)
        doomed = partial(_is_doomed, selection, trace_ids, external_ids)
        # Spans go last, because the records are found by them.
        for table in sorted(tables().values(), key=lambda table: table.name == "spans"):
            for segment in segments.live(layout, table):
                _prune_segment(layout, table, segment, doomed)
            sync_folder(layout.folder(table.name))
    return len(trace_ids)


def _wait_for_readers(layout: Layout) -> None:
    """An open dashboard pins the store often, and for a moment each time."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while garbage_collection.is_pinned(layout):
        if time.monotonic() >= deadline:
            raise InputError(f"a long job is reading {layout.database}: prune when it has ended")
        time.sleep(0.02)


def _trace_ids(reader: Reader, selection: Selection) -> set[str]:
    query = catalog.statement("chosen_trace_ids")
    rows = reader.run(lambda cursor: cursor.execute(query, vars(selection)).fetchall())
    return {trace_id for (trace_id,) in rows}


def _external_ids(reader: Reader, trace_ids: set[str]) -> set[str]:
    """The names by which other tools' evaluations know these traces."""
    rows = reader.run(lambda cursor: cursor.execute(catalog.statement("external_ids")).fetchall())
    return {name for trace_id, name in rows if trace_id in trace_ids}


def _prune_segment(
    layout: Layout, table: Table, segment: Path, is_doomed: Callable[[Mapping[str, Any]], bool]
) -> None:
    if quarantine.set_aside(layout, [segment]):
        return
    deciding = [name for name in _DECIDING if name in table.schema.names]
    rows = segments.values(segments.read(segment), deciding)
    keep = [not is_doomed(dict(zip(deciding, row, strict=True))) for row in rows]
    if all(keep):
        return
    if any(keep):
        kept = segments.kept_rows(segments.read(segment), keep)
        segments.add(layout, table, kept, row_bytes=segments.contents(segment).row_bytes)
    segment.unlink()


def _is_doomed(
    selection: Selection, trace_ids: set[str], external_ids: set[str], row: Mapping[str, Any]
) -> bool:
    """A row goes with its trace. One that has no trace is judged by its own columns."""
    if row.get("trace_id") is not None:
        return row["trace_id"] in trace_ids
    return row.get("external_id") in external_ids or (
        (selection.before is None or row[WRITTEN] < selection.before.timestamp() * 1e9)
        and selection.app in (None, row.get("app"))
        and selection.session_id in (None, row.get("session_id"))
    )
