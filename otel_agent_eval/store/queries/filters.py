"""Which records or sessions a list holds, and in what order."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Literal

from otel_agent_eval.store.queries.labels import LabelFilter

_RATED = (
    "SELECT trace_id FROM _latest_annotations "
    "WHERE trace_id IS NOT NULL AND source = coalesce($source, source) AND rating"
)
_OF_RECORD = {
    "app": "app = $app",
    "version": "version = $version",
    "prompt_version": "prompt_version = $prompt_version",
    "status": "status = $status",
    "cause": "CASE $cause WHEN 'any' THEN cause IS NOT NULL WHEN 'pending' THEN is_pending "
    "WHEN 'none' THEN cause IS NULL AND NOT is_pending ELSE cause = $cause END",
    "finding": "list_contains([f.cause FOR f IN findings], $finding)",
    "since": "start_time >= $since",
    "until": "start_time < $until",
    "q": "regexp_matches(words, _phrase($q))",
    "problem": "trace_id IN (SELECT trace_id FROM _problem_findings WHERE problem_id = $problem)",
    "topic": "trace_id IN "
    "(SELECT trace_id FROM topics WHERE $topic IN (coalesce(topic, 'none'), name))",
    "timed": "(duration_ms IS NOT NULL AND trace_id NOT IN (SELECT trace_id FROM _untimed_runs)) "
    "= ($timed = 'yes')",
}
# Where lower is better, sort by `1 - value`: no extra steps then ranks like a score of 1.
_GOODNESS = "if(s.higher_is_better, s.value, 1 - s.value)"
_OF_SCORE = {
    "feedback": "s.feedback = $feedback",
    "judge": "_judged_by(s.judge, s.judge_version) = $judge",
    "scored": "($scored = 'no' OR s.status = $scored)",
    "min": f"if($feedback IS NULL, {_GOODNESS}, s.value) >= $min",
    "max": f"if($feedback IS NULL, {_GOODNESS}, s.value) <= $max",
}
_RATINGS = {
    "good": f"trace_id IN ({_RATED} >= 0.5)",
    "bad": f"trace_id IN ({_RATED} < 0.5)",
    "yes": f"trace_id IN ({_RATED} IS NOT NULL)",
    "no": f"trace_id NOT IN ({_RATED} IS NOT NULL)",
}
# A crash is worse than a failed score, and that is worse than any value.
_MERIT = (
    "CASE WHEN status = 'error' THEN -2e307 "
    "WHEN list_contains([s.status FOR s IN chosen], 'error') THEN -1e307 "
    f"ELSE list_min([{_GOODNESS} FOR s IN chosen]) END"
)
_PLACES = {
    "newest": "0",
    "oldest": "epoch_us(start_time)",
    "worst": _MERIT,
    "best": f"-({_MERIT})",
    "latency": "-duration_ms",
    "tokens": "-tokens",
    "cost": "-cost_usd",
}


@dataclass(frozen=True, kw_only=True)
class RecordFilter(LabelFilter):
    """The parameters of `/records`, which docs/dashboard.md explains."""

    app: str | None = None
    version: str | None = None
    status: Annotated[Literal["ok", "error", "incomplete"] | None, "How the run ended."] = None
    cause: Annotated[str | None, "The likely cause of failure; or `any`, `none` or `pending`."] = (
        None
    )
    finding: Annotated[str | None, "The cause of any finding, of either severity."] = None
    since: Annotated[datetime | None, "The earliest start. In UTC unless it says."] = None
    until: Annotated[datetime | None, "The start before which the list ends."] = None
    q: Annotated[str | None, "Words of the question, the answer or an id."] = None
    feedback: Annotated[str | None, "Only the records with a score of this feedback."] = None
    judge: Annotated[str | None, "Only the records with a score by this judge."] = None
    scored: Annotated[Literal["ok", "skipped", "error", "no"] | None, "That score's status."] = None
    min: Annotated[float | None, "The lowest score."] = None
    max: Annotated[float | None, "The highest score."] = None
    rated: Annotated[Literal["good", "bad", "no"] | None, "How someone rated it."] = None
    source: Annotated[Literal["user", "reviewer"] | None, "Whose ratings `rated` means."] = None
    timed: Annotated[Literal["yes", "no"] | None, "Whether it counts in latency."] = None
    problem: str | None = None
    prompt_version: str | None = None
    topic: str | None = None
    sort: Literal["newest", "oldest", "worst", "best", "latency", "tokens", "cost"] = "newest"

    @property
    def select(self) -> str:
        """Those that pass, each with the `place` that sorts it. It takes the `parameters`."""
        conditions = self._given(_OF_RECORD) + self.label_conditions
        if of_score := self._given(_OF_SCORE):
            conditions.append(f"coalesce(len(chosen), 0) {'=' if self.scored == 'no' else '>'} 0")
        if self.rated or self.source:
            conditions.append(_RATINGS[self.rated or "yes"])
        chosen = f"[s FOR s IN scores IF {' AND '.join(of_score)}]" if of_score else "scores"
        return (
            f"SELECT trace_id, start_time, {_PLACES[self.sort]} AS place "
            f"FROM (SELECT *, {chosen} AS chosen FROM _listed_records) "
            f"WHERE {' AND '.join(conditions) or 'true'}"
        )

    def _given(self, conditions: dict[str, str]) -> list[str]:
        return [sql for name, sql in conditions.items() if getattr(self, name) is not None]


_OF_KIND = {
    "conversations": "coalesce(kind, 'simulation') = 'simulation'",
    "live": "kind IS NULL",
    "simulation": "kind = 'simulation'",
    "experiment": "kind <> 'simulation'",
    "all": "true",
}
_SESSION_ORDERS = {
    "newest": "last_time DESC",
    "oldest": "last_time",
    "turns": "n_turns DESC, last_time DESC",
    "trouble": "n_failed DESC, n_diagnosed DESC, last_time DESC",
}


@dataclass(frozen=True, kw_only=True)
class SessionFilter:
    """The parameters of `/sessions`. A session passes each of them if one of its turns does."""

    q: str | None = None
    app: str | None = None
    version: str | None = None
    kind: Literal["conversations", "live", "simulation", "experiment", "all"] = "all"
    sort: Literal["newest", "oldest", "turns", "trouble"] = "newest"

    @property
    def condition(self) -> str:
        """On the turns of one session. Its parameters are the fields."""
        given = [_OF_RECORD[name] for name in ("q", "app", "version") if getattr(self, name)]
        return " AND ".join(f"bool_or({each})" for each in (_OF_KIND[self.kind], *given))

    @property
    def order(self) -> str:
        return _SESSION_ORDERS[self.sort]
