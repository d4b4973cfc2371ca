"""The OpenAPI description. Its lists of parameters are those that the routes accept."""

from functools import cache
from importlib.metadata import version
from importlib.resources import files
from typing import Any

import yaml

from otel_agent_eval.server.api import leaderboard, records
from otel_agent_eval.server.dashboard.pages.leaderboard import PERIODS
from otel_agent_eval.server.dashboard.pages.records import CHOICES
from otel_agent_eval.server.dashboard.parameters import MAX_LIMIT
from otel_agent_eval.server.dashboard.request_context import PAGE_SIZE

_SCHEMAS = {
    **{name: {"type": "string", "enum": list(among)} for name, among in CHOICES.items()},
    "cause": {"type": "string", "examples": list(CHOICES["cause"])},  # or one of the user's own
    **{name: {"type": "number"} for name in ("min", "max")},
    **{name: {"type": "string", "format": "date-time"} for name in ("since", "until")},
    "period": {"type": "string", "enum": list(PERIODS)},
    "limit": {"type": "integer", "minimum": 1, "maximum": MAX_LIMIT, "default": PAGE_SIZE},
    "page": {"type": "integer", "minimum": 1},
}


@cache
def description() -> dict[str, Any]:
    document: dict[str, Any] = yaml.safe_load((files(__package__) / "openapi.yaml").read_bytes())
    meanings = document.pop("x-parameters")
    document["info"]["version"] = version("otel-agent-eval")
    for path, names in (("records", records.PARAMETERS), ("leaderboard", leaderboard.PARAMETERS)):
        document["paths"][f"/api/{path}"]["get"]["parameters"] = [
            {
                "name": name,
                "in": "query",
                "description": meanings.get(name, "As on the dashboard's list of records."),
                "schema": _SCHEMAS.get(name, {"type": "string"}),
            }
            for name in names
        ]
    return document
