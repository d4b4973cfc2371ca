"""Measures a rule over its window, and says whether that is trouble."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import NamedTuple

from otel_agent_eval import statistics
from otel_agent_eval.monitoring.alerts.rules import Rule
from otel_agent_eval.monitoring.changes.change import figure, unit_of
from otel_agent_eval.store.queries import Queries
from otel_agent_eval.store.queries.queries import HUNG_AFTER
from otel_agent_eval.tabular.writing import counted

# An interval alone would fire on a first record that failed, or on one error among few runs.
LEAST_RECORDS = 10
LEAST_BAD_RECORDS = 3


class Subject(NamedTuple):
    """What one alert is about. As on the leaderboard, unlike judges never share a mean."""

    app: str
    version: str
    environment: str | None
    feedback: str | None = None
    judged_by: str | None = None


@dataclass(frozen=True)
class Measurement:
    rule: Rule
    n: int
    n_bad: int  # those that are themselves beyond the bound
    value: float
    interval: statistics.Interval | None
    since: datetime | None = None  # when the earliest record began
    n_unfinished: int = 0

    @property
    def is_breach(self) -> bool:
        """Whether the whole interval is beyond the bound."""
        if self.n < LEAST_RECORDS or self.n_bad < LEAST_BAD_RECORDS or self.interval is None:
            return False
        return all(map(self._is_beyond, self.interval))

    @property
    def is_within_bound(self) -> bool:
        """Whether the mean is within the bound, if only by chance."""
        return self.n >= LEAST_RECORDS and not (self.n_bad and self._is_beyond(self.value))

    def is_recovery(self, within_for: timedelta) -> bool:
        """Whether the alert may end. Ending as soon as the mean is back would make it flap."""
        is_sure = not self.n_bad or not any(map(self._is_beyond, self.interval or ()))
        return self.is_within_bound and (is_sure or within_for >= self.rule.window)

    def __str__(self) -> str:
        rule = self.rule
        said = self._figure(self.value)
        if rule.percentile:
            said += f" took over {rule.bound:,.12g} ms, where {100 - rule.percentile}% may"
        if self.interval:
            said += f" (95% interval {' to '.join(map(self._figure, self.interval))})"
        unfinished = f", of which {self.n_unfinished:,} never finished" if self.n_unfinished else ""
        return f"{said}, on {counted(self.n, 'record')}{unfinished}"

    def _is_beyond(self, value: float) -> bool:
        rule = self.rule
        return _is_beyond(
            rule, value, (100 - rule.percentile) / 100 if rule.percentile else rule.bound
        )

    def _figure(self, value: float) -> str:
        return figure(value, "share" if self.rule.is_share else unit_of(self.rule.measure))


def measurement_of(rule: Rule, values: Sequence[float]) -> Measurement:
    """From one value for each record, and at least one."""
    are_bad = [_is_beyond(rule, value, rule.bound) for value in values]
    # The 95th percentile is over a bound just when more than 5% of the records are.
    cases = [(float(value),) for value in (are_bad if rule.percentile else values)]
    mean = statistics.mean_of_cases(cases)
    assert mean is not None
    return Measurement(rule, len(values), sum(are_bad), mean, statistics.mean_interval(cases))


def read(queries: Queries, rule: Rule, now: datetime) -> dict[Subject, Measurement]:
    """A reading for each subject that has a value in the window."""
    since, rows = now - rule.window, []
    if rule.measure != "cause":
        rows = queries.rows(
            "alert_scores" if rule.of_scores else "alert_records",
            **vars(rule),
            since=since,
            now=now,
            hung_after=HUNG_AFTER,
        )
    if (cause := rule.cause) and not rows:
        rule = replace(rule, measure="cause")
        rows = queries.rows("alert_causes", cause=cause, since=since)
    return {
        Subject(*map(row.get, Subject._fields)): replace(  # type: ignore[arg-type]
            measurement_of(rule, row["measured"]),
            since=row["since"],
            n_unfinished=row.get("n_unfinished", 0),
        )
        for row in rows
    }


def _is_beyond(rule: Rule, value: float, bound: float) -> bool:
    return value < bound if rule.is_floor else value > bound
