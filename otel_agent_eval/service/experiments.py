"""Experiments: the list of them, the report of one, and the comparison of two."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from otel_agent_eval.experiments import persistence
from otel_agent_eval.experiments.comparison import Comparison, compared
from otel_agent_eval.experiments.live_comparison import LiveComparison
from otel_agent_eval.experiments.report import Report
from otel_agent_eval.service.choosing import Paging
from otel_agent_eval.service.errors import Refusal
from otel_agent_eval.service.operations import Context, Row, operation
from otel_agent_eval.store import Store
from otel_agent_eval.store.queries.periods import is_period


@dataclass(frozen=True)
class Experiments:
    experiments: list[Row]
    means: list[Row]  # the leaderboard's columns, for each `experiment_id`


@operation("read")
def listed(context: Context, paging: Paging) -> Experiments:
    """Lists the experiments, the newest first."""
    rows = context.queries.rows("page_of_experiments", size=paging.size, skip=paging.skip)
    return Experiments(rows, context.queries.experiment_means([r["experiment_id"] for r in rows]))


@operation("read", remote=False)
def report(context: Context, experiment_id: str) -> Report:
    """Gives one experiment with its runs."""
    if not context.queries.has_experiment(experiment_id):
        raise Refusal(404, f"there is no experiment {experiment_id!r:.80}")
    return Report(context.store, persistence.named(context.store, experiment_id)[0])


@operation("read", remote=False)
def compare(
    context: Context,
    baseline: str,
    candidate: str,
    app: str | None = None,
    by: str | None = None,
    environment: str | None = None,
    baseline_database: Path | None = None,
) -> Comparison | LiveComparison:
    """Compares two experiments case by case, or two sets of live records."""
    store, sides = context.store, (baseline, candidate, app, by, environment)
    if context.caller.has_files:
        return compared((Store(baseline_database) if baseline_database else store, store), *sides)
    if baseline_database:
        raise Refusal(403, "a server compares only within its own store")
    if is_period(candidate):  # such as 7d.., which moves with the clock
        return compared((store, store), *sides)
    return _compared(store, context.queries.stamp, sides)


@lru_cache(maxsize=1)  # for its other pages, as long as the store keeps its stamp
def _compared(
    store: Store, stamp: str, sides: tuple[str, str, str | None, str | None, str | None]
) -> Comparison | LiveComparison:
    return compared((store, store), *sides)
