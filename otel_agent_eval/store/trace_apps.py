"""Tells which traces are stored under other apps, in a time that does not grow with the store.

Trace ids are random, so a query for one reads every segment. Segments never change, so each is read
once, into a sorted array of ids for each app. Only a trace that is found there needs the query.
"""

import re
import threading
from collections.abc import Collection
from functools import lru_cache
from pathlib import Path

import duckdb
import numpy as np
from numpy.typing import NDArray

from otel_agent_eval.store import catalog
from otel_agent_eval.store.storage import Storage

_IDS = """
    SELECT app, list(DISTINCT coalesce(TRY_CAST('0x' || right(trace_id, 16) AS UBIGINT), 0))
    FROM read_parquet({}) GROUP BY app
"""


def of_other_apps(storage: Storage, trace_ids: Collection[str], apps: Collection[str]) -> set[str]:
    """A trace that is not stored is of no app."""
    if not (suspects := _index(storage.layout.root).suspects(storage, list(trace_ids), apps)):
        return set()
    listed = ", ".join(map(catalog.literal, suspects))
    rows = storage.rows(f"SELECT trace_id, app FROM _traces WHERE trace_id IN ({listed})")
    return {row["trace_id"] for row in rows if row["app"] not in apps}


def stored(storage: Storage, trace_ids: Collection[str]) -> set[str]:
    """Those that have a span, going by the last 16 digits of each id."""
    return set(_index(storage.layout.root).suspects(storage, list(trace_ids), ()))


class _Index:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._database = duckdb.connect(config={"threads": 1})
        self._segments: dict[Path, dict[str | None, NDArray[np.uint64]]] = {}

    def suspects(self, storage: Storage, trace_ids: list[str], apps: Collection[str]) -> list[str]:
        """Those that may have a span of another app."""
        with self._lock:
            known, paths = self._segments, storage.reader().snapshot()["spans"]
            try:
                self._segments = segments = {p: known.get(p) or self._read(p) for p in paths}
            except duckdb.Error:  # one is damaged or gone, which the query deals with
                return trace_ids
        asked = np.array([*map(_number, trace_ids)], np.uint64)
        found = np.zeros(len(asked), bool)
        for ids in (ids for each in segments.values() for a, ids in each.items() if a not in apps):
            found |= ids.take(ids.searchsorted(asked), mode="clip") == asked
        return [each for each, is_found in zip(trace_ids, found, strict=True) if is_found]

    def _read(self, segment: Path) -> dict[str | None, NDArray[np.uint64]]:
        rows = self._database.execute(_IDS.format(catalog.file_list([segment]))).fetchall()
        return {app: np.sort(np.array(ids, np.uint64)) for app, ids in rows}


def _number(trace_id: str) -> int:
    """As in `_IDS`. An evaluation may name a trace by any text."""
    return int(trace_id[-16:], 16) if re.fullmatch(r"[0-9a-f]+", trace_id[-16:]) else 0


@lru_cache(maxsize=4)
def _index(root: Path) -> _Index:
    return _Index()
