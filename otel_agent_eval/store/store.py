"""The store as its users see it: add spans and scores, and read them back."""

import logging
import math
import os
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from arro3.core import RecordBatch

from otel_agent_eval.conventions.dialects.openinference import with_argument_names
from otel_agent_eval.conventions.environment import default_database
from otel_agent_eval.conventions.evaluations import Evaluation
from otel_agent_eval.model import InputError, Score, Span, Trace
from otel_agent_eval.store import catalog, creation
from otel_agent_eval.store.files import compaction, garbage_collection, segments
from otel_agent_eval.store.files.layout import Layout
from otel_agent_eval.store.result import Result, distinct_names
from otel_agent_eval.store.schema import WRITTEN, Table, tables
from otel_agent_eval.store.tables import evaluations as evaluation_rows
from otel_agent_eval.store.tables import scores as score_rows
from otel_agent_eval.store.tables import spans as span_rows

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

    from otel_agent_eval.store.reader import Parameters, Reader

logger = logging.getLogger("otel_agent_eval.store")

_TRACES_PER_QUERY = 256
_COMPACT_EVERY_WRITES = 12
_COMPACT_EVERY_SECONDS = 2.0


class Store:
    """Any number of threads and processes may write to a store and read it at once.

    Store("traces.duckdb").sql("SELECT input FROM records WHERE app = ?", ["shop"])
    """

    def __init__(
        self, database: str | os.PathLike[str] | None = None, *, auto_compact: bool = True
    ) -> None:
        named = default_database() if database is None else database
        self.path = Path(named).expanduser().resolve()
        self._layout = Layout(self.path)
        self._is_prepared = False
        self._compacts = auto_compact
        self._unmerged = 0
        self._compact_at = 0.0
        self._open_reader: Reader | None = None

    def __repr__(self) -> str:
        return f"Store({str(self.path)!r})"

    def __reduce__(self) -> tuple[type["Store"], tuple[Path]]:
        return Store, (self.path,)

    def exists(self) -> bool:
        return self._layout.exists()

    def create(self) -> "Store":
        """Makes the store if there is none. The first write does so too."""
        try:
            self._prepare()
        except OSError as error:
            raise InputError(f"cannot write a store at {self.path}: {error}") from error
        return self

    def add_spans(self, spans: Iterable[Span]) -> None:
        """Returns once they are on disk. A span that is added twice counts once."""
        if batch := list(spans):
            self._write(span_rows.TABLE, span_rows.to_arrow(batch))

    def add_scores(self, scores: Iterable[Score]) -> None:
        """A score replaces any earlier one of the same trace, feedback, judge and version."""
        batch = list(scores)
        for score in batch:
            if not score.trace_id or not score.feedback:
                raise InputError(f"a stored score needs a trace_id and a feedback name: {score!r}")
        self._append("scores", map(score_rows.to_row, batch))

    def _add_evaluations(self, evaluations: Iterable[Evaluation]) -> None:
        """Scores that came as telemetry. Each keeps its own time, so a repeat changes nothing."""
        ours, others = [], []
        for evaluation in evaluations:
            if evaluation.subject is None and evaluation.score.trace_id:
                ours.append(score_rows.to_row(evaluation.score) | {WRITTEN: evaluation.time_ns})
            else:
                others.append(evaluation_rows.to_row(evaluation))
        self._append("scores", ours)
        self._append("evaluations", others)

    def _append(self, table: str, rows: Iterable[Mapping[str, Any]]) -> None:
        """Adds rows to one of the tables in `store/tables`."""
        if batch := list(rows):
            self._write(tables()[table], tables()[table].from_rows(batch))

    def sql(self, query: str, params: "Parameters" = None) -> list[dict[str, Any]]:
        """The rows of a query, whose `?` or `$name` parameters are filled from `params`."""
        return self.query(query, params).dicts()

    def query(self, query: str, params: "Parameters" = None) -> Result:
        """Like `sql`, but names the columns even when there are no rows."""
        from otel_agent_eval.store.reader import execute

        def fetch(cursor: "DuckDBPyConnection") -> Result:
            execute(cursor, query, params)
            names = [column[0] for column in cursor.description or ()]
            return Result(distinct_names(names), cursor.fetchall())

        return self._reader().run(fetch)

    def _confined_query(
        self, query: str, *, seconds: float = 10.0, memory_mb: int = 1024, rows: int = 1000
    ) -> Result:
        """Runs one SELECT of someone else's, which can reach no file outside the store."""
        from otel_agent_eval.store.sandbox import Limits, query_in_sandbox

        self._reader()
        limits = Limits(seconds=seconds, memory_mb=memory_mb, rows=rows)
        return query_in_sandbox(self.path, query, limits)

    def trace(self, trace_id: str) -> Trace:
        """The trace with this id, or the only one whose id starts so."""
        prefix = trace_id.strip().lower()
        ids = [prefix]
        if len(prefix) != 32:
            rows = self.query(catalog.statement("trace_ids_by_prefix"), {"prefix": prefix}).rows
            ids = [found for (found,) in rows]
        if len(ids) > 1:
            raise InputError(f"several traces start with {trace_id!r}, such as {', '.join(ids)}")
        for trace in self.traces(ids):
            return trace
        raise InputError(f"no trace {trace_id!r} in {self.path}")

    def traces(self, trace_ids: Iterable[str]) -> Iterator[Trace]:
        """The traces in the order asked for, read a batch at a time. Unknown ids give nothing."""
        remaining = iter(trace_ids)
        while batch := list(islice(remaining, _TRACES_PER_QUERY)):
            listed = ", ".join(map(catalog.literal, batch))
            rows = self.sql(catalog.statement("spans_of_traces", trace_ids=listed))
            found: dict[str, dict[str, Span]] = defaultdict(dict)
            for row in sorted(rows, key=lambda row: row[WRITTEN]):
                found[row["trace_id"]][row["span_id"]] = span_rows.from_row(row)
            for trace_id in filter(found.__contains__, batch):
                yield Trace(with_argument_names(found[trace_id].values()))

    def scores(self, trace_id: str) -> list[Score]:
        rows = self.sql(catalog.statement("scores_of_trace"), {"trace_id": trace_id})
        return [score_rows.from_row(row) for row in rows]

    def session(self, session_id: str) -> list[Trace]:
        """The traces of one conversation or LangGraph thread, oldest first."""
        found = self.query(catalog.statement("trace_ids_of_session"), {"session_id": session_id})
        return list(self.traces(trace_id for (trace_id,) in found.rows))

    def compact(self) -> None:
        """Merges small segments, if that is due. Writes do so unless `auto_compact` is off."""
        self._unmerged, self._compact_at = 0, time.monotonic() + _COMPACT_EVERY_SECONDS
        try:
            compaction.compact(self._layout)
        except OSError as error:  # the rows are safe, merged or not
            logger.warning("the segments of %s could not be merged: %s", self.path, error)

    def prune(
        self,
        *,
        before: datetime | None = None,
        app: str | None = None,
        session_id: str | None = None,
        dry_run: bool = False,
    ) -> int:
        """Deletes the records that meet every condition, with their scores. Returns how many."""
        from otel_agent_eval.store import pruning

        if (before, app, session_id) == (None, None, None):
            raise InputError("say what to prune: an age, an app or a session")
        selection = pruning.Selection(before.astimezone() if before else None, app, session_id)
        return pruning.prune(self._layout, self._reader(), selection, dry_run=dry_run)

    @contextmanager
    def _pinned(self) -> Iterator[dict[str, list[Path]]]:
        """Each table's Parquet files, which stay as they are until the block ends.

        The files are private: their columns may change with the store's format.
        """
        reader = self._reader()
        with garbage_collection.pin(self._layout):
            yield {
                name: [self._layout.folder(name) / segments.EMPTY, *paths]
                for name, paths in reader.snapshot(check_up_to=math.inf).items()
            }

    def _prepare(self) -> None:
        if not (self._is_prepared and self._layout.exists()):
            creation.prepare(self._layout)
            self._is_prepared = True

    def _write(self, table: Table, rows: RecordBatch) -> None:
        self._prepare()
        segments.add(self._layout, table, [rows], row_bytes=rows.nbytes / rows.num_rows)
        self._unmerged += 1
        is_due = self._unmerged >= _COMPACT_EVERY_WRITES or time.monotonic() >= self._compact_at
        if self._compacts and is_due:
            self.compact()

    def _reader(self) -> "Reader":
        from otel_agent_eval.store.reader import Reader  # an agent that only writes needs no DuckDB

        if not self._layout.exists():
            raise InputError(self._absence())
        if self._open_reader is None or self._open_reader.is_stale:
            with suppress(OSError):  # a read-only store is read as it stands
                self._prepare()
                compaction.tidy(self._layout)
            self._open_reader = Reader(self._layout)
        return self._open_reader

    def _absence(self) -> str:
        if self.path.is_file():
            return (
                f"no store at {self.path}: the folder {self._layout.root.name}, which holds "
                "a store's rows, is not beside it"
            )
        return (
            f"no store at {self.path}: run an agent after configure(), or `otel-agent-eval demo`, "
            "or name another store with --database"
        )
