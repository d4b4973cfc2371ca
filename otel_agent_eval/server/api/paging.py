"""How much of a list one answer holds."""

from typing import Any

from otel_agent_eval.server.dashboard import parameters
from otel_agent_eval.server.dashboard.rendering import url
from otel_agent_eval.server.dashboard.request_context import PAGE_SIZE, RequestContext


def size_and_skip(context: RequestContext) -> tuple[int, int]:
    size = context.value("limit", parameters.LIMIT) or PAGE_SIZE
    return size, ((context.value("page", parameters.PAGE) or 1) - 1) * size


def address(context: RequestContext, **changes: Any) -> str:
    return url(context.request.url.path, context.request.query_params, **changes)
