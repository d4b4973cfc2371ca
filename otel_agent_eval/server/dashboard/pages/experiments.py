"""Experiments: the list of them, and one with its runs, the worst first."""

from starlette.exceptions import HTTPException
from starlette.responses import Response

from otel_agent_eval.experiments import stored
from otel_agent_eval.experiments.report import Report
from otel_agent_eval.experiments.runs import Run
from otel_agent_eval.server.dashboard.formats import goodness
from otel_agent_eval.server.dashboard.visit import Visit
from otel_agent_eval.store.queries import Row

_ALIKE = ("app", "kind", "dataset_hash", "dataset", "target")


def show_all(visit: Visit) -> Response:
    paging = visit.paging()
    experiments = visit.rows("page_of_experiments", **paging)
    ids = [each["experiment_id"] for each in experiments]
    means = visit.queries.experiment_means(ids)

    def likeness(other: Row) -> list[bool]:
        return [other[key] == experiments[0][key] for key in _ALIKE]

    rival = max(experiments[1:], key=likeness, default=None)  # offered as the newest's baseline
    return visit.page(
        "experiments", experiments=experiments, means=means, rival=rival, paging=paging
    )


def show(visit: Visit) -> Response:
    asked = visit.request.path_params["experiment_id"]
    if not visit.queries.has_experiment(asked):
        raise HTTPException(404, f"there is no experiment {asked!r:.80}")
    report = Report(visit.store, stored.named(visit.store, asked)[0])
    feedback = visit.choice("feedback", report.summaries)

    def merit(run: Run) -> tuple[bool, float]:
        scores = [run.scores[feedback]] if feedback else run.scores.values()
        return run.status == "ok", min(map(goodness, scores), default=0)

    runs = visit.page_of(sorted(report.runs, key=merit))
    return visit.page("experiment", report=report, runs=runs, paging=visit.paging())
