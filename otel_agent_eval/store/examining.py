"""Runs the detectors on the stored records that are pending, and stores what they find."""

import json
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from arro3.io import write_parquet
from filelock import Timeout

from otel_agent_eval.conventions.problems import warn_once
from otel_agent_eval.conventions.redaction import configured_redactor
from otel_agent_eval.diagnosis import Detector, Finding, detecting
from otel_agent_eval.diagnosis.causes import DETECTOR_FAILED
from otel_agent_eval.diagnosis.finding import BUILT_IN
from otel_agent_eval.model import Score, Trace
from otel_agent_eval.store import catalog
from otel_agent_eval.store.storage import Storage
from otel_agent_eval.store.tables import scores as score_rows
from otel_agent_eval.store.tables import spans as span_rows
from otel_agent_eval.store.tables.examinations import TABLE

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

    from otel_agent_eval.store.reader import Summarising

Row = dict[str, Any]
T = TypeVar("T")

_SPANS_PER_BATCH = 4096
_ROWS_PER_WRITE = 2000
_PAGE_SECONDS = 10.0


@dataclass(frozen=True, kw_only=True)
class Scope:
    """The records to examine, and the user's detectors to run on them beside the built-in ones."""

    detectors: Sequence[Detector] = ()
    app: str | None = None
    version: str | None = None
    trace_ids: Collection[str] | None = None
    limit: int | None = None  # the newest
    again: bool = False  # also where those detectors have run
    retry_failed: bool = True

    @property
    def condition(self) -> tuple[str, dict[str, Any]]:
        """SQL that chooses its records, whatever the `limit`, and the parameters of that SQL."""
        labels = {name: v for name in ("app", "version") if (v := getattr(self, name)) is not None}
        tests = [f"{name} = ${name}" for name in labels]
        if self.trace_ids is not None:
            tests.append("trace_id IN (SELECT unnest(string_split($ids, ' ')))")
            labels["ids"] = " ".join(self.trace_ids)  # a list is slow to bind
        return " AND ".join(tests) or "true", labels


EVERYTHING = Scope()


class Batch(NamedTuple):
    records: str  # as JSON: the id, revision, is_pending and places of the due detectors of each
    spans_from_ns: int
    spans_to_ns: int
    scores_from_ns: int | None
    scores_to_ns: int | None


def examine(
    storage: Storage,
    scope: Scope = EVERYTHING,
    *,
    summarising: "Summarising" = "never",
    seconds: float | None = None,
    is_stopped: Callable[[], bool] = lambda: False,
) -> bool:
    """Returns False if it stopped early, or ran out of `seconds`. What it found is stored."""
    deadline = None if seconds is None else time.monotonic() + seconds
    files = storage.reader().snapshot()
    state = scope, [files[name] for name in catalog.SUMMARISED_TABLES]
    if state == storage.last_examined:
        return True
    rows: list[Row] = []
    with suppress(Timeout), storage.layout.lock("examining", seconds=seconds or -1):
        if not (batches := pending(storage, scope, summarising)):
            storage.last_examined = state  # so that a query on an idle store need not look again
        try:
            for batch in batches:
                rows += examined(storage, batch, scope.detectors)
                if len(rows) >= _ROWS_PER_WRITE:
                    rows, full = [], rows
                    storage.append(TABLE.name, full)
                is_late = deadline is not None and time.monotonic() > deadline
                if batch is not batches[-1] and (is_late or is_stopped()):
                    return False
        finally:
            storage.append(TABLE.name, rows)
        return True
    return False


def examine_briefly(storage: Storage) -> None:
    """For a page, which must not wait for a large store. `serve` does that in the background."""
    if not storage.reader().is_large:
        with suppress(OSError):  # the page says that they are pending
            examine(storage, seconds=_PAGE_SECONDS)


@contextmanager
def current_views(storage: Storage, scope: Scope = EVERYTHING) -> Iterator[dict[str, str]]:
    """Brings the findings up to date. Gives the views to use in place of the store's own, if any.

    Those of a read-only store read its new findings from temporary files.
    """
    batches = []
    try:
        examine(storage, scope, summarising="if large")
    except OSError as error:
        if batches := pending(storage, scope, "never"):
            problem = f"findings are slow, since they cannot be stored: {error.strerror or error}"
            warn_once(("findings", storage.layout), f"{storage.layout.database}: {problem}")
    if not batches:
        yield {}
        return
    with tempfile.TemporaryDirectory() as folder:
        for number, batch in enumerate(batches):
            rows = TABLE.from_rows(list(examined(storage, batch, ())))
            write_parquet(rows, Path(folder, f"{number}.parquet"))
        unstored = f"FROM read_parquet({catalog.file_list(Path(folder).iterdir())})"
        both = f"(FROM _{TABLE.name}_written UNION ALL BY NAME {unstored})"
        yield {f"_{TABLE.name}": catalog.latest_rows(TABLE, both)}


