"""The API's addresses, and what is done around every answer."""

from collections import Counter
from collections.abc import Callable, Collection
from typing import Any

import orjson
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from otel_agent_eval.conventions import json_text
from otel_agent_eval.model import InputError
from otel_agent_eval.server import security
from otel_agent_eval.server.access import context_of, in_thread
from otel_agent_eval.server.api import annotations, leaderboard, openapi, records
from otel_agent_eval.server.dashboard import labels
from otel_agent_eval.server.dashboard.request_context import RequestContext
from otel_agent_eval.service import Context, Refusal, wire
from otel_agent_eval.service.operations import every_operation


def routes() -> list[BaseRoute]:
    def route(
        path: str, answer: Callable[..., Any], known: Collection[str] = (), method: str = "GET"
    ) -> Route:
        async def endpoint(request: Request) -> Response:
            request.user.require("admin")
            _check_names(request, known)
            body = [await _read_json(request)] if method == "POST" else []
            context = RequestContext(request, context_of(request), "", {})
            # Off the event loop, which the receiver needs.
            text = await run_in_threadpool(lambda: json_text.dumps(answer(context, *body)))
            return _json(text, 201 if body else 200)

        endpoint.__doc__ = answer.__doc__  # for the reference
        return Route(f"/api{path}", endpoint, methods=[method])

    return [
        route("/records", records.page, records.PARAMETERS),
        route("/records/{trace_id}", records.one),
        route("/leaderboard", leaderboard.page, leaderboard.PARAMETERS),
        route("/annotations", annotations.add, method="POST"),
        route("/openapi.json", _describe),
        Route("/api/call/{operation}", _call, methods=["POST"]),
    ]


def problem(refusal: Refusal) -> Response:
    return _json(json_text.dumps({"error": str(refusal)}), refusal.status)


async def _call(request: Request) -> Response:
    """Runs an operation for a command that was given `--server`. Its JSON may change."""
    name, body = request.path_params["operation"], await security.read_body(request)

    def answer(context: Context) -> bytes:
        operation = every_operation().get(name)
        if operation is None or not operation.is_remote:
            raise Refusal(404, f"this server has no operation {name!r:.60}: compare the versions")
        context.caller.require(*operation.roles)  # before its arguments are looked at
        return wire.dumps(operation(context, **wire.read_arguments(operation, body)))

    return _json(await in_thread(request, answer), 200)


def _describe(context: RequestContext) -> Any:
    """Gives the OpenAPI description of the JSON API."""
    return openapi.description()


def _json(text: str | bytes, status: int) -> Response:
    return Response(text, status, security.HEADERS, "application/json")


def _check_names(request: Request, known: Collection[str]) -> None:
    """A misspelt filter that was ignored would give every user's records."""
    for name, count in Counter(name for name, _ in request.query_params.multi_items()).items():
        if name not in known and not ("tag" in known and labels.is_label(name)):
            choices = f"choose from {', '.join(known)}, metadata.KEY" if known else "it takes none"
            raise InputError(f"unknown parameter {name!r:.60}; {choices}")
        if count > 1:
            raise InputError(f"the parameter {name!r:.60} is given {count} times; give it once")
        if name == "user_id" and not request.query_params[name]:
            raise InputError("user_id is empty; leave it out to get every user's records")


async def _read_json(request: Request) -> Any:
    try:
        return orjson.loads(await security.read_body(request))
    except orjson.JSONDecodeError as error:
        raise InputError(f"the body is not JSON: {error}") from None
