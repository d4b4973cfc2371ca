"""The leaderboard's means, a few of its groups at a time."""

from dataclasses import replace
from itertools import groupby
from typing import Any

from otel_agent_eval.server.api import paging
from otel_agent_eval.server.dashboard import labels
from otel_agent_eval.server.dashboard.pages.leaderboard import start_of_period
from otel_agent_eval.server.dashboard.request_context import RequestContext

PARAMETERS = ("app", "period", "group", *labels.NAMES, "limit", "page")


def page(context: RequestContext) -> dict[str, Any]:
    """Gives each version's or group's mean scores as JSON."""
    queries, by, since = context.queries, labels.breakdown(context), start_of_period(context)
    size, skip = paging.size_and_skip(context)
    apps = [app] if (app := context.text("app")) else sorted(queries.apps())
    groups = [(app, row) for app in apps for row in queries.versions(app, since, by)]
    rows = []
    for app, pairs in groupby(groups[skip : skip + size], key=lambda pair: pair[0]):
        sizes = {row["version"]: row["n"] for _, row in pairs}
        chosen, places = replace(by, groups=tuple(sizes)), {name: n for n, name in enumerate(sizes)}
        means = queries.leaderboard(app, since, chosen) + queries.thumbs(app, since, chosen)
        for row in sorted(means, key=lambda row: places[row["version"]]):
            del row["judged_by"]
            name = row["version"]
            own = {"group": name, "version": name if by.group == "version" else None}
            rows.append(row | own | {"n_records": sizes[name]})
    is_last = skip + size >= len(groups)
    following = None if is_last else paging.address(context, page=skip // size + 2)
    return {"leaderboard": rows, "next": following}