def read(
    storage: Storage, scope: Scope, fetch: "Callable[[DuckDBPyConnection], T]", query: str
) -> T:
    """Runs a query on the findings, once those of the records in `scope` are up to date."""
    from otel_agent_eval.store.reader import Reader

    with current_views(storage, scope) as views:
        if views:
            return Reader(storage.layout, views=views).run(fetch, query=query)
    return storage.reader().run(fetch, "if large", query=query)


def findings_of(storage: Storage, trace_ids: Collection[str]) -> dict[str, list[Finding]]:
    """By trace id. It examines no other record."""
    rows = _rows(storage, Scope(trace_ids=trace_ids), "SELECT trace_id, findings FROM _examined")
    return {trace_id: [Finding(**each) for each in found or ()] for trace_id, found in rows}


def statuses(storage: Storage, trace_ids: Collection[str]) -> list[tuple[str, str, str]]:
    """The trace id, detector and status of each examination of these records."""
    select = "SELECT trace_id, detector, status FROM examinations"
    return _rows(storage, Scope(trace_ids=trace_ids), select)


def causes(storage: Storage, scope: Scope) -> dict[str, int]:
    """How many of these records have each cause. It examines none."""
    condition, parameters = scope.condition
    query = f"SELECT cause, count(DISTINCT trace_id) FROM findings WHERE {condition} GROUP BY cause"
    return dict(storage.reader().run(_fetching(query, parameters), "never", query=query))


def _rows(storage: Storage, scope: Scope, select: str) -> list[Any]:
    condition, parameters = scope.condition
    query = f"{select} WHERE {condition}"
    return read(storage, scope, _fetching(query, parameters), query)


def _fetching(query: str, parameters: Row) -> "Callable[[DuckDBPyConnection], list[Any]]":
    return lambda cursor: cursor.execute(query, parameters).fetchall()


def pending(storage: Storage, scope: Scope, summarising: "Summarising") -> list[Batch]:
    """Those that came last are first."""
    condition, parameters = scope.condition
    parameters |= {
        "detectors": [each.name for each in scope.detectors],
        "versions": [each.version for each in scope.detectors],
        "again": scope.again,
        "retry_failed": scope.retry_failed,
        "most": scope.limit,
        "size": _SPANS_PER_BATCH,
    }
    query = catalog.statement("pending_records", condition=condition)
    found = storage.reader().run(_fetching(query, parameters), summarising, query=query)
    return [Batch(*row) for row in found]


def examined(storage: Storage, batch: Batch, detectors: Sequence[Detector]) -> Iterator[Row]:
    """The rows to store. A span or score that came since `pending` only leaves them out of date."""
    records = {trace_id: rest for trace_id, *rest in json.loads(batch.records)}
    chosen = f"trace_id IN ({', '.join(map(catalog.literal, records))})"
    scores = _scores(storage, chosen, batch)
    written = f"written_ns BETWEEN {batch.spans_from_ns} AND {batch.spans_to_ns}"
    spans = storage.rows(f"{span_rows.SELECT} WHERE {written} AND {chosen}")
    for trace in span_rows.traces(spans, records):
        revision, is_pending, due = records[trace.trace_id]
        own = scores[trace.trace_id]
        if is_pending:
            found = detecting.built_in(trace, own)
            yield _row(trace, revision, BUILT_IN, detecting.VERSION, found)
        for detector in (detectors[place] for place in due):
            found = list(map(_masked, detecting.found_by(detector, trace, own)))
            yield _row(trace, revision, detector.name, detector.version, found)


def _scores(storage: Storage, chosen: str, batch: Batch) -> dict[str, list[Score]]:
    found: dict[str, list[Score]] = defaultdict(list)
    if batch.scores_from_ns is not None:
        written = f"written_ns BETWEEN {batch.scores_from_ns} AND {batch.scores_to_ns}"
        ours = catalog.latest_rows(
            score_rows.TABLE, f"(FROM _scores_written WHERE {written} AND {chosen})"
        )
        view = f"WITH _scores AS ({ours}) FROM ({catalog.views()['scores']})"
        for row in storage.rows(f"{view} WHERE {chosen} ORDER BY scored_at"):
            found[row["trace_id"]].append(score_rows.from_row(row))
    return found


def _masked(finding: Finding) -> Finding:
    """Ours repeat only what is stored, and so masked. A user's detector may say anything."""
    mask = configured_redactor().text
    return replace(
        finding, reason=mask(finding.reason), quote=finding.quote and mask(finding.quote)
    )


def _row(trace: Trace, revision: int, detector: str, version: str, found: list[Finding]) -> Row:
    return {
        "trace_id": trace.trace_id,
        "detector": detector,
        "detector_version": version,
        "revision": revision,
        "failed": any(each.cause == DETECTOR_FAILED for each in found),
        "findings": [
            {"rank": detecting.rank(each), "number": number, "finding": vars(each)}
            for number, each in enumerate(found)
        ],
    }
