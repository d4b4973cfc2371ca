"""The list of records. Its filters, order and page are all in the URL."""

from collections import defaultdict
from typing import Any

from starlette.responses import Response

from otel_agent_eval.diagnosis import CAUSES
from otel_agent_eval.server.dashboard import labels, parameters
from otel_agent_eval.server.dashboard.request_context import PAGE_SIZE, RequestContext
from otel_agent_eval.store.queries import RecordFilter, Row

CHOICES = {
    "sort": {
        "newest": "Newest first",
        "oldest": "Oldest first",
        "worst": "Worst score first",
        "best": "Best score first",
        "latency": "Slowest first",
        "tokens": "Most tokens first",
        "cost": "Costliest first",
    },
    "status": {"ok": "Finished", "error": "Failed", "incomplete": "Incomplete"},
    "cause": {
        "any": "Some cause found",
        "none": "No cause found",
        "pending": "Not examined yet",
        **{name: cause.title for name, cause in CAUSES.items() if cause.severity == "fault"},
    },
    "scored": {"ok": "Scored", "skipped": "Skipped", "error": "Scoring failed", "no": "Not scored"},
    "rated": {"good": "Rated good", "bad": "Rated bad", "no": "Not rated"},
    "source": {"user": "End users", "reviewer": "Reviewers"},
    "timed": {"yes": "Counted in latency", "no": "Left out of latency"},
}
_TEXTS = ("app", "version", "feedback", "judge", "topic", "finding", "q")
PARAMETERS = (*CHOICES, *_TEXTS, *labels.NAMES, "min", "max", "since", "until")


def show(context: RequestContext) -> Response:
    """Lists records, filtered and sorted."""
    filters, paging = record_filter(context), context.paging()
    records = context.queries.records(filters, **paging)
    topics = context.queries.topic_names() if filters.topic else {}
    stored = stored_choices(context, filters.app)
    own = {name: name for name in stored.pop("cause", ()) if name not in CAUSES}
    causes = {
        "cause": CHOICES["cause"] | own,
        "finding": {name: cause.title for name, cause in CAUSES.items()} | own,
    }
    return context.page(
        "records",
        records=records,
        marks=marks(context, records),
        choices=CHOICES | stored | causes,
        topics=topics,
        label_choices=labels.choices(context),
        labels=labels.given(context),
        filters=filters,
        listing=listing(context),
        paging=paging,
    )


def stored_choices(context: RequestContext, app: str | None) -> dict[str, dict[str, str]]:
    """By filter, the values that the store holds."""
    choices: dict[str, dict[str, str]] = defaultdict(dict)
    for row in context.rows("filter_choices", app=app):
        choices[row["filter"]][row["choice"]] = row["choice"]
    return choices


def listing(context: RequestContext) -> dict[str, str]:
    """The parameters that say which list is meant."""
    return {name: value for name in PARAMETERS if (value := context.text(name))} | labels.given(
        context
    )


def neighbours(context: RequestContext, trace_id: str) -> Row | None:
    """Where a record stands in the list that it was opened from."""
    place = context.queries.neighbours(record_filter(context), trace_id)
    return place and place | {"page": (place["position"] - 1) // PAGE_SIZE + 1}


def marks(context: RequestContext, records: list[Row]) -> dict[str, list[Row]]:
    """The scores and ratings of these records, by trace id."""
    found = defaultdict(list)
    for row in context.queries.marks(records):
        found[row["trace_id"]].append(row)
    return found


def record_filter(context: RequestContext) -> RecordFilter:
    known = CHOICES
    if context.text("cause") not in (None, "", *CHOICES["cause"]):  # it may be the user's own
        known = known | {"cause": CHOICES["cause"] | stored_choices(context, None)["cause"]}
    filters: dict[str, Any] = {
        **{name: context.choice(name, choices) for name, choices in known.items()},
        **{name: context.text(name) for name in _TEXTS},
        **{name: context.value(name, parameters.NUMBER) for name in ("min", "max")},
        **{name: context.value(name, parameters.TIME) for name in ("since", "until")},
    }
    filters |= {"q": (filters["q"] or "").strip() or None, "sort": filters["sort"] or "newest"}
    return RecordFilter(**filters, **labels.fields(context))
