"""How much of a list one answer holds."""

from typing import Any

from otel_agent_eval.model import InputError
from otel_agent_eval.server.dashboard.rendering import url
from otel_agent_eval.server.dashboard.visit import PAGE_SIZE, Visit

MAX_LIMIT = 500


def size_and_skip(visit: Visit) -> tuple[int, int]:
    given = visit.text("limit") or str(PAGE_SIZE)
    if not (given.isdecimal() and len(given) < 10 and 1 <= int(given) <= MAX_LIMIT):
        raise InputError(f"limit is a whole number from 1 to {MAX_LIMIT}, not {given!r:.60}")
    return int(given), visit.paging()["skip"] // PAGE_SIZE * int(given)


def address(visit: Visit, **changes: Any) -> str:
    return url(visit.request.url.path, visit.request.query_params, **changes)
