"""The first page: what to fix first, what changed, and each app's versions and trends."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any, Literal

from starlette.responses import Response

from otel_agent_eval.server import parameters
from otel_agent_eval.server.dashboard import choices, formats
from otel_agent_eval.server.dashboard.request_context import RequestContext
from otel_agent_eval.server.dashboard.view_models import charts
from otel_agent_eval.service import Row, changes, leaderboard, overview, problems
from otel_agent_eval.service.choosing import Breakdown, Period, start_of
from otel_agent_eval.tabular.writing import counted

_APPS_AT_ONCE = 3
_VERSIONS_AT_ONCE = 20
_MOST_ROWS = 1000  # there may be a group for each of a million users
_GROUPS = {"environment": "Environment", "tag": "Tag", "user_id": "User"}
_TRIAD = ("context_relevance", "groundedness", "answer_relevance")


@dataclass(frozen=True)
class Column:
    """Scores of unlike judges never share one."""

    feedback: str
    judged_by: str
    higher_is_better: bool
    has_rivals: bool

    @property
    def filters(self) -> dict[str, str | None]:
        return {"feedback": self.feedback, "judge": self.judged_by if self.has_rivals else None}


def show(context: RequestContext) -> Response:
    """Shows each app's versions against its feedbacks."""
    since = start_of(context.value("period", Period))
    if part := context.value("part", Literal["problems", "changes"]):
        return _problems(context, since) if part == "problems" else _changes(context, since)
    apps = overview.apps(context.service)
    if not apps:
        return context.page(
            "welcome",
            endpoint=str(context.request.base_url).rstrip("/"),
            needs_token=context.service.caller.is_person
            or "authorization" in context.request.headers,
        )
    by = context.read(Breakdown)
    shown = [app] if (app := context.text("app")) else apps[:_APPS_AT_ONCE]
    boards = [_board(context, app, since, by) for app in shown]
    labels = choices.labels(context)
    return context.page(
        "leaderboard",
        apps=apps,
        boards=boards,
        periods=choices.PERIODS,
        group=by.group,
        groups=_GROUPS | {name: name for name in labels["metadata"]},
        labels=choices.given_labels(context),
        label_choices=labels,
    )


def _problems(context: RequestContext, since: datetime | None) -> Response:
    """This and the next are slow on a large store, so the page fetches them once it is shown."""
    service, app = context.service, context.text("app")
    chosen = parameters.arguments(problems.listing, {**context.given, "status": "active"})
    found = problems.listing(service, **chosen)
    return context.page(
        "parts/top_problems",
        problems=[each for each in found if since is None or each.last_seen >= since],
        coverage=problems.coverage(service, app),
    )


def _changes(context: RequestContext, since: datetime | None) -> Response:
    scope = {name: context.text(name) for name in ("app", "environment")}
    scope["since"] = since.isoformat() if since else None
    found = changes.find(context.service, **scope)
    return context.page("parts/top_changes", **vars(found), scope=scope)


def _board(
    context: RequestContext, app: str, since: datetime | None, by: Breakdown
) -> dict[str, Any]:
    most = _MOST_ROWS if context.text("versions") else _VERSIONS_AT_ONCE
    board = leaderboard.board(context.service, app, since, by, most)
    versions, standings = board.versions, board.standings
    columns = _columns(standings)
    filters = {"app": app, "since": since and charts.in_url(since), **choices.given_labels(context)}
    return {
        "app": app,
        "filters": filters,
        "versions": versions,
        "n_versions": board.n_versions,
        "n_records": board.n_records,
        "columns": columns,
        "thumbs": {row["version"]: row for row in board.thumbs},
        "cells": {
            (row["version"], row["feedback"], row["judged_by"], row["higher_is_better"]): row
            for row in standings
        },
        "drawn": [version["version"] for version in versions[: charts.MOST_LINES]],
        "trends": versions and _trends(context, app, since, board.by, versions, columns),
    }


def _columns(standings: list[Row]) -> list[Column]:
    found = {(row["feedback"], row["judged_by"], row["higher_is_better"]) for row in standings}
    judges = Counter(feedback for feedback, _, _ in found)
    order = {name: place for place, name in enumerate(_TRIAD)}
    listed = sorted(found, key=lambda column: (order.get(column[0], len(order)), column))
    return [Column(*column, has_rivals=judges[column[0]] > 1) for column in listed]


def _trends(
    context: RequestContext,
    app: str,
    since: datetime | None,
    by: Breakdown,
    versions: list[Row],
    columns: list[Column],
) -> dict[str, Any]:
    drawn = versions[: charts.MOST_LINES]
    axis = charts.TimeAxis.between(
        min(version["first_time"] for version in drawn),
        max(version["last_time"] for version in drawn),
        since,
    )
    found = leaderboard.trends(context.service, app, since, by, axis.width_ms)
    chart = partial(
        charts.trend,
        versions=[version["version"] for version in drawn],
        axis=axis,
        filters={"app": app, "sort": "worst", **choices.given_labels(context)},
        group=by.group,
    )
    faults = [_fault_rate(row) for row in found.records if row["n_examined"]]
    trends = [chart("Records with a fault", faults, formats.percent, 0.04)]
    for column in columns:
        means = [
            row | _over(row["n"], scored="ok", **column.filters)
            for row in found.scores
            if (row["feedback"], row["judged_by"]) == (column.feedback, column.judged_by)
        ]
        title = f"{column.feedback} · {column.judged_by}" if column.has_rivals else column.feedback
        trends.append(chart(title, means, formats.figure, 1))
    latencies = [
        row | {"value": row["p50_ms"]} | _over(row["n_timed"], sort="latency", timed="yes")
        for row in found.records
        if row["n_timed"]
    ]
    trends.append(chart("Latency, p50", latencies, formats.duration, 1))
    return {
        "charts": [each for each in trends if each.lines],
        "ticks": axis.ticks,
        "marks": charts.marks(found.rollouts, axis),
    }


def _over(n: int, **filters: str | None) -> Row:
    return {"of": f"over {counted(n, 'record')}", "filters": filters}


def _fault_rate(row: Row) -> Row:
    faulty, examined = row["n_faulty"], row["n_examined"]
    return row | {
        "value": faulty / examined,
        "of": f"({faulty:,} of {counted(examined, 'record')})",
        "filters": {"cause": "any" if faulty else "none"},
    }
