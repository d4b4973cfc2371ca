"""Reads the labelled sets, and says which of their groups are for training, fitting and testing."""

import json
import zlib
from pathlib import Path
from random import Random
from typing import Any

Row = dict[str, Any]

TRAINED_SETS = [
    f"{origin}_{task}"
    for origin in ("ragtruth", "modern")
    for task in ("qa", "summary", "data2txt")
]
_CURRENT_MODELS = ("gpt-4", "o3", "o4", "claude", "gemini", "grok", "r1")


def split_of(name: str, group: str) -> str:
    """The ragtruth and modern sets share their groups, so a group has one split in all six."""
    if name == "helpdesk":
        return "fit" if group == "airline" else "test"
    bucket = zlib.crc32(group.encode()) % 20
    if name in TRAINED_SETS:
        return "train" if bucket < 11 else "fit" if bucket < 14 else "test"
    return "fit" if name in ("trec_dl", "feedbackqa") and bucket < 6 else "test"


def rows(folder: Path, name: str, split: str | None = None) -> list[Row]:
    found = map(json.loads, (folder / f"{name}.jsonl").read_bytes().splitlines())
    return [row for row in found if split in (None, split_of(name, row.get("group") or ""))]


def sample(folder: Path, name: str, split: str, *, label: int, size: int) -> list[Row]:
    """A seeded sample of a modern set's answers with that label, by current model families."""
    found = [
        row
        for row in rows(folder, name, split)
        if row["label"] == label and row["meta"]["model"].startswith(_CURRENT_MODELS)
    ]
    Random(0).shuffle(found)
    return found[:size]
