"""Lists of records and sessions, and the figures of versions and experiments."""

import hashlib
import re
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

from otel_agent_eval.store import catalog, examining, sql_files
from otel_agent_eval.store.queries.filters import RecordFilter, SessionFilter
from otel_agent_eval.store.queries.labels import Breakdown
from otel_agent_eval.store.result import fetch_dicts
from otel_agent_eval.store.schema import tables
from otel_agent_eval.store.store import Store, storage_of
from otel_agent_eval.store.summaries import Snapshot

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

    from otel_agent_eval.store.reader import Reader

Row = dict[str, Any]
T = TypeVar("T")

NO_APP = "(no app)"  # as `_app_label` names it
HUNG_AFTER = timedelta(minutes=10)  # with no step ending; as long as LLM clients wait for a reply
OPEN_ALERTS = "FROM _alerts WHERE resolved_at IS NULL ORDER BY fired_at DESC, alert_id"
_MEMORY_MB = 256
_EVER = datetime.fromtimestamp(0, UTC)
_LISTED_SCORES = """
    SELECT *, _judged_by(judge, judge_version) AS judged_by FROM (
        SELECT trace_id, app, version, start_time, unnest(scores, max_depth := 2)
        FROM _listed_records
    )
"""
# One step, or a whole conversation, says nothing of what one run of the agent spends.
_UNTIMED_RUNS = """
    SELECT trace_id, kind, n_turns FROM _listed_runs WHERE kind IN ('step', 'simulation')
"""
_PLAIN = Breakdown()


