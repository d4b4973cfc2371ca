"""What a sender may add to the store: whose ratings, and for which apps."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TypeVar

from otel_agent_eval.conventions.annotations import Annotation
from otel_agent_eval.conventions.evaluations import Evaluation
from otel_agent_eval.model import Span
from otel_agent_eval.service.operations import Context
from otel_agent_eval.store import catalog, storage_of

T = TypeVar("T")

_APPS = "SELECT trace_id AS id, app FROM _traces WHERE trace_id IN ({})"
_APPS_BY_EXTERNAL_ID = """
    SELECT external_id AS id, app FROM _spans_written WHERE external_id IN ({})
"""


@dataclass
class Batch:
    spans: list[Span] = field(default_factory=list)
    evaluations: list[Evaluation] = field(default_factory=list)
    ratings: list[Annotation] = field(default_factory=list)
    logs: list[Span] = field(default_factory=list)

    def __len__(self) -> int:
        return sum(map(len, vars(self).values()))

    def extend(self, other: "Batch") -> None:
        for name, items in vars(other).items():
            getattr(self, name).extend(items)


def admitted(context: Context, batch: Batch, refuse: Callable[[str], None]) -> Batch:
    """What the caller may store. `refuse` is told why for each of the rest."""
    caller, spans = context.caller, batch.spans + batch.logs
    scores = [each.score for each in batch.evaluations]
    foreign = _foreign(
        context, _APPS, (x.trace_id for xs in (spans, scores, batch.ratings) for x in xs)
    )
    foreign |= _foreign(context, _APPS_BY_EXTERNAL_ID, (e.target for e in batch.evaluations))
    limit = f"the key {caller.name!r} may send only for {', '.join(caller.apps)}"

    def of_trace(*ids: str | None) -> str | None:
        return None if foreign.isdisjoint(ids) else f"{limit}, and this is another app's trace"

    def of_span(span: Span) -> str | None:
        if caller.apps and span.app not in caller.apps:
            return f"{limit}, and not for the app {span.app!r:.80}"
        return of_trace(span.trace_id)

    def of_rating(rating: Annotation) -> str | None:
        if not caller.may("review" if rating.source == "reviewer" else "ingest"):
            return f"the role {caller.role} cannot give a rating whose source is {rating.source}"
        return of_trace(rating.trace_id)

    def kept(items: list[T], objection: Callable[[T], str | None]) -> list[T]:
        reasons = list(map(objection, items))
        for reason in filter(None, reasons):
            refuse(reason)
        return [item for item, reason in zip(items, reasons, strict=True) if not reason]

    return Batch(
        kept(batch.spans, of_span),
        kept(batch.evaluations, lambda each: of_trace(each.score.trace_id, each.target)),
        kept(batch.ratings, of_rating),
        kept(batch.logs, of_span),
    )


def _foreign(context: Context, query: str, ids: Iterable[str | None]) -> set[str]:
    """Those that are stored under an app that the caller may not send for."""
    if not (apps := context.caller.apps) or not (asked := set(filter(None, ids))):
        return set()
    rows = storage_of(context.store).rows(query.format(", ".join(map(catalog.literal, asked))))
    return {row["id"] for row in rows if row["app"] not in apps}
