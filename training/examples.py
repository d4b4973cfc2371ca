"""One training example, and how a claim becomes one."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from otel_agent_eval.judges.claims import Claim
from otel_agent_eval.judges.local.evidence_index import EvidenceIndex
from otel_agent_eval.judges.local.inputs import sentence_input
from otel_agent_eval.judges.local.premises import Subject, premise
from otel_agent_eval.judges.local.support import subjects
from otel_agent_eval.judges.local.tasks import Input
from otel_agent_eval.judges.verdicts import Evidence

UNSUPPORTED = ("absent", "contradicted")  # for a source that does not say which
FINE = ("supported", "harmless")


@dataclass(frozen=True)
class Example:
    origin: str
    input: Input
    labels: tuple[str, ...]  # any of these is right
    pair: str = ""  # examples that differ in one place share it, and are learnt in one step
    is_english: bool = True


@lru_cache(maxsize=64)
def index_of(question: str, *evidence: Evidence | str) -> EvidenceIndex:
    return EvidenceIndex([Evidence(e) if isinstance(e, str) else e for e in evidence], question)


def claim_example(
    origin: str,
    claim: str,
    evidence: Sequence[Evidence | str],
    question: str,
    *labels: str,
    kind: str = "claim",
    english: bool = True,
) -> Example:
    """For an answer of one sentence."""
    index = index_of(question, *evidence)
    (subject,) = subjects([Claim(claim, 0, len(claim))], [kind], index, question)
    return support_example(origin, subject, index, labels, english=english)


def support_example(
    origin: str,
    subject: Subject,
    index: EvidenceIndex,
    labels: tuple[str, ...],
    pair: str = "",
    *,
    english: bool = True,
) -> Example:
    given = premise(subject, index, english=english).input
    return Example(origin, given, tuple(map(subject.meaning, labels)), pair, english)


def sentence_example(origin: str, text: str, *labels: str, english: bool = True) -> Example:
    return Example(origin, sentence_input(Claim(text, 0, len(text))), labels, "", english)
