"""What users ask about, the topic with most failures first."""

from datetime import UTC, datetime, timedelta

from starlette.responses import Response

from otel_agent_eval.server.dashboard.pages import leaderboard, records
from otel_agent_eval.server.dashboard.visit import Visit


def show(visit: Visit) -> Response:
    period, paging = visit.choice("period", leaderboard.PERIODS), visit.paging()
    now = datetime.now(UTC).replace(second=0, microsecond=0)
    since = now - timedelta(hours=leaderboard.PERIODS[period]) if period else None
    labels = {name: visit.text(name) for name in ("app", "version")}
    backlog = visit.rows("topic_backlog", everything=False, listed=False)
    return visit.page(
        "topics",
        topics=visit.rows("ranked_topics", **labels, since=since, **paging),
        n_waiting=sum(row["n"] for row in backlog),
        filters=labels | {"since": since and since.isoformat()},
        choices=records.stored_choices(visit, labels["app"]),
        periods={name: f"Last {name}" for name in leaderboard.PERIODS},
        paging=paging,
    )
