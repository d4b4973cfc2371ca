"""Keeps a summary of each trace on disk, so that everyday queries need not read the spans.

The view `_summaries` defines a summary. Its rows are kept in Parquet files, the parts, and each
trace is in one part. A manifest names the parts, and the segments that went into them. A trace
with a row in any other segment is stale, and is computed again from all its rows. So writers
need know nothing of summaries, and a summary that is lost is only made again.
"""

import threading
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from otel_agent_eval.store import catalog
from otel_agent_eval.store.files import garbage_collection, quarantine, segments
from otel_agent_eval.store.files.durability import drafted, published
from otel_agent_eval.store.files.layout import Layout
from otel_agent_eval.store.schema import TableSchema

Snapshot = dict[str, list[Path]]  # each table's segments
Execute = Callable[[str], list[tuple[Any, ...]]]  # gives the rows of some SQL

_ROWS_PER_BATCH = 65_536  # spans and scores
_FULL_PART = 16_384  # traces
_SMALL_PART = 4096  # it is merged into the next part that is written


@dataclass(frozen=True)
class Manifest:
    parts: tuple[Path, ...] = ()
    covered: frozenset[str] = frozenset()  # names of segments

    def uncovered(self, snapshot: Snapshot) -> Snapshot:
        return {
            table: [path for path in snapshot[table] if path.name not in self.covered]
            for table in catalog.SUMMARISED_TABLES
        }


def add_empty(layout: Layout) -> None:
    """The placeholder among the parts."""
    import duckdb

    target = layout.folder(catalog.summaries_folder()) / segments.EMPTY
    with (
        published(target, layout.drafts) as draft,
        duckdb.connect(config={"threads": 1}) as connection,
    ):
        try:
            connection.sql(catalog.no_rows(catalog.SUMMARY_COLUMNS)).to_parquet(str(draft))
        except duckdb.IOException as error:
            raise OSError(str(error)) from error


def latest_manifest(layout: Layout, sound: Callable[[list[Path]], set[Path]]) -> Manifest:
    """An empty one, which covers nothing, if there is none or any of its files is lost."""
    try:
        newest = segments.live(layout, catalog.manifests())[-1:]
        if not newest or not sound(newest):
            return Manifest()
        rows = list(segments.values(segments.read(*newest), ["name", "is_part"]))
    except FileNotFoundError:
        return Manifest()
    folder = layout.folder(catalog.summaries_folder())
    parts = [folder / name for name, is_part in rows if is_part]
    if len(sound(parts)) < len(parts) or not all(part.exists() for part in parts):
        return Manifest()
    return Manifest(tuple(parts), frozenset(name for name, is_part in rows if not is_part))


def update(
    layout: Layout,
    run: Execute,
    snapshot: Snapshot,
    old: Manifest,
    stop: threading.Event | None,
) -> Manifest:
    """Summarises the traces that are stale. The caller holds the summaries lock, and a pin.

    `run` has a database for this alone.
    """
    new = new_segments(layout, snapshot, old)
    files = {f"all_{table}": _listed(layout, table, snapshot[table]) for table in new}
    files |= {f"new_{table}": _listed(layout, table, paths) for table, paths in new.items()}
    files["parts"] = _listed(layout, catalog.summaries_folder(), old.parts)
    run(catalog.statement("stale_traces", size=str(_ROWS_PER_BATCH), **files))
    run(f"CREATE TABLE pending AS {catalog.no_rows(catalog.SUMMARY_COLUMNS)}")
    touched = {name for (name,) in run("FROM touched_parts")}
    batches = run("SELECT DISTINCT number FROM stale ORDER BY number")

    parts = []
    for part in old.parts:
        if part.name in touched or (batches and segments.contents(part).rows < _SMALL_PART):
            rows = f"read_parquet({catalog.file_list([part])}, hive_partitioning = false)"
            run(f"INSERT INTO pending FROM {rows} ANTI JOIN stale USING (trace_id)")
            parts += _write_pending(layout, run, at_least=_SMALL_PART)
        else:
            parts.append(part)
    for (number,) in batches:
        if stop and stop.is_set():
            raise InterruptedError  # the next manifest retires the parts written so far
        _summarise_batch(layout, run, snapshot, number)
        parts += _write_pending(layout, run, at_least=_FULL_PART)
    parts += _write_pending(layout, run, at_least=1)
    # Segments that were merged stay a while in a plain connection's view, and hold nothing new.
    live = {path.name for table in new for path in snapshot[table]}
    merged = segments.merged_into(layout, live)
    return _publish(layout, Manifest(tuple(parts), frozenset(live | merged)))


def new_segments(layout: Layout, snapshot: Snapshot, manifest: Manifest) -> Snapshot:
    """Those with a row that the manifest's summaries lack."""
    return {
        table: [path for path in paths if not _holds_nothing_new(layout, path.name, manifest)]
        for table, paths in manifest.uncovered(snapshot).items()
    }


