"""Finds segments that were changed or deleted, and lets the rest be read without them."""

import json
import logging
import time
import zlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from otel_agent_eval.store.files import receipts, segments
from otel_agent_eval.store.files.durability import published
from otel_agent_eval.store.files.layout import Layout

logger = logging.getLogger("otel_agent_eval.store")

TRUSTED_SECONDS = 7 * 86_400  # a disk can spoil a file without changing its times
_NOTED_BYTES = 2**20  # a smaller file is checked faster than a note of it is written
_MISSING_SUFFIX = ".missing"

FileState = list[float]  # a file's size, its two times of change, and when it was found sound


def checksum(file: Path) -> int:
    found = 0
    with file.open("rb") as opened:
        while block := opened.read(2**20):
            found = zlib.crc32(block, found)
    return found


def fault(segment: Path) -> str | None:
    """What is wrong with the segment's bytes. Trouble in reaching them is raised instead."""
    if (expected := segments.contents(segment).checksum) is None:
        return "the store did not write it"
    return None if checksum(segment) == expected else "its bytes have changed"


def set_aside(layout: Layout, suspects: Iterable[Path]) -> list[Path]:
    """Returns those of the suspects that are damaged."""
    damaged = []
    for segment in suspects:
        with suppress(FileNotFoundError):
            if reason := fault(segment):
                damaged.append(segment)
                _remove(layout, segment, reason)
    return damaged


def losses(layout: Layout) -> list[str]:
    """A sentence for each segment that lies aside or was deleted, whose rows results lack."""
    unnoted = [path for path in receipts.missing(layout) if not _note_deleted(layout, path)]
    found = [f"{path} is missing, and its rows are left out of results." for path in unnoted]
    for path in sorted(layout.damaged.glob("*.parquet")):
        found.append(
            f"{path} is damaged, and its rows are left out of results. "
            "Delete it to end this warning."
        )
    for note in sorted(layout.damaged.glob(f"*{_MISSING_SUFFIX}")):
        table, _, name = note.stem.partition("-")
        if (segment := layout.folder(table) / f"{name}.parquet").exists():  # it was put back
            receipts.add(layout, segment)
            with suppress(OSError):
                note.unlink()
        else:
            found.append(
                f"{segment} is missing, and its rows are left out of results. "
                f"Restore it from a backup, or delete {note} to end this warning."
            )
    return found


def remind(layout: Layout) -> None:
    """Results are incomplete for as long as a loss lasts, so each reader is told."""
    for loss in losses(layout):
        logger.warning("%s", loss)


class Verifier:
    """Checks each segment once, and again when its file changes or the check grows old.

    Checks of large segments are noted on disk, so that the next process need not repeat them.
    """

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._checks: dict[str, FileState] = {}
        self._damaged: dict[Path, FileState | None] = {}  # where the store is read-only, they stay

    def sound(self, paths: Iterable[Path], *, afresh: bool = False) -> set[Path]:
        states = {path: _state(path) for path in paths}
        due = [path for path, state in states.items() if afresh or self._is_due(path, state)]
        if large := [path for path in due if (states[path] or [0])[0] > _NOTED_BYTES]:
            self._checks = self._checks | self._noted()
            due = [path for path in due if afresh or self._is_due(path, states[path])]
        damaged = set_aside(self._layout, due)
        self._damaged = self._damaged | {path: states[path] for path in damaged}
        if due:
            passed = (path for path in due if path not in damaged)
            checks = self._checks | {p.name: [*(states[p] or ()), time.time()] for p in passed}
            self._checks = {name: check for name, check in checks.items() if _is_recent(check)}
            if not set(large).isdisjoint(due):
                self._note()
        return {path for path, state in states.items() if self._damaged.get(path, ()) != state}

    def _is_due(self, path: Path, state: FileState | None) -> bool:
        if self._damaged.get(path, ()) == state:
            return False
        check = self._checks.get(path.name)
        return check is None or check[:-1] != state or not _is_recent(check)

    def _noted(self) -> dict[str, FileState]:
        try:
            noted = json.loads(self._layout.verified.read_bytes())
            return {name: check for name, check in noted.items() if _is_recent(check)}
        except (OSError, ValueError, AttributeError, LookupError, TypeError):
            return {}  # then the segments are only checked again

    def _note(self) -> None:
        large = {name: check for name, check in self._checks.items() if check[0] > _NOTED_BYTES}
        with suppress(OSError), published(self._layout.verified, self._layout.drafts) as draft:
            draft.write_text(json.dumps(large), encoding="utf-8")


def _remove(layout: Layout, segment: Path, reason: str) -> None:
    is_derived, place = segment.parent in layout.derived_folders(), segment
    with suppress(OSError):  # a store that is read-only is read without it all the same
        _outdate_summaries(layout)
        if is_derived:
            segment.unlink(missing_ok=True)
        else:
            receipts.remove(layout, [segment])
            place = segment.replace(_aside(layout, segment))
    if not is_derived:
        logger.warning("%s is damaged (%s). Its rows are left out of results.", place, reason)


def _note_deleted(layout: Layout, segment: Path) -> bool:
    """False if the store is read-only."""
    try:
        _outdate_summaries(layout)
        _aside(layout, segment).with_suffix(_MISSING_SUFFIX).touch()
        receipts.remove(layout, [segment])
    except OSError:
        return False
    return True


def _outdate_summaries(layout: Layout) -> None:
    """They were made with rows that are now lost. Without a manifest, they are made again."""
    for manifest in layout.root.glob("tables/manifests_*/[0-9]*.parquet"):
        manifest.unlink(missing_ok=True)


def _aside(layout: Layout, segment: Path) -> Path:
    layout.damaged.mkdir(exist_ok=True)
    return layout.damaged / f"{segment.parent.name}-{segment.name}"


def _state(path: Path) -> FileState | None:
    try:
        status = path.stat()
    except FileNotFoundError:  # merged away since it was listed
        return None
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def _is_recent(check: FileState) -> bool:
    return 0 <= time.time() - check[-1] < TRUSTED_SECONDS
