"""One typed function for each thing that a person or a program can ask or do.

The dashboard, the API, MCP and the commands parse, call one of them and render:

    traces.get(local("traces.duckdb"), "4bf92f35")
    traces.get(Remote("https://traces.example", key), "4bf92f35")
"""

from otel_agent_eval.service.callers import Caller
from otel_agent_eval.service.errors import Refusal
from otel_agent_eval.service.operations import Context, Row, Service, local, operation

__all__ = ["Caller", "Context", "Refusal", "Row", "Service", "local", "operation"]
