"""Live records as arrays: each one's figures, and the labels that may explain them."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from otel_agent_eval.diagnosis import coverage
from otel_agent_eval.store import Store, examining, prompt_versions, storage_of
from otel_agent_eval.store.queries.labels import METADATA, NONE, pointer
from otel_agent_eval.store.queries.queries import HUNG_AFTER, Queries, statement

Floats = NDArray[np.float64]
Integers = NDArray[np.intp]
Kind = Literal["score", "cause", "info", "errors", "thumbs", "unscored", "amount"]

NO_JUDGE = "(no judge)"  # as `_judged_by` names it
_MOST_VALUES = 40  # of a field; the rarer ones count as one
_MANY_VALUED = ("model", "tool", "tag")
_COLUMNS: dict[str, Kind] = {
    "error_rate": "errors",
    "thumbs": "thumbs",
    **dict.fromkeys(("latency_ms", "tokens", "cost_usd"), "amount"),
}
_BRIEF_SECONDS = 5.0
_LIVE = "_listed_records ANTI JOIN _experiment_runs_written USING (trace_id)"
_USING = "trace_id IN (SELECT trace_id FROM _spans_written WHERE model = {})"
_CONDITIONS = {
    "app": "app = $app",
    "environment": f"coalesce(environment, '{NONE}') = $environment",
    "since": "start_time >= $since",
    "until": "start_time < $until",
    "version": "version = $version",
    "prompt_version": "prompt_version = $prompt_version",
    "model": _USING.format("$model"),
    "without_model": "NOT " + _USING.format("$without_model"),
}


@dataclass(frozen=True, kw_only=True)
class TrafficFilter:
    """Chooses among live records. Those of experiments and replays are never chosen."""

    app: str | None = None
    environment: str | None = None
    since: datetime | None = None
    until: datetime | None = None
    version: str | None = None
    prompt_version: str | None = None
    model: str | None = None
    without_model: str | None = None

    @property
    def condition(self) -> str:
        """Its parameters are the fields."""
        given = (sql for name, sql in _CONDITIONS.items() if getattr(self, name) is not None)
        return " AND ".join(given) or "true"


@dataclass(frozen=True)
class Metric:
    name: str
    kind: Kind
    values: Floats  # NaN where a record has none
    higher_is_better: bool = False
    judge: str | None = None

    @property
    def size(self) -> int:
        return int((~np.isnan(self.values)).sum())


@dataclass(frozen=True)
class Factor:
    """A division of the records. Each tag, tool and model is one, as a record may have several."""

    field: str
    values: Sequence[str | None]  # the first is None: no value, or a rare one
    codes: Integers  # each record's place in `values`


class _Listed(NamedTuple):
    about: dict[str, Any]
    rows: Integers
    values: Floats


@dataclass(frozen=True, kw_only=True)
class Traffic:
    """The records of one app in one environment, oldest first."""

    app: str
    environment: str | None
    start_us: Floats
    sessions: Integers  # a record with no session is one by itself
    people: Floats  # a digest of its user, or else of its session
    metrics: list[Metric]
    factors: list[Factor]
    listed: Mapping[str, list[_Listed]] = field(default_factory=dict, repr=False)

    def __len__(self) -> int:
        return len(self.start_us)

    @property
    def n_pending(self) -> int:
        return len(self) - sum(len(each.rows) for each in self.listed.get("examined", ()))

    def time(self, row: int) -> datetime:
        return datetime.fromtimestamp(0, UTC) + timedelta(microseconds=self.start_us[row])


def up_to_date(store: Store, *, wait: bool = True, prompts: bool = True) -> Queries:
    """Queries that see findings and prompt versions. Without `wait`, a backlog stays pending."""
    storage, seconds = storage_of(store), None if wait else _BRIEF_SECONDS
    if prompts:
        prompt_versions.update(storage, seconds=seconds)
    with suppress(OSError):  # in a read-only store they stay pending
        examining.examine(storage, summarising="if large", seconds=seconds)
    return Queries(store)


def newest_values(queries: Queries, chosen: TrafficFilter, field: str) -> list[str]:
    """Of version, prompt_version or model."""
    models = "JOIN (SELECT trace_id, model FROM _spans_written) USING (trace_id)"
    query = f"""
        SELECT {field} AS value FROM {_LIVE} {models if field == "model" else ""}
        WHERE {chosen.condition} AND value IS NOT NULL GROUP BY ALL ORDER BY max(start_time) DESC
    """
    return [row["value"] for row in queries.select(query, **vars(chosen))]


def count(queries: Queries, chosen: TrafficFilter) -> dict[tuple[str, str], int]:
    """How many records each app has in each environment."""
    query = f"""
        SELECT app, coalesce(environment, '{NONE}') AS environment, count(*) AS n
        FROM {_LIVE}
        WHERE {chosen.condition} GROUP BY ALL ORDER BY n DESC, app, environment
    """
    return {(r["app"], r["environment"]): r["n"] for r in queries.select(query, **vars(chosen))}


def read(
    queries: Queries,
    chosen: TrafficFilter,
    *,
    last: timedelta | None = None,
    with_fields: bool = False,
) -> list[Traffic]:
    """`last` counts back from each one's newest record. `add_causes` completes their metrics."""
    keys = []
    if with_fields:
        query = statement("traffic_keys", live=_LIVE, condition=chosen.condition)
        keys = [row["key"] for row in queries.select(query, **vars(chosen))]
    found = queries.columns(
        statement("traffic", live=_LIVE, condition=chosen.condition),
        **vars(chosen),
        last=last,
        with_fields=with_fields,
        fields=[METADATA + key for key in keys],
        pointers=[pointer(key) for key in keys],
        most_values=_MOST_VALUES,
        hung_before=datetime.now(UTC) - HUNG_AFTER,
    )
    parts: dict[str, dict[str, list[_Listed]]] = defaultdict(lambda: defaultdict(list))
    for part, kind, about, rows, values in zip(*found.values(), strict=True):
        parts[part][kind].append(_Listed(json.loads(about), np.asarray(rows), np.asarray(values)))
    return [_traffic(listed, *json.loads(part)) for part, listed in parts.items()]


