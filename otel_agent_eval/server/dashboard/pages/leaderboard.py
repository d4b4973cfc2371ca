"""Each app's versions against its feedbacks, with the causes of their trouble and their trends."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from starlette.responses import Response

from otel_agent_eval.server.dashboard import choices, formats
from otel_agent_eval.server.dashboard.request_context import RequestContext
from otel_agent_eval.server.dashboard.view_models import charts
from otel_agent_eval.service import Row, leaderboard, overview
from otel_agent_eval.service.choosing import Breakdown, Period, start_of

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
    apps = overview.apps(context.service)
    if not apps:
        return context.page(
            "welcome",
            endpoint=str(context.request.base_url).rstrip("/"),
            needs_token=context.service.caller.is_person
            or "authorization" in context.request.headers,
        )
    since, by = start_of(context.value("period", Period)), context.read(Breakdown)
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
        "charts": _trends(context, app, since, board.by, versions, columns) if versions else [],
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
) -> list[charts.Chart]:
    drawn = versions[: charts.MOST_LINES]
    axis = charts.TimeAxis.between(
        min(version["first_time"] for version in drawn),
        max(version["last_time"] for version in drawn),
        since,
    )
    names = [version["version"] for version in drawn]
    found = leaderboard.trends(context.service, app, since, by, axis.width_ms)
    chosen = {"app": app, **choices.given_labels(context)}
    trends = [
        charts.trend(
            f"{column.feedback} · {column.judged_by}" if column.has_rivals else column.feedback,
            [
                row
                for row in found.scores
                if (row["feedback"], row["judged_by"]) == (column.feedback, column.judged_by)
            ],
            names,
            axis,
            {**chosen, "sort": "worst", "scored": "ok", **column.filters},
            formats.figure,
            by.group,
        )
        for column in columns
    ]
    slowest = {**chosen, "sort": "latency", "timed": "yes"}
    trends.append(
        charts.trend(
            "latency, p50", found.latencies, names, axis, slowest, formats.duration, by.group
        )
    )
    return [chart for chart in trends if chart.lines]
