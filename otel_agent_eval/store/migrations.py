"""Brings a store of an earlier format up to date.

A new column or table needs no step here, since what a segment lacks is read as null. It does need
a new `FORMAT`, or an older release would drop the column when it merges segments.
"""

from collections.abc import Callable

from filelock import FileLock

from otel_agent_eval.store.files import receipts, segments
from otel_agent_eval.store.files.layout import Layout
from otel_agent_eval.store.schema import tables


def _lock_out_format_1(layout: Layout) -> None:
    """That release checks the format before it writes, but not before it merges.

    A folder in place of its lock file makes it give up.
    """
    lock_file = layout.root / "compaction.lock"
    if not lock_file.is_dir():
        with FileLock(lock_file):  # for a merge that is under way
            pass
        lock_file.unlink(missing_ok=True)
        lock_file.mkdir(exist_ok=True)


def _add_receipts(layout: Layout) -> None:
    for table in tables().values():
        for segment in segments.live(layout, table):
            receipts.add(layout, segment)


# Only ever append. Each must be safe to run again, since a kill may come before it is noted.
MIGRATIONS: dict[str, Callable[[Layout], None]] = {
    "lock_out_format_1": _lock_out_format_1,
    "add_receipts": _add_receipts,
}


def are_due(layout: Layout) -> bool:
    return not layout.is_current or not MIGRATIONS.keys() <= set(layout.migrations)


def apply(layout: Layout) -> None:
    """The caller holds the creation lock."""
    done = layout.migrations
    layout.write_format(done)  # first, so that older releases stop writing
    for name, migrate in MIGRATIONS.items():
        if name not in done:
            migrate(layout)
            layout.write_format(done := [*done, name])
