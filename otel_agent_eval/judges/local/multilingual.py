"""How far evidence supports claims when either is in another language than English."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations

from otel_agent_eval.judges.local import weights
from otel_agent_eval.judges.local.evidence_index import EvidenceIndex
from otel_agent_eval.judges.local.inputs import shortened
from otel_agent_eval.judges.local.languages import language
from otel_agent_eval.judges.local.models import MULTILINGUAL_ENTAILMENT
from otel_agent_eval.judges.local.quantities import quantities
from otel_agent_eval.judges.local.sentences import embeddings
from otel_agent_eval.judges.local.support import support_verdict
from otel_agent_eval.judges.verdicts import Verdict

_PREMISE_CHARACTERS = 600
_MOST_STATEMENTS = 3
_CANDIDATES = 6  # in the claim's own language, shared letters narrow the search first
_FRAGMENT_CHARACTERS = 12
_MOST_PAIRS = 12  # of four numbers; among more, some pair gives any small result
_NUMBER = re.compile(r"\d{1,30}(?:[.,\u00a0\u202f ]\d{3}(?!\d))*")
_DECIMAL_COMMA = re.compile(r"(?<=\d),(?=\d{1,2}(?!\d))")


@dataclass(frozen=True, slots=True)
class Entailment:
    closest: int
    premise: str
    entailed: float
    contradicted: float
    new_numbers: list[str]

    @property
    def signals(self) -> dict[str, float]:
        return {"entailed": weights.log_odds(self.entailed), "new_number": bool(self.new_numbers)}


def support(claims: Sequence[str], index: EvidenceIndex, question: str) -> list[Verdict]:
    readings = read(claims, index, question)
    return [
        _verdict(claim, each, index, question) for claim, each in zip(claims, readings, strict=True)
    ]


def _verdict(claim: str, reading: Entailment, index: EvidenceIndex, question: str) -> Verdict:
    value = weights.probability(reading.signals, weights.MULTILINGUAL_SUPPORT)
    new, fact = ", ".join(reading.new_numbers), index.facts[reading.closest]
    doubt = None
    if new and _is_sum(claim, f"{reading.premise} {question}"):
        doubt = "cannot check the arithmetic"
    elif not new and fact.structured and reading.contradicted < 0.5:
        # This model was not trained on fields, whose names are mostly English too.
        doubt = "cannot tell whether the tool's result says so"
    if doubt and value < weights.UNSUPPORTED_BELOW:
        return support_verdict(weights.UNSUPPORTED_BELOW, doubt, fact.source, fact.text)
    reason = f"not in the evidence: {new}" if new else "the evidence does not say so"
    # The model also takes another fact about the same subject for a contradiction.
    contradicted = reading.contradicted > 0.95 and bool(new and fact.quantities)
    return support_verdict(value, reason, fact.source, fact.text, contradicted=contradicted)


def _is_sum(claim: str, given: str) -> bool:
    """Whether each new number is the sum, difference or product of two given ones."""
    claimed, known = (quantities(_DECIMAL_COMMA.sub(".", text)) for text in (claim, given))
    new = [number for number in claimed if not any(map(number.equals, known))]
    pairs = list(permutations({number.value for number in known}, 2))
    results = {round(result, 2) for a, b in pairs for result in (a + b, a - b, a * b)}
    is_few = len(pairs) <= _MOST_PAIRS
    return bool(new) and is_few and all(round(number.value, 2) in results for number in new)


def read(claims: Sequence[str], index: EvidenceIndex, question: str) -> list[Entailment]:
    question = shortened(question)
    known = {number for fact in index.facts for number in _numbers(fact.text)}
    for each in index.quantities:  # spelled numbers, and hours on either dial
        known |= {str(int(abs(each.value)) + hours) for hours in (0, 12 * each.is_time)}
    texts = [f"{question} {c}" if len(c) <= _FRAGMENT_CHARACTERS else c for c in claims]
    chosen = [_search(text, index) for text in texts]
    pairs = zip(map(index.premise, chosen), texts, strict=True)
    outputs = MULTILINGUAL_ENTAILMENT.run([MULTILINGUAL_ENTAILMENT.encode(*p) for p in pairs])
    readings = []
    for claim, facts, logits in zip(claims, chosen, outputs, strict=True):
        entailed, _, contradicted = weights.softmax(logits)
        new = [number for number in _numbers(claim) if number not in known | {"0"}]
        readings.append(Entailment(facts[0], index.premise(facts), entailed, contradicted, new))
    return readings


def _search(claim: str, index: EvidenceIndex) -> list[int]:
    """The facts that are closest to the claim in meaning and in spelling, the closest first."""
    own = _trigrams(claim)
    shared = [len(own & _trigrams(fact.text)) / max(len(own), 1) for fact in index.facts]
    candidates = sorted(range(len(shared)), key=lambda n: -shared[n])
    if language(claim) == language(" ".join(fact.text for fact in index.facts[:20])):
        candidates = candidates[:_CANDIDATES]
    wanted, *vectors = embeddings([claim, *(index.facts[n].text for n in candidates)])
    score = {n: shared[n] + vector @ wanted for n, vector in zip(candidates, vectors, strict=True)}
    chosen: list[int] = []
    for number in sorted(score, key=lambda n: -score[n])[:_MOST_STATEMENTS]:
        if sum(len(index.facts[n].text) for n in (*chosen, number)) <= _PREMISE_CHARACTERS:
            chosen.append(number)
    return chosen


def _trigrams(text: str) -> set[str]:
    text = text.casefold()
    return {text[start : start + 3] for start in range(len(text) - 2)}


def _numbers(text: str) -> list[str]:
    """Runs of digits in any script, without the marks that group thousands."""
    found = _NUMBER.findall(unicodedata.normalize("NFKC", text))
    return [str(int(re.sub(r"\D", "", number)[:60])) for number in found]
