"""Hands the verdicts that a cascade's local judge is unsure of to its LLM."""

from collections.abc import Sequence

from otel_agent_eval.judges.verdicts import Doubt, Escalates, Judge, Verdict
from otel_agent_eval.model import Trace


def escalated(
    judge: Judge, trace: Trace, subjects: Sequence[Doubt], verdicts: Sequence[Verdict]
) -> dict[int, Verdict]:
    """By position, the verdicts that replace unsure ones. Other judges than a cascade have none."""
    if not isinstance(judge, Escalates):
        return {}
    unsure = {n: subjects[n] for n, verdict in enumerate(verdicts) if verdict.unsure}
    if not unsure:
        return {}

    def score_the_triad() -> None:
        from otel_agent_eval import feedback  # each of the three imports this module

        for build in (feedback.groundedness, feedback.answer_relevance, feedback.context_relevance):
            build(judge=judge)(trace)

    settled = judge.settle(trace.trace_id, list(unsure.values()), score_the_triad)
    return {n: settled[doubt] for n, doubt in unsure.items() if doubt in settled}
