"""Experiments: the list of them, and one with its runs, the worst first."""

from starlette.responses import Response

from otel_agent_eval.experiments import persistence
from otel_agent_eval.experiments.report import Report
from otel_agent_eval.experiments.runs import Run
from otel_agent_eval.server.dashboard.formats import goodness
from otel_agent_eval.server.dashboard.request_context import RequestContext
from otel_agent_eval.service import Refusal
from otel_agent_eval.store.queries import Row

_ALIKE = ("app", "kind", "dataset_hash", "dataset", "target")


def show_all(context: RequestContext) -> Response:
    """Lists the experiments."""
    paging = context.paging()
    experiments = context.rows("page_of_experiments", **paging)
    ids = [each["experiment_id"] for each in experiments]
    means = context.queries.experiment_means(ids)

    def likeness(other: Row) -> list[bool]:
        return [other[key] == experiments[0][key] for key in _ALIKE]

    rival = max(experiments[1:], key=likeness, default=None)  # offered as the newest's baseline
    return context.page(
        "experiments", experiments=experiments, means=means, rival=rival, paging=paging
    )


def show(context: RequestContext) -> Response:
    """Shows the runs of one experiment, the worst first."""
    asked = context.request.path_params["experiment_id"]
    if not context.queries.has_experiment(asked):
        raise Refusal(404, f"there is no experiment {asked!r:.80}")
    report = Report(context.store, persistence.named(context.store, asked)[0])
    feedback = context.choice("feedback", report.summaries)

    def merit(run: Run) -> tuple[bool, float]:
        scores = [run.scores[feedback]] if feedback else run.scores.values()
        return run.status == "ok", min(map(goodness, scores), default=0)

    runs = context.page_of(sorted(report.runs, key=merit))
    return context.page("experiment", report=report, runs=runs, paging=context.paging())
