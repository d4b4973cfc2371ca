"""Takes the findings that a feedback reports itself, in its score's `details["findings"]`."""

from collections.abc import Iterator, Sequence

from otel_agent_eval.diagnosis.causes import CAUSES, severity_of
from otel_agent_eval.diagnosis.finding import Finding, Severity, detector, is_cause
from otel_agent_eval.diagnosis.scores import Row, rows, text, turn_by_turn
from otel_agent_eval.diagnosis.writers import Writers
from otel_agent_eval.model import Score, Trace


@detector(version="2")
@turn_by_turn
def reported(trace: Trace, scores: Sequence[Score]) -> Iterator[Finding]:
    writers = Writers(trace)
    for score in scores:
        # A feedback that is called for each chunk or span has the details of each call.
        parts = rows(score.details, "calls") if "findings" not in score.details else [score.details]
        for row in (row for part in parts for row in rows(part, "findings")):
            if not is_cause(cause := text(row, "cause") or ""):
                continue
            span_id, quote, severity = text(row, "span_id"), text(row, "quote"), _severity(row)
            if span_id is None and cause in CAUSES and severity == "fault":
                span_id = writers.of(quote if quote and quote in (trace.output or "") else None)
            yield Finding(
                cause,
                span_id,
                reason=text(row, "reason") or score.reason or f"{score.feedback} reports it",
                judge=text(row, "judge") or score.judge,
                severity=severity,
                quote=quote,
                detector=score.feedback or None,
            )


def _severity(row: Row) -> Severity:
    return "info" if (row.get("severity") or severity_of(row["cause"])) == "info" else "fault"
