"""The mean scores of each version, or of each other group of records."""

from dataclasses import dataclass, replace
from datetime import datetime
from itertools import groupby
from typing import Annotated, cast

from otel_agent_eval.service import shapes
from otel_agent_eval.service.choosing import Breakdown, Paging, Period, start_of
from otel_agent_eval.service.operations import Context, Row, operation


@dataclass(frozen=True)
class Board:
    versions: list[Row]  # the first few, with their counts, latency, tokens and cost
    n_versions: int
    n_records: int
    standings: list[Row]
    thumbs: list[Row]
    by: Breakdown  # which chooses just those versions


@dataclass(frozen=True)
class Trends:
    scores: list[Row]
    records: list[Row]  # their latency and their faults
    rollouts: list[Row]  # when each new version and prompt version first ran


@operation("read")
def means(
    context: Context,
    by: Breakdown,
    paging: Paging,
    app: str | None = None,
    period: Annotated[Period | None, "Only the latest records."] = None,
) -> shapes.MeanPage:
    """Gives each version's or group's mean scores.

    End users' ratings are the feedback `thumbs`, by the judge `users`.
    """
    queries, since = context.queries, start_of(period)
    apps = [app] if app else sorted(queries.apps())
    groups = [(app, row) for app in apps for row in queries.versions(app, since, by)]
    rows = []
    for app, pairs in groupby(groups[paging.slice], key=lambda pair: pair[0]):
        sizes = {row["version"]: row["n"] for _, row in pairs}
        chosen, places = replace(by, groups=tuple(sizes)), {name: n for n, name in enumerate(sizes)}
        found = queries.leaderboard(app, since, chosen) + queries.thumbs(app, since, chosen)
        for row in sorted(found, key=lambda row: places[row["version"]]):
            del row["judged_by"]
            name = row["version"]
            own = {"group": name, "version": name if by.group == "version" else None}
            rows.append(cast(shapes.Mean, row | own | {"n_records": sizes[name]}))
    is_last = paging.slice.stop >= len(groups)
    return {"leaderboard": rows, "next": None if is_last else str(paging.page + 1)}


@operation("read")
def board(context: Context, app: str, since: datetime | None, by: Breakdown, most: int) -> Board:
    """Gives the figures of one app's first `most` versions."""
    queries = context.queries
    every = queries.versions(app, since, by)
    if len(versions := every[:most]) < len(every):
        by = replace(by, groups=tuple(version["version"] for version in versions))
    standings, thumbs = queries.leaderboard(app, since, by), queries.thumbs(app, since, by)
    return Board(versions, len(every), sum(each["n"] for each in every), standings, thumbs, by)


@operation("read")
def trends(
    context: Context, app: str, since: datetime | None, by: Breakdown, width_ms: int
) -> Trends:
    """Gives the means, the latency and the faults for each `bucket` of time."""
    queries, scope = context.queries, (app, since, width_ms, by)
    rollouts = queries.rows("rollouts", app=app)
    return Trends(queries.score_trends(*scope), queries.record_trends(*scope), rollouts)