def add_causes(parts: Sequence[Traffic]) -> None:
    """Gives each a metric for every cause that any has. A pending record has no value in it."""
    found_by, faults = defaultdict(set), set()
    for part in parts:
        for each in part.listed["finding"]:
            found_by[each.about["cause"]].add(each.about["detector"])
            if each.about["severity"] == "fault":
                faults.add(each.about["cause"])
    alike = [_seen_alike(part) for part in parts]
    for cause, finders in sorted(found_by.items()):
        needs_llm, places = coverage.needs_llm(cause), []
        groups: list[coverage.Seen] = []
        for part, (codes, lookers) in zip(parts, alike, strict=True):
            has = np.zeros(len(part), np.intp)
            for each in part.listed["finding"]:
                has[each.rows] |= each.about["cause"] == cause
            own, place = np.unique(2 * codes + has, return_inverse=True)
            places.append((has, place + len(groups), codes < 0))
            groups += [_seen(bool(n % 2), lookers.get(n // 2, []), needs_llm) for n in own]
        counts = np.array(coverage.countable(cause, groups, finders))
        for part, (has, place, is_pending) in zip(parts, places, strict=True):
            values = np.where(counts[place] & ~is_pending, has, np.nan)
            part.metrics.append(Metric(cause, "cause" if cause in faults else "info", values))


def _seen_alike(traffic: Traffic) -> tuple[Integers, dict[int, list[dict[str, Any]]]]:
    """Groups the records by what has looked at them. Those that are pending have the code -1."""
    codes = np.full(len(traffic), -1)
    lookers = {}
    for code, each in enumerate(traffic.listed["examined"]):
        codes[each.rows], lookers[code] = code, [each.about]
    for each in traffic.listed["score"]:
        if each.about["status"] != "error":
            rows = each.rows[codes[each.rows] >= 0]
            old, place = np.unique(codes[rows], return_inverse=True)
            codes[rows] = len(lookers) + place
            lookers |= {len(lookers) + n: [*lookers[c], each.about] for n, c in enumerate(old)}
    return codes, lookers


def _seen(has_cause: bool, lookers: list[dict[str, Any]], needs_llm: bool) -> coverage.Seen:
    examined, *scores = lookers or [{"is_unfinished": False, "detectors": None}]
    feedbacks = [each["feedback"] for each in scores if not (needs_llm and each["is_local"])]
    detectors = examined["detectors"] or ()
    return coverage.Seen(has_cause, examined["is_unfinished"], feedbacks, detectors)


def _traffic(listed: dict[str, list[_Listed]], app: str, environment: str | None) -> Traffic:
    size = max(len(each.rows) for each in listed["column"])
    columns = {each.about["name"]: _spread(size, [each]) for each in listed["column"]}
    own = [Metric(n, k, columns[n], k == "thumbs") for n, k in _COLUMNS.items() if n in columns]
    return Traffic(
        app=app,
        environment=environment,
        start_us=columns["start_us"],
        sessions=np.unique(columns["session"], return_inverse=True)[1],
        people=columns["person"],
        metrics=[*_of_scores(size, listed["score"]), *own],
        factors=list(_factors(size, listed["label"])),
        listed=listed,
    )


def _spread(size: int, lists: Sequence[_Listed]) -> Floats:
    values = np.full(size, np.nan)
    for each in lists:
        values[each.rows] = each.values
    return values


def _of_scores(size: int, scores: list[_Listed]) -> Iterator[Metric]:
    """A mean for each judge of a feedback, and how often that judge skipped and failed."""
    judged = [each for each in scores if each.about["status"] == "ok"]
    named = {each.about["feedback"] for each in judged}
    judged += [each for each in scores if each.about["feedback"] not in named]
    for name, judge in dict.fromkeys((e.about["feedback"], e.about["judge"]) for e in judged):
        # A function that names its judge in its result names none when it skips or fails.
        own = [
            each
            for each in scores
            if each.about["feedback"] == name
            and each.about["judge"] in (judge, judge if each.about["status"] == "ok" else NO_JUDGE)
        ]
        ok, skipped, failed = (
            _spread(size, [each for each in own if each.about["status"] == status])
            for status in ("ok", "skipped", "error")
        )
        is_higher = all(each.about["higher_is_better"] is not False for each in own)
        yield Metric(name, "score", ok, is_higher, judge)
        was_skipped = np.where(np.isnan(ok), skipped + 1, 0)
        yield Metric(f"{name} skipped", "unscored", was_skipped, judge=judge)
        has_failed = np.where(np.isnan(was_skipped), failed + 1, 0)
        yield Metric(f"{name} failed", "unscored", has_failed, judge=judge)


def _factors(size: int, labels: list[_Listed]) -> Iterator[Factor]:
    divisions = defaultdict(list)
    for each in labels:
        name = each.about["field"]
        divisions[name, each.about["value"] if name in _MANY_VALUED else None].append(each)
    for (name, _), levels in divisions.items():
        codes = np.zeros(size, np.intp)
        for code, each in enumerate(levels, 1):
            codes[each.rows] = code
        if codes.min() != codes.max():
            yield Factor(name, [None, *(each.about["value"] for each in levels)], codes)
