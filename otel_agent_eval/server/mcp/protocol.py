"""Offers the tools through the official SDK, over standard input and output or over HTTP."""

import asyncio
from collections.abc import Callable
from importlib import metadata
from typing import Any

from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.types import Receive, Scope, Send

from otel_agent_eval.server.mcp import tools
from otel_agent_eval.service import Service

_ABOUT: dict[str, Any] = {
    "name": "otel-agent-eval",
    "version": metadata.version("otel-agent-eval"),
    "instructions": tools.INSTRUCTIONS,
}


def serve_stdio(connect: Callable[[], Service]) -> None:
    """`connect` is called for each call of a tool, which then sees the latest records."""

    async def run() -> None:
        server = _server(connect)
        async with stdio_server() as (read, write):
            await server.run(read, write, server.create_initialization_options())

    asyncio.run(run())


async def answer(
    connect: Callable[[], Service], scope: Scope, receive: Receive, send: Send
) -> None:
    """Answers one HTTP request. There are no sessions, so none can outlive its caller's key."""
    manager = StreamableHTTPSessionManager(_server(connect), json_response=True, stateless=True)
    async with manager.run():
        await manager.handle_request(scope, receive, send)


def _server(connect: Callable[[], Service]) -> Any:
    async def list_tools() -> list[types.Tool]:
        return [types.Tool.model_validate(each) for each in tools.described()]

    async def call_tool(name: str, arguments: dict[str, Any] | None) -> types.CallToolResult:
        text, failed = await asyncio.to_thread(tools.call, connect(), name, arguments or {})
        content = [{"type": "text", "text": text}]
        return types.CallToolResult.model_validate({"content": content, "isError": failed})

    # Users' agents decide the SDK's version: langchain-mcp-adapters needs 1, and fastmcp needs 2.
    if hasattr(Server, "call_tool"):
        server: Any = Server(**_ABOUT)
        server.list_tools()(list_tools)
        server.call_tool(validate_input=False)(call_tool)
        return server

    async def on_list_tools(context: object, given: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=await list_tools())

    async def on_call_tool(context: object, given: Any) -> types.CallToolResult:
        return await call_tool(given.name, given.arguments)

    return Server(**_ABOUT, on_list_tools=on_list_tools, on_call_tool=on_call_tool)
