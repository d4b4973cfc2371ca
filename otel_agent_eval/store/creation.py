"""Makes a store, and brings the views of one that was moved or upgraded up to date."""

import hashlib
import json
from contextlib import suppress

from otel_agent_eval.model import InputError
from otel_agent_eval.store import catalog
from otel_agent_eval.store.files import segments
from otel_agent_eval.store.files.durability import published, sync_folder
from otel_agent_eval.store.files.layout import FORMAT, Layout
from otel_agent_eval.store.schema import Table, tables

# DuckDB 1.x cannot open a file that 2.0 wrote with its defaults.
PORTABLE_FILE = {"storage_compatibility_version": "v1.0.0"}


def prepare(layout: Layout) -> None:
    """Creates whatever is missing. When nothing is, it takes no lock and loads no DuckDB."""
    views = catalog.creation(catalog.definitions(lambda table: _globbed(layout, table)))
    digest = hashlib.sha256(views.encode()).hexdigest()
    is_new = not layout.exists()
    if not is_new and _has_folders(layout) and _has_views(layout, digest):
        return
    if is_new and not layout.root.exists():
        _refuse_foreign_file(layout)
    layout.root.mkdir(parents=True, exist_ok=True)
    with layout.lock("creation"):
        _create_folders(layout)
        if not _has_views(layout, digest) and _write_views(layout, views):
            with published(layout.root / "views.sha256", layout.drafts) as draft:
                draft.write_text(digest, encoding="ascii")


def _globbed(layout: Layout, table: Table) -> str:
    pattern = f"{catalog.unglobbed(layout.folder(table.name))}/**"
    return catalog.statement("globbed_rows", pattern=catalog.literal(pattern))


def _has_folders(layout: Layout) -> bool:
    # Git and some archivers drop empty folders.
    empties = [layout.folder(name) / segments.EMPTY for name in tables()]
    return all(path.exists() for path in (layout.drafts, layout.retired, *empties))


def _has_views(layout: Layout, digest: str) -> bool:
    with suppress(FileNotFoundError):
        stamp = (layout.root / "views.sha256").read_bytes()
        return stamp == digest.encode() and layout.database.stat().st_size > 0
    return False


def _create_folders(layout: Layout) -> None:
    layout.drafts.mkdir(exist_ok=True)
    layout.retired.mkdir(exist_ok=True)
    for table in tables().values():
        empty = layout.folder(table.name) / segments.EMPTY
        if not empty.exists():
            empty.parent.mkdir(parents=True, exist_ok=True)
            segments.add_empty(layout, table)
            sync_folder(empty.parent.parent)
    if not layout.exists():
        with published(layout.format_file, layout.drafts) as draft:
            draft.write_text(json.dumps({"format": FORMAT}) + "\n", encoding="ascii")
        sync_folder(layout.root.parent)


def _write_views(layout: Layout, views: str) -> bool:
    """False if someone has the file open. Our own queries do not need it, so that can wait."""
    import duckdb

    if not layout.database.exists() or layout.database.stat().st_size == 0:
        with (
            published(layout.database, layout.database.parent) as draft,
            duckdb.connect(draft, config={**PORTABLE_FILE}) as connection,
        ):
            connection.execute(f"BEGIN; {views} COMMIT")
        return True
    try:  # in place, because the file may hold tables of the user's own
        with duckdb.connect(layout.database) as connection:
            connection.execute(f"BEGIN; {views} COMMIT")
    except duckdb.Error:
        return False
    return True


def _refuse_foreign_file(layout: Layout) -> None:
    """Views may join a DuckDB file of the user's, but never replace what is in it."""
    import duckdb

    path = layout.database
    if path.is_dir():
        raise InputError(f"{path} is a folder: name a file, such as {path / 'traces.duckdb'}")
    if not path.exists() or path.stat().st_size == 0:
        return
    with path.open("rb") as file:
        if file.read(12)[8:] != b"DUCK":
            raise InputError(f"{path} is not a DuckDB file: name another database")
    try:
        with duckdb.connect(path) as connection:
            names = {name for (name,) in connection.execute("SHOW TABLES").fetchall()}
    except duckdb.Error:  # open in another process
        return
    is_ours = "_spans_written" in names  # a store whose rows were deleted
    if not is_ours and (taken := sorted(names & catalog.views().keys())):
        raise InputError(
            f"{path} is no store to write to: it has its own {', '.join(taken)}. "
            "Name another database"
        )
