"""The review queue: a random sample of one version's records, rated with their scores hidden."""

import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self

from starlette.responses import Response

from otel_agent_eval.model import InputError, Trace
from otel_agent_eval.scoring.reviews import add_review
from otel_agent_eval.server.dashboard import formats, parameters
from otel_agent_eval.server.dashboard.pages import annotations
from otel_agent_eval.server.dashboard.rendering import url
from otel_agent_eval.server.dashboard.request_context import RequestContext
from otel_agent_eval.server.dashboard.view_models import graph, payloads
from otel_agent_eval.service import Refusal
from otel_agent_eval.store.queries import Row

_RATINGS = {"good": 1.0, "bad": 0.0, "skip": None}
_LEASE_SECONDS = 180
_MOST_SOURCES = 20


@dataclass(frozen=True)
class Sample:
    """A version's scored records that began by `until`, to be rated for `feedback` or whole."""

    app: str
    version: str
    feedback: str | None
    until: datetime | None

    @classmethod
    def named_by(cls, fields: Mapping[str, str]) -> Self:
        if not (fields.get("app") and fields.get("version")):
            raise InputError("a review queue needs an app and a version: choose them at /review")
        until = parameters.read(fields, "until", parameters.TIME)
        return cls(fields["app"], fields["version"], fields.get("feedback") or None, until)

    @property
    def names(self) -> dict[str, str | None]:
        return {"app": self.app, "version": self.version, "feedback": self.feedback}

    def state(self, context: RequestContext, author: str | None, trace_id: str | None) -> Row:
        """Its progress, the records that come next, and whether `trace_id` is one of its own."""
        (state,) = context.rows("review_queue", author=author, trace_id=trace_id, **vars(self))
        if not state["n_records"]:
            scored = f"scored for {self.feedback!r:.60}" if self.feedback else "scored"
            scored += f" by {formats.moment(self.until)}" if self.until else ""
            raise Refusal(
                404, f"version {self.version!r:.60} of {self.app!r:.60} has no record {scored}"
            )
        return state


def show_samples(context: RequestContext) -> Response:
    """Lists the versions that can be reviewed, with their progress."""
    rows = context.rows("review_samples", app=context.text("app"), **context.paging())
    return context.page("review_samples", rows=rows, paging=context.paging())


class Queue:
    """Holds each record for a while for the reviewer who sees it, so that two share the work."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._leases: dict[tuple[str, str | None], tuple[str | None, float]] = {}

    def show(self, context: RequestContext) -> Response:
        """Shows the next record of a version's random sample."""
        sample = Sample.named_by(context.request.query_params)
        author, asked = annotations.known_author(context), context.text("record")
        state = sample.state(context, author, asked)
        if asked and not state["own_answer"]:
            raise InputError("the queue chooses the records: only one that you answered reopens")
        trace_id = asked or self._lease(state["waiting"] or [], sample.feedback, author)
        return context.page(
            "review",
            stamp="",  # no offer to refresh, which each colleague's rating would trigger
            sample=sample,
            state=state,
            author=author,
            shown=trace_id and _material(context, trace_id, sample.feedback, author),
        )

    def _lease(self, waiting: list[str], feedback: str | None, author: str | None) -> str | None:
        """The first record that no other reviewer has open, or else simply the first."""
        now = time.monotonic()
        with self._lock:
            self._leases = {key: lease for key, lease in self._leases.items() if lease[1] > now}
            for trace_id in waiting:
                holder, _ = self._leases.get((trace_id, feedback), (author, now))
                if holder == author:
                    self._leases[trace_id, feedback] = (author, now + _LEASE_SECONDS)
                    return trace_id
        return next(iter(waiting), None)


def save(context: RequestContext) -> Response:
    """Stores a reviewer's answer."""
    form = context.form
    sample, author = Sample.named_by(form), annotations.typed_author(context)
    if form.get("rating") not in _RATINGS:
        raise InputError(f"choose a rating: {', '.join(_RATINGS)}")
    trace_id = form.get("trace_id", "")
    state = sample.state(context, author, trace_id)
    if not state["is_member"]:
        raise InputError(f"the record {trace_id!r:.60} is not in this queue: it may be pruned")
    add_review(
        context.store,
        trace_id=trace_id,
        sampled_until=state["until"],
        rating=_RATINGS[form["rating"]],
        note=annotations.note_to_save(form, _own(context, trace_id, sample.feedback, author)),
        feedback=sample.feedback,
        author=author,
    )
    return annotations.redirect_as(author, url("/review/queue", sample.names))


def _material(
    context: RequestContext, trace_id: str, feedback: str | None, author: str | None
) -> dict[str, Any]:
    """What a reviewer needs, without what would sway them: scores, causes and others' ratings."""
    trace = context.store.trace(trace_id)
    own = _own(context, trace_id, feedback, author)
    run = context.queries.run_of_record(trace_id)
    return {
        "trace": trace,
        "earlier": context.rows("earlier_turns", trace_id=trace_id)[::-1],
        "expected": run["expected"] if run else None,
        "note": own["note"],
        "fingerprint": annotations.fingerprint(own),
        "stages": graph.stages(trace),
        **_sources(trace),
    }


def _own(context: RequestContext, trace_id: str, feedback: str | None, author: str | None) -> Row:
    listed = context.queries.annotations(trace_id)
    return annotations.own_annotation(listed, author, feedback)


def _sources(trace: Trace) -> dict[str, Any]:
    sources = [span for span in trace.spans if span.span_type in ("retrieval", "tool")]
    calls = [span for span in trace.spans if span.span_type == "generation"]
    return {
        "sources": [(span, payloads.blocks(span.output)) for span in sources[:_MOST_SOURCES]],
        "n_sources": len(sources),
        "prompt": payloads.blocks(calls[-1].input) if calls else [],
    }
