"""One trace, whole."""

from dataclasses import dataclass

from otel_agent_eval.diagnosis import Finding
from otel_agent_eval.model import Score, Trace
from otel_agent_eval.service.operations import Context, operation


@dataclass(frozen=True)
class ScoredTrace:
    trace: Trace
    scores: list[Score]
    findings: list[Finding]  # the one to fix first is at the front


@operation("read")
def get(context: Context, trace_id: str, with_findings: bool = True) -> ScoredTrace:
    """Gives a trace with its scores and its findings. The start of its id is enough."""
    store = context.store
    trace = store.trace(trace_id)
    found = store.findings(trace.trace_id) if with_findings else []
    return ScoredTrace(trace, store.scores(trace.trace_id), found)
