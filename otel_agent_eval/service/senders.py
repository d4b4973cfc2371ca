"""What a sender may add to the store: whose ratings, and for which apps."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

from otel_agent_eval.conventions.annotations import Annotation
from otel_agent_eval.conventions.evaluations import Evaluation
from otel_agent_eval.model import Span
from otel_agent_eval.service.operations import Context
from otel_agent_eval.store import Store, catalog, storage_of
from otel_agent_eval.store.decision_spans import StoredDecision

T = TypeVar("T")

_APPS_OF_TARGETS = "SELECT external_id, app FROM _spans_written WHERE external_id IN ({})"


@dataclass
class Batch:
    spans: list[Span] = field(default_factory=list)
    evaluations: list[Evaluation] = field(default_factory=list)
    ratings: list[Annotation] = field(default_factory=list)
    logs: list[Span] = field(default_factory=list)
    decisions: list[StoredDecision] = field(default_factory=list)

    def __len__(self) -> int:
        return sum(map(len, vars(self).values()))

    def extend(self, other: "Batch") -> None:
        for name, items in vars(other).items():
            getattr(self, name).extend(items)


def admitted(context: Context, batch: Batch, refuse: Callable[[str], None]) -> Batch:
    """What the caller may store. `refuse` is told why for each of the rest."""
    caller = context.caller
    foreign = _foreign(context, batch) if caller.apps else set()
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

    def of_decision(decision: StoredDecision) -> str | None:
        if not caller.may("review"):
            return f"the role {caller.role} cannot decide on problems or findings"
        return f"{limit}, and a decision names no app" if caller.apps else None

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
        kept(batch.decisions, of_decision),
    )


def _foreign(context: Context, batch: Batch) -> set[str]:
    """The traces, and the evaluations' targets, that are stored under another app."""
    from otel_agent_eval.store.trace_apps import of_other_apps

    storage, apps = storage_of(context.store), context.caller.apps
    scores = [each.score for each in batch.evaluations]
    parts = (batch.spans, batch.logs, batch.ratings, scores)
    found = of_other_apps(storage, {x.trace_id for part in parts for x in part} - {""}, apps)
    targets = {each.target for each in batch.evaluations if each.target}
    return found | {
        name for name, app in apps_of_targets(context.store, targets) if app not in apps
    }


def apps_of_targets(store: Store, targets: set[str]) -> list[tuple[str, str | None]]:
    query = _APPS_OF_TARGETS.format(", ".join(map(catalog.literal, targets)))
    rows = storage_of(store).rows(query) if targets else []
    return [(row["external_id"], row["app"]) for row in rows]
