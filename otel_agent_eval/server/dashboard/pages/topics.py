"""What users ask about, the topic with most failures first."""

from starlette.responses import Response

from otel_agent_eval.server.dashboard import choices
from otel_agent_eval.server.dashboard.request_context import RequestContext
from otel_agent_eval.service import topics
from otel_agent_eval.service.choosing import Period, start_of


def show(context: RequestContext) -> Response:
    """Lists the topics, the one with most failures first."""
    since, paging = start_of(context.value("period", Period)), context.paging()
    app, version = context.text("app"), context.text("version")
    return context.page(
        "topics",
        topics=topics.ranked(context.service, paging.size, paging.skip, app, version, since),
        n_waiting=topics.backlog(context.service),
        filters={"app": app, "version": version, "since": since and since.isoformat()},
        choices=choices.stored(context, app),
        periods=choices.PERIODS,
        paging=paging,
    )
