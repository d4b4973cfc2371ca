"""Deletes whole records, with their scores and ratings, by rewriting their segments.

A prune first notes that it has begun, and gives the traces tombstones. The rest needs only those,
so whoever opens the store next finishes a prune that was killed.
"""

import json
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any

from arro3.core import RecordBatch
from filelock import Timeout

from otel_agent_eval.conventions.problems import logger
from otel_agent_eval.judges import cache
from otel_agent_eval.model import InputError
from otel_agent_eval.store import catalog, summaries
from otel_agent_eval.store.files import garbage_collection, quarantine, receipts, segments
from otel_agent_eval.store.files.durability import published, sync_folder
from otel_agent_eval.store.files.layout import Layout
from otel_agent_eval.store.files.tombstones import Tombstones
from otel_agent_eval.store.schema import WRITTEN, TableSchema, tables

if TYPE_CHECKING:
    from otel_agent_eval.store.reader import Reader

_DECIDING = ("trace_id", "external_id", "app", "session_id", "author", "source", WRITTEN)
_PATIENCE_SECONDS = 3.0
_SESSIONS = (
    "SELECT DISTINCT app, session_id FROM _traces WHERE session_id IS NOT NULL AND trace_id IN"
)


@dataclass(frozen=True)
class PruneFilter:
    """The records that meet every one that is given."""

    before: float | None  # seconds since 1970
    app: str | None
    session_id: str | None
    user_id: str | None = None
    # What the prune found to go with those records. Rated traces that never came get no
    # tombstone, since their spans may be on their way.
    sessions: list[list[str | None]] = field(default_factory=list)  # each an app and an id
    orphans: list[str] = field(default_factory=list)

    @property
    def parameters(self) -> dict[str, Any]:
        before = None if self.before is None else datetime.fromtimestamp(self.before, UTC)
        labels = {"app": self.app, "session_id": self.session_id, "user_id": self.user_id}
        return {"before": before, **labels}

    def are_met_by(self, row: Mapping[str, Any]) -> bool:
        """For a row that has no trace, such as a note on a session."""
        if self.user_id is not None:
            return [row.get("app"), row.get("session_id")] in self.sessions
        return any(value is not None for value in self.parameters.values()) and self._admits(row)

    def takes_annotation(self, row: Mapping[str, Any]) -> bool:
        """Whether to delete an annotation whose trace is kept, or never arrived."""
        is_theirs = self.user_id is not None and (row["source"], row["author"]) == (
            "user",
            self.user_id,
        )
        return row["trace_id"] in self._orphans or (is_theirs and self._admits(row))

    def _admits(self, row: Mapping[str, Any]) -> bool:
        return (
            (self.before is None or row[WRITTEN] < self.before * 1e9)
            and self.app in (None, row.get("app"))
            and self.session_id in (None, row.get("session_id"))
        )

    @cached_property
    def _orphans(self) -> frozenset[str]:
        return frozenset(self.orphans)


def prune(layout: Layout, reader: "Reader", conditions: PruneFilter, *, dry_run: bool) -> int:
    """Returns the number of records."""
    if dry_run:
        return _choose(reader, conditions)[0]
    with _alone(layout):
        count, names = _choose(reader, conditions)
        if conditions.user_id is not None:
            query = f"{_SESSIONS} ({catalog.statement('chosen_trace_ids')})"
            sessions = _rows(reader, query, conditions.parameters)
            conditions = replace(conditions, sessions=list(map(list, sessions)))
        elif conditions.app is None and conditions.session_id is None:
            conditions = replace(conditions, orphans=list(_orphans(reader, conditions)))
        _carry_out(layout, conditions, names)
    if conditions.sessions:
        _warn_of_shared(reader, conditions.sessions)
    return count


def prune_orphans(layout: Layout, reader: "Reader", before: float | None, *, dry_run: bool) -> int:
    """Deletes only the annotations of traces that have no span. Returns their number."""
    with nullcontext() if dry_run else _alone(layout):
        found = _orphans(reader, PruneFilter(before, None, None))
        if found and not dry_run:
            _carry_out(layout, PruneFilter(None, None, None, orphans=list(found)), [])
    return sum(found.values())


def finish_if_abandoned(layout: Layout) -> None:
    """Finishes a killed prune, unless another runs, a long job reads, or the store is read-only."""
    if layout.unfinished_prune.exists():
        with (
            suppress(Timeout, OSError),
            layout.lock("merging", seconds=0),
            layout.lock("summaries", seconds=0),
        ):
            if not garbage_collection.is_pinned(layout):
                _finish(layout)