class Queries:
    """Runs all its queries on one snapshot of the store. Make one for each request.

    Queries(store).records(RecordFilter(app="shop", sort="worst"), size=50, skip=0)
    """

    def __init__(self, store: Store) -> None:
        self._storage = storage_of(store)

    @property
    def stamp(self) -> str:
        """Changes whenever the store does."""
        return _stamp(self._snapshot)

    def latest_stamp(self) -> str:
        """The stamp that a new request would have. It makes no summary."""
        return _stamp(self._reader.snapshot())

    def records(self, chosen: RecordFilter, *, size: int, skip: int) -> list[Row]:
        query = statement("page_of_records", **_matching(chosen))
        return self._run(query, size=size, skip=skip, **chosen.parameters)

    def whole_records(
        self, chosen: RecordFilter, *, size: int, skip: int, after: tuple[float, int, str] | None
    ) -> list[Row]:
        """Their summaries. `after` is the `place`, `start_us` and `trace_id` of an earlier one."""
        start = dict(zip(("after_place", "after_us", "after_id"), after or [None] * 3, strict=True))
        query = statement("whole_records", matching=chosen.select)
        return self._run(query, size=size, skip=skip, **start, **chosen.parameters)

    def neighbours(self, chosen: RecordFilter, trace_id: str) -> Row | None:
        """A record's position in a list, and the records before and after it."""
        query = statement("neighbours", **_matching(chosen))
        return next(iter(self._run(query, trace_id=trace_id, **chosen.parameters)), None)

    def marks(self, records: Sequence[Row]) -> list[Row]:
        """The scores and ratings of these records."""
        if not (times := sorted(record["start_time"] for record in records)):
            return []
        ids = " ".join(record["trace_id"] for record in records)
        return self.rows("marks_of_records", trace_ids=ids, since=times[0], until=times[-1])

    def sessions(self, chosen: SessionFilter | None = None, *, size: int, skip: int) -> list[Row]:
        chosen = chosen or SessionFilter()
        parts = {"condition": chosen.condition, "order": chosen.order}
        query = statement("page_of_sessions", sessions=catalog.views()["sessions"], **parts)
        return self._run(query, size=size, skip=skip, **vars(chosen))

    def versions(
        self, app: str, since: datetime | None = None, by: Breakdown = _PLAIN
    ) -> list[Row]:
        """Each version's counts, latency, and tokens and cost per record.

        Here and below, `by` can put another kind of group in the column `version`.
        """
        return self._run(statement("versions", records=by.records), **_scope(app, since, by))

    def leaderboard(
        self, app: str, since: datetime | None = None, by: Breakdown = _PLAIN
    ) -> list[Row]:
        return self._means(_scores(by), with_reviews=by.is_plain, **_scope(app, since, by))

    def thumbs(self, app: str, since: datetime | None = None, by: Breakdown = _PLAIN) -> list[Row]:
        """The share of end users' ratings that are good, as rows of the leaderboard."""
        if not self._snapshot["annotations"]:
            return []
        return self._means(statement("thumbs", records=by.records), **_scope(app, since, by))

    def score_trends(
        self, app: str, since: datetime | None, width_ms: int, by: Breakdown = _PLAIN
    ) -> list[Row]:
        """The leaderboard's means, for each `bucket` of time."""
        scores = f"SELECT * REPLACE (epoch_ms(start_time) // $width_ms AS app) {_scores(by)}"
        means = self._means(scores, width_ms=width_ms, **_scope(app, since, by))
        return [
            row | {"bucket": row["app"], "value": row["mean"], "n": row["n_ok"]}
            for row in means
            if row["n_ok"]
        ]

    def record_trends(
        self, app: str, since: datetime | None, width_ms: int, by: Breakdown = _PLAIN
    ) -> list[Row]:
        """The median latency and the count of faults, for each `bucket` of time."""
        query = statement("record_trends", records=by.records)
        return self._run(query, width_ms=width_ms, **_scope(app, since, by))

    def experiment_means(self, experiment_ids: Sequence[str]) -> list[Row]:
        scores = """
            SELECT s.* REPLACE (r.experiment_id AS app, '' AS version)
            FROM _listed_scores AS s JOIN _listed_runs AS r USING (trace_id)
            WHERE list_contains($ids, r.experiment_id)
        """
        means = self._means(scores, ids=list(experiment_ids)) if experiment_ids else []
        return [row | {"experiment_id": row["app"]} for row in means]

    def apps(self) -> list[str]:
        """The one with the newest record first."""
        query = "SELECT app FROM _listed_records GROUP BY app ORDER BY max(start_time) DESC, app"
        return [row["app"] for row in self._run(query)]

    def apps_of_session(self, session_id: str) -> list[str]:
        """Several apps may use one id. The one that used it last comes first."""
        query = """
            SELECT app FROM _listed_records WHERE session_id = $session_id
            GROUP BY app ORDER BY max(start_time) DESC, app
        """
        return [row["app"] for row in self._run(query, session_id=session_id)]

    def records_by_prefix(self, prefix: str) -> list[Row]:
        """At most two, which is enough to tell whether the prefix is unique."""
        query = """
            SELECT * EXCLUDE (words, scores, steps) FROM _listed_records
            WHERE starts_with(trace_id, lower($prefix)) LIMIT 2
        """
        return self._run(query, prefix=prefix)

    def whole_record(self, trace_id: str) -> Row | None:
        query = """
            FROM _summaries LEFT JOIN _prompt_versions USING (trace_id)
            WHERE trace_id = $trace_id AND status IS NOT NULL
        """
        return next(iter(self._run(query, trace_id=trace_id)), None)

    def run_of_record(self, trace_id: str) -> Row | None:
        """None unless an experiment made the record."""
        query = """
            SELECT experiment_id, kind, expected, case_json FROM _listed_runs
            WHERE trace_id = $trace_id
        """
        return next(iter(self._run(query, trace_id=trace_id)), None)

    def has_experiment(self, experiment_id: str) -> bool:
        return bool(self._run("FROM experiments WHERE experiment_id = $id", id=experiment_id))

    def annotations(
        self, trace_id: str | None, session_id: str | None = None, app: str | None = None
    ) -> list[Row]:
        """Those of a record or of a session, newest first."""
        query = """
            FROM annotations
            WHERE trace_id = $trace_id OR (session_id = $session_id AND _app_label(app) = $app)
            ORDER BY annotated_at DESC
        """
        return self._run(query, trace_id=trace_id, session_id=session_id, app=app)

    def annotations_of_records(self, trace_ids: Iterable[str]) -> list[Row]:
        query = """
            SELECT trace_id, rating, note, author, source, feedback, annotated_at FROM annotations
            WHERE trace_id IN (SELECT unnest(string_split($ids, ' '))) ORDER BY annotated_at
        """
        return self._run(query, ids=" ".join(trace_ids))

    def open_alerts(self) -> list[Row]:
        return self._run(OPEN_ALERTS)

    def live_alerts(self, resolved_since: datetime) -> list[Row]:
        """Those that are open, and those resolved since then that have a message left to post."""
        query = """
            FROM _alerts
            WHERE resolved_at IS NULL OR (len(unsent) > 0 AND resolved_at >= $since)
            ORDER BY fired_at, written_ns
        """
        return self._run(query, since=resolved_since)

    def topic_names(self) -> dict[str, str]:
        """By the topic's id."""
        query = "SELECT DISTINCT topic, name FROM topics ORDER BY name NULLS FIRST"
        return {r["topic"] or "none": r["name"] or "(one-off questions)" for r in self._run(query)}

    def rows(self, name: str, /, **params: Any) -> list[Row]:
        """Runs the query in a file of this folder."""
        return self._run(statement(name), **params)

    def select(self, query: str, /, **params: Any) -> list[Row]:
        return self._run(query, **params)

    def sql(self, query: str, params: Row, /) -> list[Row]:
        """As `Store.sql`, but it does not wait for pending records."""
        return self._run(query, **params)

    def columns(self, query: str, /, **params: Any) -> dict[str, Any]:
        """The result as an array for each column, for one that is too large for rows."""
        return self._fetch(query, params, lambda cursor: cursor.fetchnumpy())

    def _means(self, scores: str, *, with_reviews: bool = False, **params: Any) -> list[Row]:
        parts = {"with_reviews": str(with_reviews), "leaderboard": catalog.views()["leaderboard"]}
        return self._run(statement("means", scores=scores, **parts), **params)

    def _run(self, query: str, /, **params: Any) -> list[Row]:
        return self._fetch(query, params, fetch_dicts)

    def _fetch(self, query: str, params: Row, fetch: "Callable[[DuckDBPyConnection], T]") -> T:
        used = {name: params[name] for name in re.findall(r"\$(\w+)", query)}
        return self._reader.run(
            lambda cursor: fetch(cursor.execute(query, used)), "always", self._snapshot, query=query
        )

    @cached_property
    def _reader(self) -> "Reader":
        views = {
            "_listed_records": statement("_listed_records"),
            "_listed_scores": _LISTED_SCORES,
            "_listed_runs": statement("_listed_runs"),
            "_untimed_runs": _UNTIMED_RUNS,
        }
        return self._storage.reader(statement("macros"), views=views, memory_mb=_MEMORY_MB)

    @cached_property
    def _snapshot(self) -> Snapshot:
        examining.examine_briefly(self._storage)
        return self._reader.snapshot("always")


