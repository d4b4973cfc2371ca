"""The review queue: a random sample of one version's records, rated with their scores hidden."""

from typing import Any

from starlette.responses import Response

from otel_agent_eval.feedback.exchange import conversation_before
from otel_agent_eval.server import parameters
from otel_agent_eval.server.dashboard.pages import annotations
from otel_agent_eval.server.dashboard.request_context import RequestContext
from otel_agent_eval.server.dashboard.view_models import conversation, evidence, graph, payloads
from otel_agent_eval.server.parameters import url
from otel_agent_eval.service import reviews
from otel_agent_eval.service.annotations import Note
from otel_agent_eval.service.reviews import Material, Sample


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
        shown=turn.material and vars(turn.material) | _sources(turn.material),
    )


def save(context: RequestContext) -> Response:
    """Stores a reviewer's answer."""
    form, author = context.form, annotations.typed_author(context)
    sample, note = parameters.read(Sample, form), parameters.read(Note, form)
    trace_id, rating = form.get("trace_id", ""), form.get("rating", "")
    reviews.answer(context.service, sample, trace_id, rating, note, author)
    return annotations.redirect_as(author, url("/review/queue", sample.names))


def _sources(material: Material) -> dict[str, Any]:
    trace = material.trace
    calls = [span for span in trace.run_spans if span.span_type == "generation"]
    stored = [
        {"role": role, "content": turn[key]}
        for turn in material.earlier
        for role, key in (("user", "input"), ("assistant", "output"))
    ]
    return {
        "history": conversation_before(trace) or stored,
        "dialogue": conversation.of(trace, []),
        "stages": graph.stages(trace),
        "sources": evidence.given(trace, material.read_span_ids),
        "prompt": payloads.blocks(calls[-1].input) if calls else [],
    }
