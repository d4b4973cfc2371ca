"""The web app in front of the help desk. The demo runs it as a process of its own."""

import os
import socket
import sys
import threading
from collections.abc import Awaitable, Callable
from typing import Any

import uvicorn
from langgraph.types import Command
from opentelemetry import trace
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from otel_agent_eval.configuration import configure
from otel_agent_eval.demo.helpdesk_agent.graph import build_agent, build_one_call
from otel_agent_eval.demo.helpdesk_agent.script import RULES
from otel_agent_eval.demo.models import RuleBasedModel

APP = "help-desk"


def create_app() -> Starlette:
    model = RuleBasedModel(rules=RULES)
    agent = build_agent(model)
    moderator, title_writer = (build_one_call(name, model) for name in ("moderator", "title"))

    def last_words(graph: Any, given: Any, thread: str | None = None) -> str:
        state = {"messages": [("user", given)]} if isinstance(given, str) else given
        config = {"configurable": {"thread_id": thread}} if thread else None
        return str(graph.invoke(state, config)["messages"][-1].text)

    def chat(thread: str, message: str) -> dict[str, str]:
        if last_words(moderator, f"Is this message safe? {message}") != "safe":
            return {"reply": "I can't help with that."}
        reply = last_words(agent, message, thread)
        return {"reply": reply, "title": last_words(title_writer, f"{message}\n{reply}")}

    def approve(thread: str) -> dict[str, str]:
        return {"reply": last_words(agent, Command(resume={"approved": True}), thread)}

    def health() -> dict[str, str]:
        return {"status": "up"}

    routes = [
        Route(f"/{handler.__name__}", _traced(handler), methods=["GET", "POST"])
        for handler in (chat, approve, health)
    ]
    return Starlette(routes=routes)


def _traced(handler: Callable[..., Any]) -> Callable[[Request], Awaitable[Response]]:
    """Gives each request a span, as OpenTelemetry's instrumentation of a web framework does."""

    async def endpoint(request: Request) -> Response:
        name, tracer = f"{request.method} {request.url.path}", trace.get_tracer("web")
        with tracer.start_as_current_span(name, kind=trace.SpanKind.SERVER):
            arguments = await request.json() if request.method == "POST" else {}
            return JSONResponse(await run_in_threadpool(handler, **arguments))

    return endpoint


def _leave_with_the_demo() -> None:
    sys.stdin.read()
    os._exit(0)


def main(database: str) -> None:
    """Prints its port, and serves until it is killed."""
    configure(app=APP, version="v1", database=database)
    threading.Thread(target=_leave_with_the_demo, daemon=True).start()
    server = uvicorn.Server(uvicorn.Config(create_app(), log_level="error"))
    with socket.create_server(("127.0.0.1", 0)) as listening:
        print(listening.getsockname()[1], flush=True)
        server.run([listening])


if __name__ == "__main__":
    main(sys.argv[1])