def remove(
    layout: Layout, is_doomed: Callable[[str], bool], renamed: Mapping[str, str | None]
) -> None:
    """Takes pruned traces out. `renamed` maps each pruned segment to the one with its other rows.

    The caller holds the summaries lock, and purges what this retires.
    """
    old = latest_manifest(layout, quarantine.Verifier(layout).sound)
    parts = []
    for part in old.parts:
        keep = [
            not is_doomed(name) for (name,) in segments.values(segments.read(part), ["trace_id"])
        ]
        parts.append(segments.filtered(layout, part, keep))
    covered = (renamed.get(name, name) for name in old.covered)
    _publish(layout, Manifest(tuple(filter(None, parts)), frozenset(filter(None, covered))))


def discard(layout: Layout, folders: Iterable[Path]) -> None:
    """Empties folders of summaries. With no manifest, a view computes every trace itself."""
    for folder in sorted(folders):  # the manifests sort first
        for file in folder.glob("[0-9]*"):
            (layout.retired / file.name).unlink(missing_ok=True)
            file.unlink(missing_ok=True)


def _holds_nothing_new(layout: Layout, name: str, manifest: Manifest) -> bool:
    """Whether a segment is covered, or was merged from such segments with no row dropped."""
    if name in manifest.covered:
        return True
    sources = garbage_collection.sources_of(layout, name)
    rows = sum(segments.contents(Path(source)).rows for source in sources)
    is_all = bool(sources) and rows == segments.contents(Path(name)).rows
    return is_all and all(_holds_nothing_new(layout, source, manifest) for source in sources)


def _summarise_batch(layout: Layout, run: Execute, snapshot: Snapshot, number: int) -> None:
    """A view at a time, which takes far less memory than one query of them all."""
    found = run(f"FROM homes WHERE number = {number}")
    homes = {source: home for _, source, *home in found}

    def of_batch(table: TableSchema) -> str:
        paths, chosen = snapshot[table.name], "trace_id IN (FROM batch)"
        if table.name == "evaluations":  # one may name its run by another tool's id
            chosen += " OR trace_id IS NULL"
        else:
            files, from_ns, to_ns = homes.get(table.name, ((), 0, 0))
            paths = [paths[file - 1] for file in files]  # file 0 is the empty one
            chosen += f" AND written_ns BETWEEN {from_ns} AND {to_ns}"  # this skips row groups
        source = f"{_listed(layout, table.name, paths)}, {catalog.read_options(layout, table)}"
        return f"FROM read_parquet({source}) WHERE {chosen}"

    batch = f"SELECT trace_id FROM stale WHERE number = {number}"
    run(f"CREATE OR REPLACE TABLE batch AS {batch}")
    selects = catalog.needed(catalog.definitions(of_batch), ["_summaries"])
    summary = selects.pop("_summaries")
    for name, select in selects.items():
        is_wide = name.removeprefix("_").removesuffix("_written") in catalog.SUMMARISED_TABLES
        run(f"CREATE OR REPLACE {'VIEW' if is_wide else 'TABLE'} {name} AS\n{select}")
    run(f"INSERT INTO pending BY NAME FROM (\n{summary}\n)")


def _write_pending(layout: Layout, run: Execute, *, at_least: int) -> list[Path]:
    """Makes a part of the rows that are waiting, if they are enough."""
    if (rows := run("SELECT count(*) FROM pending")[0][0]) < at_least:
        return []
    with drafted(layout.drafts) as draft:
        copy = f"COPY (FROM pending ORDER BY start_time) TO {catalog.literal(str(draft))}"
        run(f"{copy} (FORMAT parquet, CODEC zstd)")
        run("CREATE OR REPLACE TABLE pending AS FROM pending WHERE false")
        size = 10 * draft.stat().st_size  # about what it takes in memory
        written = segments.Contents(rows, size, quarantine.checksum(draft))
        return [segments.place(layout, draft, catalog.summaries_folder(), written)]


def _publish(layout: Layout, manifest: Manifest) -> Manifest:
    table = catalog.manifests()
    rows = [{"name": part.name, "is_part": True} for part in manifest.parts]
    rows += ({"name": name, "is_part": False} for name in manifest.covered)
    superseded = segments.listed(layout, table.name)
    unused = {*segments.listed(layout, catalog.summaries_folder())} - {*manifest.parts}
    if rows:
        newest = segments.add(layout, table, [table.from_rows(rows)], row_bytes=100)
        garbage_collection.retire(layout, [*superseded, *unused], newest)
    else:
        discard(layout, layout.derived_folders())
    return manifest


def _listed(layout: Layout, folder: str, paths: Iterable[Path]) -> str:
    return catalog.file_list([layout.folder(folder) / segments.EMPTY, *paths])
