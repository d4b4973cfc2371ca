"""When figures of live traffic shifted, and what explains each shift."""

from starlette.responses import Response

from otel_agent_eval.monitoring.changes.change import Change
from otel_agent_eval.server.dashboard.request_context import RequestContext
from otel_agent_eval.server.parameters import url
from otel_agent_eval.service import changes
from otel_agent_eval.service.choosing import METADATA, NONE

_PERIODS = {"1d": "Last day", "7d": "Last week", "90d": "Last 90 days"}
_SORTS = {"latency_ms": "latency", "tokens": "tokens", "cost_usd": "cost"}


def show(context: RequestContext) -> Response:
    """Lists the shifts in live traffic, each with what explains it."""
    given = {name: context.text(name) for name in ("app", "environment", "since", "until")}
    found = changes.find(context.service, **given)
    return context.page(
        "changes",
        changes=[(each, _records(each), _comparison(each)) for each in found.changes],
        searched=found.searched,
        periods=_PERIODS,
    )


def _records(change: Change) -> str:
    """The list of the records since then that are behind it, the worst first."""
    chosen = {"since": change.at.isoformat(), "sort": _SORTS.get(change.metric, "worst")}
    if change.judge:
        feedback, _, last = change.metric.rpartition(" ")
        status = (
            {"skipped": "skipped", "failed": "error"}.get(last) if change.unit == "share" else None
        )
        chosen |= {"feedback": feedback if status else change.metric, "scored": status or "ok"}
    elif change.metric == "error_rate":
        chosen["status"] = "error"
    elif change.metric == "thumbs":
        chosen |= {"rated": "bad", "source": "user"}
    elif change.unit == "share":
        chosen["finding"] = change.metric
    for each in change.explained_by:
        can_filter = each.field in ("version", "tag", "topic") or each.field.startswith(METADATA)
        if can_filter and each.share_after >= each.share_before / 2:
            chosen.setdefault(each.field, each.value)
    return url("/records", chosen, app=change.app, environment=change.environment or NONE)


def _comparison(change: Change) -> str:
    """All the figures of its two sides."""
    where = {"app": change.app, "environment": change.environment or NONE}
    for each in change.explained_by:
        if each.replaces and each.field in ("prompt_version", "version"):
            return url(
                "/compare", where, by=each.field, baseline=each.replaces, candidate=each.value
            )
    start, at, end = (time.isoformat() for time in (change.since, change.at, change.until))
    return url("/compare", where, baseline=f"{start}..{at}", candidate=f"{at}..{end}")
