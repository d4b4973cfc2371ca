"""`mcp`: read-only tools for a coding assistant, over standard input and output."""

import os
from typing import Annotated

import typer

from otel_agent_eval.cli.options import DEFAULT_DATABASE, DatabaseOption
from otel_agent_eval.conventions.environment import TOKEN_VARIABLE


def command(
    database: DatabaseOption = DEFAULT_DATABASE,
    server: Annotated[
        str | None,
        typer.Option(metavar="URL", help=f"Read this server's store. The key is {TOKEN_VARIABLE}."),
    ] = None,
) -> None:
    """Let a coding assistant read problems and records, as an MCP server that it starts."""
    from otel_agent_eval.server.mcp.protocol import serve_stdio
    from otel_agent_eval.service import local
    from otel_agent_eval.service.remote import Remote

    key = os.getenv(TOKEN_VARIABLE, "").strip()
    serve_stdio(lambda: local(database) if server is None else Remote(server, key))
