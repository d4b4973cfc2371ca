"""Finds the datasets that were saved from records, for a prune to name. It changes none."""

import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from otel_agent_eval.store.files.layout import Layout

_SUFFIXES = (".csv", ".jsonl", ".ndjson", ".json", ".yaml", ".yml")
_LARGEST_BYTES = 2**27  # of a file that only happens to lie beside the store
_TRACE_ID = re.compile(rb"\b[0-9a-f]{32}\b")


def remember(layout: Layout, path: Path) -> None:
    with suppress(OSError):  # the dataset is saved all the same
        if layout.exists() and path.resolve() not in _remembered(layout):
            with layout.saved_datasets.open("a", encoding="utf-8") as file:
                file.write(f"{path.resolve()}\n")


def holding(layout: Layout, trace_ids: Collection[str], user_id: str | None) -> list[Path]:
    """Those that name one of the traces or the user: the remembered, and any beside the store."""
    beside = [*layout.database.parent.glob("*"), *layout.golden.rglob("*")]
    known, found = _remembered(layout), []
    names = {trace_id.encode() for trace_id in trace_ids}
    user = re.compile(rf"""user_id"*: ["']*{re.escape(user_id or "")}["'\r\n]""".encode())
    for path in sorted(known | {path for path in beside if path.suffix.lower() in _SUFFIXES}):
        with suppress(OSError):  # it has been moved or deleted since
            if path in known or path.stat().st_size <= _LARGEST_BYTES:
                text = path.read_bytes()
                if names.intersection(_TRACE_ID.findall(text)) or (user_id and user.search(text)):
                    found.append(path)
    return found


def _remembered(layout: Layout) -> set[Path]:
    try:
        return set(map(Path, layout.saved_datasets.read_text("utf-8", "replace").splitlines()))
    except FileNotFoundError:
        return set()
