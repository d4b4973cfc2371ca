"""Reads whose rows a damaged segment holds, as far as it can still be read."""

import glob
import re
from collections.abc import Callable
from pathlib import Path

from otel_agent_eval.store.files.layout import Layout


def traces_of(layout: Layout, user_id: str) -> set[str]:
    found = (row for path in layout.damaged.glob("spans-*.parquet") for row in _owners(path))
    return {trace_id for trace_id, users in found if trace_id and user_id in users}


def may_hold(layout: Layout, is_pruned: Callable[[str], bool]) -> list[Path]:
    """The damaged files, but for those that are seen to hold only rows of other users' traces."""

    def is_clear(path: Path) -> bool:
        if path.name.startswith("annotations-"):  # a user may rate any trace
            return False
        is_spans = path.name.startswith("spans-")
        return all(
            trace_id is not None and not is_pruned(trace_id) and (users or not is_spans)
            for trace_id, users in _owners(path)
        )

    return [path for path in sorted(layout.damaged.glob("*.parquet")) if not is_clear(path)]


def written_before(layout: Layout, seconds: float) -> list[Path]:
    """The damaged files, and the notes of missing ones, whose rows are all older than this."""
    named = ((path, re.match(r"\w+-(\d{19})-", path.name)) for path in layout.damaged.glob("*"))
    return [path for path, match in named if match and int(match[1]) < seconds * 1e9]


def _owners(path: Path) -> list[tuple[str | None, list[str]]]:
    """Each trace with its users. One trace with no id stands for what cannot be read."""
    import duckdb

    users = "list_distinct(list(user_id))" if path.name.startswith("spans-") else "[]"
    try:
        with duckdb.connect(config={"threads": 1}) as connection:
            query = f"SELECT trace_id, {users} FROM read_parquet(?) GROUP BY trace_id"
            return connection.execute(query, [glob.escape(path.as_posix())]).fetchall()
    except (duckdb.Error, UnicodeDecodeError):
        return [(None, [])]
