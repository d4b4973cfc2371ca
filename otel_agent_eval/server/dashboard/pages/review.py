"""The review queue: a random sample of one version's records, rated with their scores hidden."""

from typing import Any

from starlette.responses import Response

from otel_agent_eval.model import Trace
from otel_agent_eval.server import parameters
from otel_agent_eval.server.dashboard.pages import annotations
from otel_agent_eval.server.dashboard.request_context import RequestContext
from otel_agent_eval.server.dashboard.view_models import graph, payloads
from otel_agent_eval.server.parameters import url
from otel_agent_eval.service import reviews
from otel_agent_eval.service.annotations import Note
from otel_agent_eval.service.reviews import Sample

_MOST_SOURCES = 20


def show_samples(context: RequestContext) -> Response:
    """Lists the versions that can be reviewed, with their progress."""
    rows = reviews.samples(context.service, context.paging(), context.text("app"))
    return context.page("review_samples", rows=rows, paging=context.paging())


def show(context: RequestContext) -> Response:
    """Shows the next record of a version's random sample."""
    sample, author = context.read(Sample), annotations.known_author(context)
    turn = reviews.next_record(context.service, sample, author, context.text("record"))
    return context.page(
        "review",
        stamp="",  # no offer to refresh, which each colleague's rating would trigger
        sample=sample,
        state=turn.state,
        author=author,
        shown=turn.material and vars(turn.material) | _sources(turn.material.trace),
    )


def save(context: RequestContext) -> Response:
    """Stores a reviewer's answer."""
    form, author = context.form, annotations.typed_author(context)
    sample, note = parameters.read(Sample, form), parameters.read(Note, form)
    trace_id, rating = form.get("trace_id", ""), form.get("rating", "")
    reviews.answer(context.service, sample, trace_id, rating, note, author)
    return annotations.redirect_as(author, url("/review/queue", sample.names))


def _sources(trace: Trace) -> dict[str, Any]:
    sources = [span for span in trace.spans if span.span_type in ("retrieval", "tool")]
    calls = [span for span in trace.spans if span.span_type == "generation"]
    return {
        "stages": graph.stages(trace),
        "sources": [(span, payloads.blocks(span.output)) for span in sources[:_MOST_SOURCES]],
        "n_sources": len(sources),
        "prompt": payloads.blocks(calls[-1].input) if calls else [],
    }
