"""Names the step in which a run hung or was killed."""

from collections.abc import Iterator, Sequence

from otel_agent_eval.conventions import open_steps
from otel_agent_eval.diagnosis.finding import Finding, detector
from otel_agent_eval.model import Score, Span, Trace
from otel_agent_eval.model.trace import is_agent_work

_WHY = {
    open_steps.STALLED: "the run has stopped making progress",
    open_steps.KILLED: "its process has ended",
    open_steps.SILENT: "nothing has been heard of the run since, so it hung or was killed",
}


@detector(version="1")
def hung(trace: Trace, scores: Sequence[Score]) -> Iterator[Finding]:
    """One for the innermost open step of each branch. The one that began first is at the front."""
    if not open_steps.has_hung(trace) or trace.status != "incomplete":
        return
    steps = [span for span in trace.spans if span.is_open and is_agent_work(span)]
    # A step whose caller has ended holds nothing up. Its own end may just have been lost.
    awaited = [s for s in steps if all(above.is_open for above in trace.ancestors(s))] or steps
    outer = {above.span_id for step in awaited for above in trace.ancestors(step)}
    for step in awaited:
        if step.span_id not in outer:
            yield Finding("hung", step.span_id, reason=_reason(step, trace))


def _reason(step: Span, trace: Trace) -> str:
    seconds = step.duration_ms / 1000
    after = f" after {seconds:,.0f} s" if seconds >= 1 else ""
    calls = [span.name for span in trace.descendants(step) if span.is_open]  # such as a request
    inside = f", in {calls[-1]}" if calls else ""
    return f"{step.name} was still running{after}{inside}; {_WHY[str(step.open_state)]}"
