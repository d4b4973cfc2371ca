"""Two experiments or versions, case by case, with the regressions first."""

from starlette.responses import Response

from otel_agent_eval.experiments import gates
from otel_agent_eval.model import InputError
from otel_agent_eval.server.dashboard.request_context import RequestContext
from otel_agent_eval.service import experiments


def show(context: RequestContext) -> Response:
    """Compares `baseline` with `candidate`, case by case."""
    baseline, candidate = context.text("baseline"), context.text("candidate")
    if baseline is None or candidate is None:
        raise InputError("choose a baseline and a candidate among the experiments")
    comparison = experiments.paired(context.service, baseline, candidate, context.text("app"))
    cases = comparison.cases[context.paging().slice]
    problems = [check.problem for check in gates.of_comparison(comparison, 0) if check.problem]
    return context.page(
        "comparison", comparison=comparison, problems=problems, cases=cases, paging=context.paging()
    )
