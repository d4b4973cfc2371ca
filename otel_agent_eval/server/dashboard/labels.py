"""The parameters that choose and group records by user, environment, tag and metadata."""

from collections import defaultdict
from typing import Any

from otel_agent_eval.model import InputError
from otel_agent_eval.server.dashboard.request_context import RequestContext
from otel_agent_eval.store.queries.labels import METADATA, Breakdown

NAMES = ("user_id", "environment", "tag")
_MOST_KEYS = 20


def given(context: RequestContext) -> dict[str, str]:
    """As they stand in the address: those of `NAMES`, and each `metadata.KEY`."""
    asked = context.request.query_params.items()
    return {name: value for name, value in asked if value and is_label(name)}


def is_label(name: str) -> bool:
    return name in NAMES or name.startswith(METADATA)


def fields(context: RequestContext) -> dict[str, Any]:
    """The arguments of a `LabelFilter`."""
    named = given(context)
    pairs = tuple(
        (name.removeprefix(METADATA), v) for name, v in named.items() if name not in NAMES
    )
    if len(pairs) > _MOST_KEYS:
        raise InputError(f"filter by at most {_MOST_KEYS} keys of metadata, not {len(pairs)}")
    return {name: named.get(name) for name in NAMES} | {"metadata": pairs}


def breakdown(context: RequestContext) -> Breakdown:
    return Breakdown(group=context.text("group") or "version", **fields(context))


def choices(context: RequestContext) -> dict[str, list[str]]:
    """For a form: environments, tags, and the names of parameters for keys of metadata."""
    found = defaultdict(list)
    for row in context.rows("label_choices"):
        found[row["filter"]].append(row["choice"])
    keys = [*(METADATA + key for key in found["metadata"]), *given(context)]
    found["metadata"] = [name for name in dict.fromkeys(keys) if name not in NAMES]
    return found
