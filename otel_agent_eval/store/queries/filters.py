"""Which records a list holds, and in what order."""

from dataclasses import dataclass
from datetime import datetime

_RATED = "SELECT trace_id FROM annotations WHERE trace_id IS NOT NULL AND rating"
_OF_RECORD = {
    "app": "app = $app",
    "version": "version = $version",
    "status": "status = $status",
    "cause": "(coalesce(cause, 'none') = $cause OR ($cause = 'any' AND cause IS NOT NULL))",
    "since": "start_time >= $since",
    "until": "start_time < $until",
    "q": "contains(words, lower($q))",
}
_OF_SCORE = {
    "feedback": "s.feedback = $feedback",
    "judge": "_judged_by(s.judge, s.judge_version) = $judge",
    "scored": "($scored = 'no' OR s.status = $scored)",
    "min": "s.value >= $min",
    "max": "s.value <= $max",
}
_RATINGS = {
    "good": f"trace_id IN ({_RATED} >= 0.5)",
    "bad": f"trace_id IN ({_RATED} < 0.5)",
    "no": f"trace_id NOT IN ({_RATED} IS NOT NULL)",
}
# No wasted call is as good as a score of 1, and must not hide a score of 0.1.
_GOODNESS = "list_min([if(s.higher_is_better, s.value, 1 - s.value) FOR s IN chosen])"
_PLACES = {
    "newest": "0",
    "oldest": "epoch_us(start_time)",
    "worst": _GOODNESS,
    "best": f"-{_GOODNESS}",
    "latency": "-duration_ms",
    "tokens": "-tokens",
    "cost": "-cost_usd",
}


@dataclass(frozen=True, kw_only=True)
class RecordFilter:
    """The parameters of `/records`, which docs/dashboard.md explains."""

    app: str | None = None
    version: str | None = None
    status: str | None = None
    cause: str | None = None
    since: datetime | None = None
    until: datetime | None = None
    q: str | None = None
    feedback: str | None = None
    judge: str | None = None
    scored: str | None = None
    min: float | None = None
    max: float | None = None
    rated: str | None = None
    sort: str = "newest"

    @property
    def select(self) -> str:
        """Those that pass, each with the `place` that sorts it. Its parameters are the fields."""
        conditions = self._given(_OF_RECORD)
        if of_score := self._given(_OF_SCORE):
            conditions.append(f"coalesce(len(chosen), 0) {'=' if self.scored == 'no' else '>'} 0")
        if self.rated:
            conditions.append(_RATINGS[self.rated])
        chosen = f"[s FOR s IN scores IF {' AND '.join(of_score)}]" if of_score else "scores"
        return (
            f"SELECT trace_id, start_time, {_PLACES[self.sort]} AS place "
            f"FROM (SELECT *, {chosen} AS chosen FROM _listed_records) "
            f"WHERE {' AND '.join(conditions) or 'true'}"
        )

    def _given(self, conditions: dict[str, str]) -> list[str]:
        return [sql for name, sql in conditions.items() if getattr(self, name) is not None]
