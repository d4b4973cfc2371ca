"""The address at which `serve` offers the tools."""

from functools import partial

from starlette.requests import Request
from starlette.routing import BaseRoute, Route
from starlette.types import ASGIApp

from otel_agent_eval.server import security
from otel_agent_eval.server.access import context_of
from otel_agent_eval.server.mcp import PATH


def routes() -> list[BaseRoute]:
    return [Route(PATH, _answer, methods=["POST"])]


def _answer(request: Request) -> ASGIApp:
    """Answers a coding assistant, over MCP's Streamable HTTP."""
    request.user.require("read")
    security.refuse_cross_site(request)
    # Starlette runs this function in a thread, so the slow import does not hold up the receiver.
    from otel_agent_eval.server.mcp import protocol

    return partial(protocol.answer, partial(context_of, request))