def restore(layout: Layout, names: Iterable[str]) -> int:
    """Lets pruned traces be stored again. Returns how many of these had been pruned."""
    if not (layout.exists() and (tombstones := Tombstones(layout))):
        return 0
    if pruned := {name for name in names if name in tombstones}:
        with layout.lock("merging"), layout.lock("summaries"):
            _finish(layout)
            Tombstones(layout).remove(pruned)
    return len(pruned)


def survivors(
    table: TableSchema,
    batches: Iterable[RecordBatch],
    tombstones: Tombstones,
    conditions: PruneFilter | None = None,
) -> list[bool]:
    """For each row, whether to keep it. A row with no trace is checked against the filter."""
    deciding = [name for name in _DECIDING if name in table.schema.names]
    known: dict[str, bool] = {}
    keep = []
    for values in segments.values(batches, deciding):
        row = dict(zip(deciding, values, strict=True))
        if (trace_id := row.get("trace_id")) is None:
            is_chosen = conditions is not None and conditions.are_met_by(row)
            keep.append(not is_chosen and row.get("external_id") not in tombstones)
        elif conditions and table.name == "annotations" and conditions.takes_annotation(row):
            keep.append(False)
        else:
            if trace_id not in known:
                known[trace_id] = trace_id not in tombstones
            keep.append(known[trace_id])
    return keep


def forget_replies(tombstones: Tombstones) -> None:
    cache.forget(tombstones.__contains__)


def _choose(reader: "Reader", conditions: PruneFilter) -> tuple[int, list[str]]:
    """The number of records, and every id by which a row may name one of the chosen traces."""
    query = catalog.statement("pruned_traces", chosen=catalog.statement("chosen_trace_ids"))
    rows = _rows(reader, query, conditions.parameters)
    return sum(is_record for _, is_record in rows), [name for name, _ in rows]


def _warn_of_shared(reader: "Reader", sessions: list[list[str | None]]) -> None:
    """The other users' turns of a thread stay, and their prompts may hold the pruned turns."""
    query = "SELECT DISTINCT app, session_id FROM _traces WHERE list_contains($ids, session_id)"
    left = _rows(reader, query, {"ids": [session_id for _, session_id in sessions]})
    if shared := sorted(session_id for app, session_id in left if [app, session_id] in sessions):
        logger.warning(
            "other records of these sessions may still hold the user's words; "
            "prune them with --session-id: %s",
            ", ".join(shared),
        )


def _orphans(reader: "Reader", conditions: PruneFilter) -> dict[str, int]:
    query = catalog.statement("orphaned_annotations")
    return dict(_rows(reader, query, {"before": conditions.parameters["before"]}))


def _rows(reader: "Reader", query: str, parameters: Mapping[str, Any]) -> list[Any]:
    return reader.run(lambda cursor: cursor.execute(query, parameters).fetchall(), query=query)


@contextmanager
def _alone(layout: Layout) -> Iterator[None]:
    with layout.lock("merging"), layout.lock("summaries"):
        _wait_for_readers(layout)
        _finish(layout)
        yield


def _carry_out(layout: Layout, conditions: PruneFilter, tombstones: list[str]) -> None:
    with published(layout.unfinished_prune, layout.drafts) as draft:
        draft.write_text(json.dumps(asdict(conditions)), encoding="utf-8")
    Tombstones(layout).add(tombstones)
    _finish(layout)


def _wait_for_readers(layout: Layout) -> None:
    """An open dashboard pins the store often, and for a moment each time."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while garbage_collection.is_pinned(layout):
        if time.monotonic() >= deadline:
            raise InputError(f"a long job is reading {layout.database}: prune when it has ended")
        time.sleep(0.02)


def _finish(layout: Layout) -> None:
    """Carries out the prune that was begun, if any. The caller holds its two locks."""
    try:
        conditions = PruneFilter(**json.loads(layout.unfinished_prune.read_bytes()))
    except FileNotFoundError:
        return
    tombstones, renamed = Tombstones(layout), {}
    garbage_collection.purge(layout)
    for table in tables().values():
        for segment in segments.live(layout, table):
            if quarantine.set_aside(layout, [segment]):
                continue
            keep = survivors(table, segments.read(segment, table=table), tombstones, conditions)
            if (rest := segments.filtered(layout, segment, keep)) != segment:
                renamed[segment.name] = rest.name if rest else None
                receipts.remove(layout, [segment])
                segment.unlink()
        sync_folder(layout.folder(table.name))
    summaries.remove(layout, tombstones.__contains__, renamed)
    current = (catalog.summaries_folder(), catalog.manifests().name)
    summaries.discard(layout, (f for f in layout.derived_folders() if f.name not in current))
    garbage_collection.purge(layout)
    try:
        forget_replies(tombstones)
    except OSError:  # or each query would rewrite the store again; the next prune tries once more
        layout.unfinished_prune.unlink()
        raise
    layout.unfinished_prune.unlink()
