"""Two experiments or versions, case by case, with the regressions first."""

from functools import lru_cache

from starlette.responses import Response

from otel_agent_eval.experiments import gates, persistence
from otel_agent_eval.experiments.comparison import Comparison, most_like
from otel_agent_eval.experiments.report import Report
from otel_agent_eval.model import InputError
from otel_agent_eval.server.dashboard.request_context import RequestContext
from otel_agent_eval.store import Store
from otel_agent_eval.store.queries import Queries

MOST_RECORDS = 2000  # of a version with no experiment, since each is read and paired


def show(context: RequestContext) -> Response:
    """Compares `baseline` with `candidate`, case by case."""
    baseline, candidate = context.text("baseline"), context.text("candidate")
    if baseline is None or candidate is None:
        raise InputError("choose a baseline and a candidate among the experiments")
    sides = (baseline, candidate, context.text("app"))
    comparison = _compared(context.store, context.stamp, *sides)
    cases = context.page_of(comparison.cases)
    problems = [check.problem for check in gates.of_comparison(comparison, 0) if check.problem]
    return context.page(
        "comparison", comparison=comparison, problems=problems, cases=cases, paging=context.paging()
    )


@lru_cache(maxsize=1)  # for its other pages, as long as the store keeps its stamp
def _compared(
    store: Store, stamp: str, baseline: str, candidate: str, app: str | None
) -> Comparison:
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
