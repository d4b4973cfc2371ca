"""Reads the labelled sets, and says which of their groups are for training, fitting and testing."""

import gzip
import json
import zlib
from functools import cache
from pathlib import Path
from random import Random
from typing import Any

Row = dict[str, Any]

ANSWER_SETS = [
    f"{origin}_{task}"
    for origin in ("ragtruth", "modern")
    for task in ("qa", "summary", "data2txt")
]
_TRAINED_SETS = (*ANSWER_SETS, "summedits", "wice", "begin", "squad2", "clapnq")
_CURRENT_MODELS = ("gpt-4", "o3", "o4", "claude", "gemini", "grok", "r1")
# Of the sets of whole businesses: those for fitting, and those for testing. None is trained on.
_BUSINESSES = {
    "helpdesk": ("airline", None),
    "agent_runs": ("ads bank calendar campus", None),
    "written_runs": (
        "vet gym freight expenses salon file_drive tutoring ski_resort",
        "it_helpdesk brokerage pensions fleet_dispatch ev_charging",
    ),
}


def split_of(name: str, group: str) -> str:
    """The ragtruth and modern sets share their groups, so a group has one split in all six."""
    if name in _BUSINESSES:
        fit, test = _BUSINESSES[name]
        is_test = test is None or group in test.split()
        return "fit" if group in fit.split() else "test" if is_test else "train"
    bucket = zlib.crc32(group.encode()) % 20
    if name == "tau_conversations" and not group.startswith("retail"):
        return "fit" if group.startswith("banking") else "test"  # telecom stays wholly unseen
    if name in (*_TRAINED_SETS, "tau_conversations"):
        return "train" if bucket < 11 else "fit" if bucket < 14 else "test"
    return "fit" if name in ("trec_dl", "feedbackqa") and bucket < 6 else "test"


def rows(folder: Path, name: str, split: str | None = None) -> list[Row]:
    found = _read(next(folder.glob(f"{name}.jsonl*")))
    return [row for row in found if split in (None, split_of(name, row.get("group") or ""))]


def sample(folder: Path, name: str, split: str, *, label: int, size: int) -> list[Row]:
    """A seeded sample of rows with that label. Of a modern set, those of current model families."""
    found = [
        row
        for row in rows(folder, name, split)
        if row["label"] == label
        and (not name.startswith("modern") or row["meta"]["model"].startswith(_CURRENT_MODELS))
    ]
    Random(0).shuffle(found)
    return found[:size]


@cache
def _read(path: Path) -> list[Row]:
    with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as lines:
        return list(map(json.loads, lines))
