"""How much of a list one answer holds."""

from typing import Any

from otel_agent_eval.server.dashboard import parameters
from otel_agent_eval.server.dashboard.rendering import url
from otel_agent_eval.server.dashboard.visit import PAGE_SIZE, Visit


def size_and_skip(visit: Visit) -> tuple[int, int]:
    size = visit.value("limit", parameters.LIMIT) or PAGE_SIZE
    return size, ((visit.value("page", parameters.PAGE) or 1) - 1) * size


def address(visit: Visit, **changes: Any) -> str:
    return url(visit.request.url.path, visit.request.query_params, **changes)
