"""The list of problems, the page of one, and their forms."""

from collections.abc import Mapping
from typing import get_args

from starlette.responses import RedirectResponse, Response

from otel_agent_eval.server import parameters
from otel_agent_eval.server.dashboard import choices
from otel_agent_eval.server.dashboard.request_context import RequestContext
from otel_agent_eval.service import Row, golden, problems

_STATUSES = {name: name.capitalize() for name in get_args(problems.Shown) if name != "all"}
_SECONDS = {"hour": 3600, "day": 86_400, "week": 7 * 86_400}


def show_all(context: RequestContext) -> Response:
    """Lists the problems of live traffic, the one that matters most first."""
    service, app, paging = context.service, context.text("app"), context.paging()
    found = problems.listing(service, **parameters.arguments(problems.listing, context.given))
    return context.page(
        "problems",
        problems=found[paging.slice],
        total=len(found),
        coverage=problems.coverage(service, app),
        choices=choices.stored(context, app),
        environments=choices.labels(context)["environment"],
        statuses=_STATUSES,
        paging=paging,
    )


def show(context: RequestContext) -> Response:
    """Shows one problem: its rate over time, its examples and its replays."""
    details = problems.details(context.service, _id(context))
    peak = max((row["records"] / row["examined"] for row in details.history), default=0)
    return context.page(
        "one_problem",
        problem=details.problem,
        replays=details.replays,
        history=[_bar(row, details.history, peak or 1) for row in details.history],
        peak=peak,
        added=context.value("added", int),
    )


def decide(context: RequestContext) -> Response:
    """Resolves, ignores or reopens a problem."""
    given = parameters.arguments(problems.decide, {**context.form, "problem_id": _id(context)})
    return RedirectResponse(f"/problems/{problems.decide(context.service, **given).id}", 303)


def mark_wrong(context: RequestContext) -> Response:
    """Marks the finding of one of a problem's records as wrong."""
    left = problems.mark_wrong(context.service, _id(context), context.form.get("trace_id", ""))
    where = f"/problems/{left.problem_id}" if left.records else f"/records/{left.trace_id}"
    return RedirectResponse(where, 303)


def save(context: RequestContext) -> Response:
    """Saves a problem's records as golden cases."""
    service, name = context.service, context.form.get("dataset", "").strip()
    found = problems.get(service, _id(context)).id
    added = golden.add(service, name, problems.cases(service, found))
    address = parameters.url(f"/problems/{found}", saved=name, added=added)
    return RedirectResponse(f"{address}#cases", 303)


def of_record(context: RequestContext) -> Response:
    """Leads to the problem of a record's finding."""
    return RedirectResponse(f"/problems/{_of_finding(context, context.given)}", 303)


def correct_record(context: RequestContext) -> Response:
    """Marks a record's finding as wrong, or with `restore` takes such marks back."""
    service, trace_id = context.service, context.request.path_params["trace_id"]
    if "restore" in context.form:
        whole = problems.restore(service, trace_id)
    else:
        whole = problems.mark_wrong(service, _of_finding(context, context.form), trace_id).trace_id
    return RedirectResponse(f"/records/{whole}", 303)


def _of_finding(context: RequestContext, given: Mapping[str, str]) -> str:
    asked = parameters.arguments(problems.of_finding, {**given, **context.request.path_params})
    return problems.of_finding(context.service, **asked)


def _id(context: RequestContext) -> str:
    return str(context.request.path_params["problem_id"])


def _bar(row: Row, history: list[Row], peak: float) -> Row:
    """In percent of the chart. A period with no traffic leaves a gap."""

    def place(of: Row) -> int:
        return int((of["period"] - history[0]["period"]).total_seconds() / _SECONDS[of["unit"]])

    width = 100 / (place(history[-1]) + 1)
    height = 100 * row["records"] / row["examined"] / peak
    start = row["period"]
    label = f"{start.day} {start:%b}" + f" {start:%H:%M}" * (row["unit"] == "hour")
    return row | {
        "label": label,
        "x": round(place(row) * width, 2),
        "width": round(width, 2),
        "height": height,
    }
