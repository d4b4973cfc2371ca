"""One record: its answer claim by claim, its scores, its retrievals, its path and its trace."""

from typing import Any

from starlette.responses import Response

from otel_agent_eval.conventions import search_results
from otel_agent_eval.diagnosis import Finding, findings
from otel_agent_eval.diagnosis.detecting import first_fault, rank
from otel_agent_eval.model import Score, Span, Trace
from otel_agent_eval.server.dashboard.formats import goodness
from otel_agent_eval.server.dashboard.pages import annotations, golden, records
from otel_agent_eval.server.dashboard.request_context import RequestContext
from otel_agent_eval.server.dashboard.view_models import evidence, graph, paths, payloads, tree
from otel_agent_eval.service import Refusal
from otel_agent_eval.store.queries import Row

_RETRIEVALS_SHOWN = 20
_OF_THE_PATH = (
    "step_failed",
    "loop",
    "wrong_route",
    "skipped_search",
    "invented_argument",
)  # causes


def show(context: RequestContext) -> Response:
    """Shows one record: its answer claim by claim, its scores, its path and its spans."""
    asked = context.request.path_params["trace_id"]
    found = context.queries.records_by_prefix(asked)
    if len(found) != 1:
        problem = "several records start with" if found else "there is no record"
        raise Refusal(404, f"{problem} {asked!r:.80}")
    record = found[0]
    trace, scores = _read(context, record["trace_id"])
    spans = _with_chunks(trace)
    listed = findings_of(context, record, trace)
    diagnosis = first_fault(listed)
    at_fault = listed[0].span_id if listed else None
    selected = spans.get(context.text("span") or at_fault or "") or trace.spans[0]
    relevances = evidence.relevances(scores)
    searches = [s for s in spans.values() if s.span_type == "retrieval" or s.retrieved_context]
    answers, comparisons = evidence.answers(trace.output, scores), paths.comparisons(scores)
    run = context.queries.run_of_record(trace.trace_id)
    drawn = [each.score for each in answers]
    drawn += [score for each in comparisons for score in each.scores]
    is_sound = record["status"] == "ok" and not any(each.cause in _OF_THE_PATH for each in listed)
    drawn += [score for score in scores if any(evidence.entries(score, "chunks", "relevance"))]
    return context.page(
        "record",
        record=record,
        diagnosis=diagnosis,
        others=[each for each in listed if each is not diagnosis],
        trace=trace,
        run=run,
        spans=spans,
        scores=scores,
        unshown=[score for score in scores if score.details and score not in drawn],
        history=trace.history,
        is_paused=trace.paused,
        answers=answers,
        answer=_marked(context, answers, diagnosis.judge if diagnosis else None),
        retrievals=[(s, evidence.chunks(s, relevances)) for s in searches[:_RETRIEVALS_SHOWN]],
        n_retrievals=len(searches),
        graph=graph.layout(trace),
        failures=tree.failures(trace),
        comparisons=comparisons,
        tree=tree.rows(trace, selected),
        listing=records.listing(context),
        place=records.neighbours(context, trace.trace_id),
        rating=annotations.panel(context, trace_id=trace.trace_id),
        golden=golden.panel(
            context, golden.Origin.of(trace, run, context.store.path), is_sound=is_sound
        ),
        **_detail(selected, relevances),
    )


def show_span(context: RequestContext) -> Response:
    """Gives the panel of one span, which a record's page fetches when that span is chosen."""
    asked = context.request.path_params
    trace, scores = _read(context, asked["trace_id"])
    try:
        span = _with_chunks(trace)[asked["span_id"]]
    except KeyError:
        raise Refusal(404, f"this record has no span {asked['span_id']!r:.40}") from None
    return context.page("span", **_detail(span, evidence.relevances(scores)))


def findings_of(context: RequestContext, record: Row, trace: Trace) -> list[Finding]:
    """A record that is still pending is examined for this request."""
    stored = [Finding(**each) for each in record["findings"] or ()]
    if not record["is_pending"]:
        return stored
    return sorted([*findings(trace, context.store.scores(trace.trace_id)), *stored], key=rank)


def _with_chunks(trace: Trace) -> dict[str, Span]:
    """The spans by id, with the chunks of search tools filled in."""
    return {span.span_id: span for span in (*trace.spans, *search_results.searches(trace))}


def _read(context: RequestContext, trace_id: str) -> tuple[Trace, list[Score]]:
    """The score that the list was filtered by comes first, then the worst."""
    trace = context.store.trace(trace_id)
    feedback, judge = context.text("feedback"), context.text("judge")

    def interest(score: Score) -> tuple[bool, bool, float]:
        judged_by = " ".join(filter(None, [score.judge, score.judge_version]))
        is_asked_for = score.feedback == feedback and judge in (None, judged_by)
        return not is_asked_for, score.status == "skipped", goodness(score)

    return trace, sorted(context.store.scores(trace.trace_id), key=interest)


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
