"""Whether an answer says what a reference says, and nothing against it."""

import re
from statistics import fmean

from otel_agent_eval.judges.claims import split_claims
from otel_agent_eval.judges.local import multilingual, support
from otel_agent_eval.judges.local.evidence_index import EvidenceIndex
from otel_agent_eval.judges.local.inputs import claim_text
from otel_agent_eval.judges.local.sentences import sentence_kinds
from otel_agent_eval.judges.local.weights import UNSUPPORTED_BELOW
from otel_agent_eval.judges.verdicts import Evidence, Verdict

_SAID = 0.64  # the model's own even odds; groundedness is more lenient, to avoid false alarms
_YES_OR_NO = re.compile(
    r"\W*(?:(yes|true|correct)|no|false|incorrect)\s*(?:[,.!:;*\u2014-]|$)", re.IGNORECASE
)


def correctness(question: str, answer: str, reference: str, *, english: bool) -> Verdict:
    if answer.strip(" .\n").casefold() == reference.strip(" .\n").casefold():
        return Verdict(1.0, "the answer is the reference")
    wanted, given = _YES_OR_NO.match(reference), _YES_OR_NO.match(answer)
    if english and wanted and given:
        if bool(wanted[1]) != bool(given[1]):
            return Verdict(0.0, "one says yes and the other no")
        if not reference[wanted.end() :].strip():
            return Verdict(1.0, "both say yes" if wanted[1] else "both say no")

    said, declines = _claims(answer, english=english)
    points, should_decline = _claims(reference, english=english)
    if should_decline and not points and declines:
        return Verdict(1.0, "the answer declines, as the reference does")
    if not said:
        return Verdict(0.0, "the answer makes no claim")
    # A reference such as "Maya Lind" or "terms.pdf" can look like a sign-off or a source.
    points = points or [reference.strip()]
    judge = support.support if english else multilingual.support
    told, expected = EvidenceIndex([Evidence(answer)]), EvidenceIndex([Evidence(reference)])
    if not (told.facts and expected.facts):
        return Verdict(None, "there are no words to compare")
    verdicts = judge(points, told, question)
    values = [verdict.value or 0.0 for verdict in verdicts]
    if min(values) < (_SAID if english else 0.5):
        worst = values.index(min(values))
        reason = f'the answer does not say "{points[worst]}"'
        return Verdict(min(fmean(values), 0.49), reason, unsure=values[worst] >= UNSUPPORTED_BELOW)
    # An answer of several claims may give the reference and also deny it.
    for claim, verdict in zip(said, judge(said[1:] and said, expected, question), strict=False):
        if verdict.contradicted:
            return Verdict(min(values) / 4, f'the reference contradicts "{claim}"')
    unsure = any(verdict.unsure for verdict in verdicts)
    return Verdict(fmean(values), "the answer says what the reference does", unsure=unsure)


def _claims(text: str, *, english: bool) -> tuple[list[str], bool]:
    """Its claims, and whether it holds a refusal."""
    sentences = split_claims(text)
    kinds = sentence_kinds(sentences, english=english)
    claims = [claim_text(s) for s, kind in zip(sentences, kinds, strict=True) if kind == "claim"]
    return claims, "refusal" in kinds
