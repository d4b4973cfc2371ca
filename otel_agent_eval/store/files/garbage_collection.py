"""Deletes merged segments once no running query can still need them.

A plain DuckDB connection lists the files first and opens them later, and we cannot tell when.
So a merged segment is first swapped for a symbolic link, which new listings pass over and old
ones can still open. Only later is it deleted.
"""

import os
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from otel_agent_eval.store.files import receipts, segments
from otel_agent_eval.store.files.durability import published
from otel_agent_eval.store.files.layout import Layout

HIDE_AFTER_SECONDS = 2.0  # by then no listing that missed the merged segment is still going on
KEEP_SECONDS = 30.0
_ABANDONED_DRAFT_SECONDS = 3600.0
_HIDDEN_SUFFIX = ".hidden"


def retire(layout: Layout, sources: list[Path], merged: Path) -> None:
    """Marks segments as merged. Until then their rows are there twice, and the views drop one."""
    receipts.remove(layout, sources)
    note = layout.retired / f"{merged.name}{segments.SOURCES_SUFFIX}"
    with published(note, layout.drafts) as draft:
        lines = (f"{source.parent.name}/{source.name}\n" for source in sources)
        draft.write_text("".join(lines), encoding="utf-8")


def sources_of(layout: Layout, merged: str) -> list[str]:
    """The names of the segments that went into this one, until they are deleted."""
    notes = (layout.retired / f"{merged}{end}" for end in (segments.SOURCES_SUFFIX, _HIDDEN_SUFFIX))
    return [name for _, name in next(filter(None, map(segments.sources, notes)), ())]


def sweep(layout: Layout) -> None:
    """Hides and deletes what has waited long enough. The caller holds the merging lock."""
    pinned = is_pinned(layout)
    for note in _notes(layout):
        age = time.time() - note.stat().st_mtime
        if note.suffix != _HIDDEN_SUFFIX and age >= HIDE_AFTER_SECONDS and _hide(layout, note):
            continue
        if age >= KEEP_SECONDS and not pinned:
            try:
                _delete(layout, note)
            except PermissionError:  # Windows keeps a file that is open
                break
    _delete_drafts(layout, older_than=_ABANDONED_DRAFT_SECONDS)


def purge(layout: Layout) -> None:
    """Deletes all that is retired, at once. The caller holds the merging lock."""
    for note in _notes(layout):
        _delete(layout, note)
    _delete_drafts(layout, older_than=KEEP_SECONDS)


@contextmanager
def drafts_emptied(layout: Layout) -> Iterator[None]:
    """A killed writer leaves rows in its draft. The block must make live writers start again."""
    drafts = list(layout.drafts.glob("*.draft"))
    yield
    for draft in drafts:
        with suppress(FileNotFoundError, PermissionError), draft.open("r+b") as file:
            if file.read(4) == b"PAR1":
                file.truncate(0)


@contextmanager
def pin(layout: Layout) -> Iterator[None]:
    """While this lasts no segment is deleted. It ends with its process, however that dies."""
    marker = layout.pins / f"{uuid.uuid4().hex}.lock"
    with ExitStack() as stack:
        with suppress(OSError), layout.lock("pins"):  # a read-only store is read unpinned
            layout.pins.mkdir(exist_ok=True)
            stack.enter_context(FileLock(marker, thread_local=False))
        yield


def is_pinned(layout: Layout) -> bool:
    if not any(layout.pins.glob("*.lock")):
        return False
    with layout.lock("pins"):
        for marker in layout.pins.glob("*.lock"):
            try:
                with FileLock(marker, timeout=0):
                    pass
            except Timeout:
                return True
            marker.unlink(missing_ok=True)
    return False


def _notes(layout: Layout) -> list[Path]:
    suffixes = (segments.SOURCES_SUFFIX, _HIDDEN_SUFFIX)
    names = os.listdir(layout.retired)  # noqa: PTH208 - thousands of names, few of them notes
    return [layout.retired / name for name in sorted(names) if name.endswith(suffixes)]


def _sources(layout: Layout, note: Path) -> list[Path]:
    return [layout.folder(table) / name for table, name in segments.sources(note)]


def _hide(layout: Layout, note: Path) -> bool:
    """False where the file system has no links. The sources then stay in view until deleted."""
    for source in _sources(layout, note):
        if source.is_symlink() or not source.exists():
            continue
        kept, link = layout.retired / source.name, layout.drafts / f"{source.name}.link"
        try:
            with suppress(FileExistsError):
                kept.hardlink_to(source)
            link.unlink(missing_ok=True)
            link.symlink_to(os.path.relpath(kept, source.parent))
            link.replace(source)
        except OSError:
            return False
    note.touch()
    note.replace(note.with_suffix(_HIDDEN_SUFFIX))
    return True


def _delete(layout: Layout, note: Path) -> None:
    sources = _sources(layout, note)
    receipts.remove(layout, sources)  # again, since a slow writer's may have come late
    for source in sources:
        source.unlink(missing_ok=True)
        (layout.retired / source.name).unlink(missing_ok=True)
    note.unlink()


def _delete_drafts(layout: Layout, *, older_than: float) -> None:
    for draft in layout.drafts.iterdir():
        with suppress(FileNotFoundError, PermissionError):
            if time.time() - draft.lstat().st_mtime >= older_than:
                draft.unlink()
