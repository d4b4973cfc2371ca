"""The review queue: a random sample of one version's records, rated with their scores hidden."""

import threading
import time
from dataclasses import dataclass
from datetime import datetime

from otel_agent_eval.model import InputError, Score, Trace
from otel_agent_eval.scoring.reviews import add_review
from otel_agent_eval.service import annotations
from otel_agent_eval.service.annotations import Note, Subject
from otel_agent_eval.service.choosing import Paging
from otel_agent_eval.service.errors import Refusal
from otel_agent_eval.service.operations import Context, Row, operation

_RATINGS = {"good": 1.0, "bad": 0.0, "skip": None}
_LEASE_SECONDS = 180
# Each record is held for a while for the reviewer who sees it, so that two share the work.
_leases: dict[tuple[str, str | None], tuple[str | None, float]] = {}
_leasing = threading.Lock()


@dataclass(frozen=True)
class Sample:
    """A version's scored records that began by `until`, to be rated for `feedback` or whole."""

    app: str | None = None
    version: str | None = None
    feedback: str | None = None
    until: datetime | None = None

    @property
    def names(self) -> dict[str, str | None]:
        return {"app": self.app, "version": self.version, "feedback": self.feedback}


@dataclass(frozen=True)
class Material:
    """What a reviewer needs, without what would sway them: scores, causes and others' ratings."""

    trace: Trace
    earlier: list[Row]  # the turns before it
    expected: str | None
    read_span_ids: list[str]  # of the spans that its claims were judged against
    note: str | None  # their own
    fingerprint: str  # of that note


@dataclass(frozen=True)
class Turn:
    state: Row  # the sample's progress
    material: Material | None  # None once all are answered


@operation("read")
def samples(context: Context, paging: Paging, app: str | None = None) -> list[Row]:
    """Lists the versions that can be reviewed, with their progress."""
    return context.queries.rows("review_samples", app=app, size=paging.size, skip=paging.skip)


@operation("read")
def next_record(
    context: Context, sample: Sample, author: str | None = None, reopen: str | None = None
) -> Turn:
    """Gives the sample's next record, or one that this reviewer has answered."""
    author = context.caller.name or author
    state = _state(context, sample, author, reopen)
    if reopen and not state["own_answer"]:
        raise InputError("the queue chooses the records: only one that you answered reopens")
    waiting = state["waiting"] or []
    if not reopen and context.caller.may("review"):
        reopen = _lease(waiting, sample.feedback, author)
    if (trace_id := reopen or next(iter(waiting), None)) is None:
        return Turn(state, None)
    given = annotations.listed(context, Subject(trace_id), author, sample.feedback)
    run = context.queries.run_of_record(trace_id)
    earlier = context.queries.rows("earlier_turns", trace_id=trace_id)[::-1]
    trace, expected = context.store.trace(trace_id), run["expected"] if run else None
    read = _read_span_ids(context.store.scores(trace_id))
    return Turn(state, Material(trace, earlier, expected, read, given.own["note"], given.shown))


@operation("review")
def answer(
    context: Context,
    sample: Sample,
    trace_id: str,
    rating: str,
    note: Note,
    author: str | None = None,
) -> None:
    """Stores a reviewer's answer: good, bad or skip."""
    author = context.caller.name or author
    if rating not in _RATINGS:
        raise InputError(f"choose a rating: {', '.join(_RATINGS)}")
    state = _state(context, sample, author, trace_id)
    if not state["is_member"]:
        raise InputError(f"the record {trace_id!r:.60} is not in this queue: it may be pruned")
    own = annotations.listed(context, Subject(trace_id), author, sample.feedback).own
    add_review(
        context.store,
        trace_id=trace_id,
        sampled_until=state["until"],
        rating=_RATINGS[rating],
        note=note.added_to(own),
        feedback=sample.feedback,
        author=author,
    )


def _state(context: Context, sample: Sample, author: str | None, trace_id: str | None) -> Row:
    """Its progress, the records that come next, and whether `trace_id` is one of its own."""
    if not (sample.app and sample.version):
        raise InputError("a review queue needs an app and a version: choose them at /review")
    (state,) = context.queries.rows(
        "review_queue", author=author, trace_id=trace_id, **vars(sample)
    )
    if not state["n_records"]:
        scored = f"scored for {sample.feedback!r:.60}" if sample.feedback else "scored"
        if until := sample.until:
            scored += f" by {until.day} {until:%b %Y %H:%M:%S}"
        raise Refusal(
            404, f"version {sample.version!r:.60} of {sample.app!r:.60} has no record {scored}"
        )
    return state


def _read_span_ids(scores: list[Score]) -> list[str]:
    named = (score.details.get("span_ids") for score in scores if "claims" in score.details)
    return [str(each) for ids in named if isinstance(ids, list) for each in ids]


def _lease(waiting: list[str], feedback: str | None, author: str | None) -> str | None:
    """The first record that no other reviewer has open."""
    now = time.monotonic()
    with _leasing:
        for key in [key for key, (_, until) in _leases.items() if until <= now]:
            del _leases[key]
        for trace_id in waiting:
            holder, _ = _leases.get((trace_id, feedback), (author, now))
            if holder == author:
                _leases[trace_id, feedback] = (author, now + _LEASE_SECONDS)
                return trace_id
    return None
