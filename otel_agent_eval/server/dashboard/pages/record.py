"""One record: its answer claim by claim, its scores, its retrievals, its path and its trace."""

from typing import Any

from starlette.responses import Response

from otel_agent_eval.conventions import search_results
from otel_agent_eval.diagnosis.detecting import first_fault
from otel_agent_eval.diagnosis.scores import latest
from otel_agent_eval.feedback.exchange import conversation_before
from otel_agent_eval.model import Score, Span, Trace
from otel_agent_eval.server import parameters
from otel_agent_eval.server.dashboard.formats import goodness
from otel_agent_eval.server.dashboard.pages import annotations
from otel_agent_eval.server.dashboard.request_context import RequestContext
from otel_agent_eval.server.dashboard.view_models import (
    conversation,
    evidence,
    graph,
    paths,
    payloads,
    tree,
)
from otel_agent_eval.service import Refusal, golden, problems, records, traces
from otel_agent_eval.service.annotations import Subject
from otel_agent_eval.service.choosing import Paging, RecordFilter

_RETRIEVALS_SHOWN = 20


def show(context: RequestContext) -> Response:
    """Shows one record: its answer claim by claim, its scores, its path and its spans."""
    service = context.service
    view = records.view(service, context.request.path_params["trace_id"])
    trace, scores, listed = view.trace, _in_order(context, view.scores), view.findings
    spans = _with_chunks(trace)
    diagnosis = first_fault(listed)
    at_fault = listed[0].span_id if listed else None
    selected = spans.get(context.text("span") or at_fault or "") or trace.spans[0]
    relevances = evidence.relevances(scores)
    searches = [s for s in spans.values() if s.span_type == "retrieval" or s.retrieved_context]
    answers, comparisons = evidence.answers(trace.output, scores), paths.comparisons(scores)
    place = records.neighbours(service, context.read(RecordFilter), trace.trace_id)
    drawn = [each.score for each in answers]
    drawn += [score for each in comparisons for score in each.scores]
    drawn += [score for score in scores if any(evidence.entries(score, "chunks", "relevance"))]
    return context.page(
        "record",
        record=view.summary,
        diagnosis=diagnosis,
        others=[each for each in listed if each is not diagnosis],
        findings=listed,
        marks=problems.marks(service, trace.trace_id),
        trace=trace,
        run=view.run,
        spans=spans,
        scores=scores,
        unshown=[score for score in scores if score.details and score not in drawn],
        superseded=_superseded(view.scores),
        replays=view.replays,
        history=conversation_before(trace),
        dialogue=conversation.of(trace, listed),
        is_paused=trace.paused,
        answers=answers,
        answer=_marked(context, answers, diagnosis.judge if diagnosis else None),
        retrievals=[(s, evidence.chunks(s, relevances)) for s in searches[:_RETRIEVALS_SHOWN]],
        n_retrievals=len(searches),
        graph=graph.layout(trace),
        failed_spans=tree.failures(trace),
        comparisons=comparisons,
        tree=tree.rows(trace, selected),
        listing=parameters.of(RecordFilter, context.given),
        place=place and place | {"page": (place["position"] - 1) // Paging().size + 1},
        rating=annotations.panel(context, Subject(trace.trace_id)),
        golden=service.caller.may("review") and golden.draft(service, view, context.text("saved")),
        **_detail(selected, relevances),
    )


def show_span(context: RequestContext) -> Response:
    """Gives the panel of one span, which a record's page fetches when that span is chosen."""
    asked = context.request.path_params
    found = traces.get(context.service, asked["trace_id"], with_findings=False)
    trace, scores = found.trace, _in_order(context, found.scores)
    try:
        span = _with_chunks(trace)[asked["span_id"]]
    except KeyError:
        raise Refusal(404, f"this record has no span {asked['span_id']!r:.40}") from None
    return context.page("span", **_detail(span, evidence.relevances(scores)))


def _with_chunks(trace: Trace) -> dict[str, Span]:
    """The spans by id, with the chunks of search tools filled in."""
    return {span.span_id: span for span in (*trace.spans, *search_results.searches(trace))}


def _in_order(context: RequestContext, scores: list[Score]) -> list[Score]:
    """The score that the list was filtered by comes first, then the worst, then the superseded."""
    feedback, judge = context.text("feedback"), context.text("judge")
    old = _superseded(scores)

    def interest(score: Score) -> tuple[bool, bool, bool, float]:
        judged_by = " ".join(filter(None, [score.judge, score.judge_version]))
        is_asked_for = score.feedback == feedback and (
            judge == judged_by if judge else score not in old
        )
        return not is_asked_for, score in old, score.status == "skipped", goodness(score)

    return sorted(scores, key=interest)


def _superseded(scores: list[Score]) -> list[Score]:
    """Those of a judge's earlier versions. `scores` are in the store's order."""
    current = latest(scores)
    return [score for score in scores if score not in current]


def _marked(
    context: RequestContext, answers: list[evidence.Answer], accuser: str | None
) -> evidence.Answer:
    """By the judge that the address asks for, or else by the one that the diagnosis follows."""
    numbered = {str(number): each for number, each in enumerate(answers, 1)}
    if asked := numbered.get(context.text("marks") or ""):
        return asked
    accusing = (each for each in answers if each.score and each.score.judge == accuser)
    return answers[0] if context.text("judge") else next(accusing, answers[0])


def _detail(span: Span, relevances: evidence.Relevances) -> dict[str, Any]:
    return {
        "span": span,
        "chunks": evidence.chunks(span, relevances),
        "span_input": payloads.blocks(span.input),
        "span_output": payloads.blocks(span.output),
    }