def statement(name: str, /, **parts: str) -> str:
    """A file of this folder, with its `@part` gaps filled."""
    return sql_files.load(__package__, name, **parts)


def _matching(chosen: RecordFilter) -> dict[str, str]:
    """A search costs too much to repeat. Other filters cost less than keeping their rows."""
    materialized = "MATERIALIZED" if chosen.q else "NOT MATERIALIZED"
    return {"matching": chosen.select, "materialized": materialized}


def _scores(by: Breakdown) -> str:
    columns = "trace_id, app, version, start_time, unnest(scores, max_depth := 2)"
    return f"FROM (SELECT {columns} FROM ({by.records})) WHERE app = $app AND start_time >= $since"


def _scope(app: str, since: datetime | None, by: Breakdown) -> dict[str, Any]:
    return {"app": app, "since": since or _EVER, **by.parameters}


def _stamp(snapshot: Snapshot) -> str:
    """The annotations have a part of their own, since a page that saves one shows them anew."""

    def digest(names: Iterable[str]) -> str:
        files = " ".join(path.name for name in names for path in snapshot[name])
        return hashlib.sha256(files.encode()).hexdigest()[:16]

    # Prompt versions follow from the spans, so their arrival is no news.
    apart = ("annotations", "prompt_uses", "prompt_texts")
    return f"{digest(name for name in tables() if name not in apart)}.{digest(['annotations'])}"
