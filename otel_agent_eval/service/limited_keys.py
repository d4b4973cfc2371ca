"""What a sender may add to the store: whose ratings, and to which apps' traces."""

from collections.abc import Iterable

from otel_agent_eval.conventions.annotations import Annotation
from otel_agent_eval.service.errors import Refusal
from otel_agent_eval.service.operations import Context
from otel_agent_eval.store import catalog, storage_of


def check_rating(context: Context, rating: Annotation) -> None:
    context.caller.require("review" if rating.source == "reviewer" else "ingest")
    if foreign_traces(context, [rating.trace_id]):
        raise Refusal(403, not_its_app(context, f"the trace {rating.trace_id}"))


def foreign_traces(context: Context, trace_ids: Iterable[str]) -> set[str]:
    """Those that are stored under an app that the caller may not send for."""
    if not context.caller.apps or not (listed := ", ".join(map(catalog.literal, set(trace_ids)))):
        return set()
    query = f"SELECT trace_id, app FROM _traces WHERE trace_id IN ({listed})"
    rows = storage_of(context.store).rows(query)
    return {row["trace_id"] for row in rows if row["app"] not in context.caller.apps}


def not_its_app(context: Context, what: str) -> str:
    caller = context.caller
    return f"the key {caller.name!r} may send only for {', '.join(caller.apps)}, not for {what}"
