"""`mcp`: read-only tools for a coding assistant, over standard input and output."""

from otel_agent_eval.cli.options import DEFAULT_DATABASE, DatabaseOption, ServerOption, service_at


def command(
    database: DatabaseOption = DEFAULT_DATABASE,
    server: ServerOption = None,
) -> None:
    """Let a coding assistant read problems and records, as an MCP server that it starts."""
    from otel_agent_eval.server.mcp.protocol import serve_stdio

    service_at(database, server)  # refuses a wrong URL at the start
    serve_stdio(lambda: service_at(database, server))
