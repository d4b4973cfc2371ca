"""Experiments: the list of them, the report of one, and the comparison of two."""

from dataclasses import dataclass
from functools import lru_cache

from otel_agent_eval.experiments import persistence
from otel_agent_eval.experiments.comparison import Comparison, most_like
from otel_agent_eval.experiments.report import Report
from otel_agent_eval.model import InputError
from otel_agent_eval.service.choosing import Paging
from otel_agent_eval.service.errors import Refusal
from otel_agent_eval.service.operations import Context, Row, operation
from otel_agent_eval.store import Store
from otel_agent_eval.store.queries import Queries

MOST_RECORDS = 2000  # of a version with no experiment, since each is read and paired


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
def paired(context: Context, baseline: str, candidate: str, app: str | None = None) -> Comparison:
    """Compares two experiments or versions, case by case."""
    return _paired(context.store, context.queries.stamp, baseline, candidate, app)


@lru_cache(maxsize=1)  # for its other pages, as long as the store keeps its stamp
def _paired(store: Store, stamp: str, baseline: str, candidate: str, app: str | None) -> Comparison:
    """The sides are chosen as `compare` chooses them."""
    new = persistence.newest(persistence.named(store, candidate, app))
    old = most_like(new, persistence.named(store, baseline, app))
    for side in (side for side in (old, new) if side.kind == "records"):
        if (size := Queries(store).count_records(side.app, side.version)) > MOST_RECORDS:
            raise InputError(
                f"{side.version} has {size:,} records, and this page pairs up to "
                f"{MOST_RECORDS:,}: run `otel-agent-eval compare`"
            )
    return Comparison(Report(store, old), Report(store, new))
