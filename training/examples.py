"""One training example, and how a claim becomes one."""

from dataclasses import dataclass

from otel_agent_eval.judges.local.evidence_index import EvidenceIndex
from otel_agent_eval.judges.local.inputs import support_input
from otel_agent_eval.judges.local.models import Tokens

UNSUPPORTED = ("absent", "contradicted")  # for a source that does not say which


@dataclass(frozen=True)
class Example:
    origin: str
    tokens: Tokens
    labels: tuple[str, ...]  # any of these is right


def claim_example(
    origin: str, claim: str, index: EvidenceIndex, question: str | None, *labels: str
) -> Example:
    return Example(origin, support_input(claim, index, question or "").tokens, labels)
