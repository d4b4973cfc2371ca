"""Puts a file in place so that it is whole, or absent, even after a power cut."""

import os
import sys
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

from otel_agent_eval.conventions.syncing import sync


@contextmanager
def drafted(drafts: Path) -> Iterator[Path]:
    """Gives a path to write, which is gone on leaving unless it was published."""
    draft = drafts / f".{uuid.uuid4().hex}.draft"
    try:
        yield draft
    finally:
        draft.unlink(missing_ok=True)


def publish(draft: Path, target: Path, guard: AbstractContextManager[Any] | None = None) -> None:
    """`guard` is held for the moment in which the file appears."""
    with draft.open("r+b") as file:
        sync(file.fileno())
    with guard or nullcontext():
        draft.replace(target)
    sync_folder(target.parent)


@contextmanager
def published(target: Path, drafts: Path) -> Iterator[Path]:
    """Gives a path in `drafts` to write. On leaving, that file is on disk as `target`."""
    with drafted(drafts) as draft:
        yield draft
        publish(draft, target)


def sync_folder(folder: Path) -> None:
    if sys.platform == "win32":  # a folder cannot be opened there, and NTFS journals the rename
        return
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        sync(descriptor)
    finally:
        os.close(descriptor)
