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
from otel_agent_eval.scoring.thumbs import annotate

APP = "help-desk"


def create_app() -> Starlette:
    model = RuleBasedModel(rules=RULES)
    agent = build_agent(model)
    moderator, title_writer = (build_one_call(name, model) for name in ("moderator", "title"))

    def last_words(graph: Any, given: Any, config: Any = None) -> str:
        state = {"messages": [("user", given)]} if isinstance(given, str) else given
        return str(graph.invoke(state, config)["messages"][-1].text)

    def chat(message: str, **visitor: Any) -> dict[str, str]:
        if last_words(moderator, f"Is this message safe? {message}") != "safe":
            return {"reply": "I can't help with that."}
        reply = last_words(agent, message, _config(**visitor))
        title = last_words(title_writer, f"{message}\n{reply}")
        trace_id = trace.format_trace_id(trace.get_current_span().get_span_context().trace_id)
        return {"reply": reply, "title": title, "trace_id": trace_id}

    def approve(**visitor: Any) -> dict[str, str]:
        return {"reply": last_words(agent, Command(resume={"approved": True}), _config(**visitor))}

    def thumb(trace_id: str, user: str, rating: str, note: str | None) -> dict[str, str]:
        annotate(trace_id, rating=rating, note=note, author=user, source="user")
        return {"reply": "Thank you."}

    def health() -> dict[str, str]:
        return {"status": "up"}

    routes = [
        Route(f"/{handler.__name__}", _traced(handler), methods=["GET", "POST"])
        for handler in (chat, approve, thumb, health)
    ]
    return Starlette(routes=routes)


def _config(thread: str, user: str, plan: str, tags: list[str]) -> dict[str, Any]:
    metadata = {"user_id": user, "plan": plan}
    return {"configurable": {"thread_id": thread}, "metadata": metadata, "tags": tags}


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
    # The delays are short, so that nobody waits ten minutes to see a run hang.
    configure(
        app=APP,
        version="v1",
        environment="demo",
        database=database,
        show_open_after=0.5,
        hung_after=1,
    )
    threading.Thread(target=_leave_with_the_demo, daemon=True).start()
    server = uvicorn.Server(uvicorn.Config(create_app(), log_level="error"))
    with socket.create_server(("127.0.0.1", 0)) as listening:
        print(listening.getsockname()[1], flush=True)
        server.run([listening])


if __name__ == "__main__":
    main(sys.argv[1])
