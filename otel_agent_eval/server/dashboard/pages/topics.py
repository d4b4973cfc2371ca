"""What users ask about, the topic with most failures first."""

from datetime import UTC, datetime, timedelta

from starlette.responses import Response

from otel_agent_eval.server.dashboard.pages import leaderboard, records
from otel_agent_eval.server.dashboard.request_context import RequestContext


def show(context: RequestContext) -> Response:
    """Lists the topics, the one with most failures first."""
    period, paging = context.choice("period", leaderboard.PERIODS), context.paging()
    now = datetime.now(UTC).replace(second=0, microsecond=0)
    since = now - timedelta(hours=leaderboard.PERIODS[period]) if period else None
    labels = {name: context.text(name) for name in ("app", "version")}
    backlog = context.rows("topic_backlog", everything=False, listed=False)
    return context.page(
        "topics",
        topics=context.rows("ranked_topics", **labels, since=since, **paging),
        n_waiting=sum(row["n"] for row in backlog),
        filters=labels | {"since": since and since.isoformat()},
        choices=records.stored_choices(context, labels["app"]),
        periods={name: f"Last {name}" for name in leaderboard.PERIODS},
        paging=paging,
    )
