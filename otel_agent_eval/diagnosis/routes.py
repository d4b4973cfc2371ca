"""Finds the step at which a run left the path that was expected of it."""

from collections.abc import Iterator, Sequence

from otel_agent_eval.diagnosis.finding import Finding, detector
from otel_agent_eval.diagnosis.scores import Row, number, rows, text
from otel_agent_eval.model import Score, Span, Trace

_ALLOWS_EXTRA = ("in_order", "superset")


@detector(version="1")
def routes(trace: Trace, scores: Sequence[Score]) -> Iterator[Finding]:
    blamed = set()
    for score in sorted(filter(_has_strayed, scores), key=_merit):
        has_stray = any(_is_stray(row, score) for row in rows(score.details, "actual"))
        if trace.status == "error" and not has_stray:  # the crash is why steps are missing
            continue
        step = _divergence(trace, score)
        if (span_id := step.span_id if step else None) not in blamed:
            blamed.add(span_id)
            why = f" ({score.reason})" if score.reason else ""
            yield Finding("wrong_route", span_id, reason=f"the run left the expected path{why}")


def _has_strayed(score: Score) -> bool:
    is_of_path = text(score.details, "mode") and isinstance(score.details.get("actual"), list)
    if not is_of_path or score.value is None:
        return False
    return score.value < 1 if score.higher_is_better else score.value > 0


def _merit(score: Score) -> float:
    return (score.value or 0) if score.higher_is_better else 1


def _divergence(trace: Trace, score: Score) -> Span | None:
    marks = {text(row, "span_id"): row for row in rows(score.details, "actual")}
    taken = [(span, marks[span.span_id]) for span in trace.spans if span.span_id in marks]
    for place, (span, row) in enumerate(taken):
        if _is_stray(row, score):
            # A stray node was chosen by the step before it. A stray tool call answers for itself.
            return taken[place - 1][0] if span.is_node and place else span
    # With no stray, a step was left out after the last one that was on course.
    matched = {number(row, "partner"): span for span, row in reversed(taken)}
    on_course = 0
    while on_course in matched:
        on_course += 1
    return matched.get(on_course - 1) or (taken[0][0] if taken else None)


def _is_stray(row: Row, score: Score) -> bool:
    is_allowed = row.get("mark") == "extra" and score.details["mode"] in _ALLOWS_EXTRA
    return row.get("mark") != "matched" and not is_allowed
