"""What the filters of a page offer."""

from collections import defaultdict
from typing import get_args

from otel_agent_eval.server import parameters
from otel_agent_eval.server.dashboard.request_context import RequestContext
from otel_agent_eval.service import overview
from otel_agent_eval.service.choosing import METADATA, LabelFilter, Period

PERIODS = {name: f"Last {name}" for name in get_args(Period)}


def stored(context: RequestContext, app: str | None) -> dict[str, dict[str, str]]:
    """By filter, the values that the store holds. A store may have none for a filter."""
    found = overview.choices(context.service, app)
    return defaultdict(dict, {name: {each: each for each in found[name]} for name in found})


def given_labels(context: RequestContext) -> dict[str, str]:
    return parameters.of(LabelFilter, context.given)


def labels(context: RequestContext) -> dict[str, list[str]]:
    """Environments, tags, and the names of parameters for keys of metadata."""
    found = defaultdict(list, overview.labels(context.service))
    keys = [*(METADATA + key for key in found["metadata"]), *given_labels(context)]
    found["metadata"] = [name for name in dict.fromkeys(keys) if name.startswith(METADATA)]
    return found
