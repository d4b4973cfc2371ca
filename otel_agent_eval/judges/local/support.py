"""How far English evidence supports English claims."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

from otel_agent_eval.judges.local import weights
from otel_agent_eval.judges.local.evidence_index import EvidenceIndex
from otel_agent_eval.judges.local.inputs import (
    SUPPORT_LABELS,
    SupportInput,
    Tag,
    support_input,
    task_probabilities,
)
from otel_agent_eval.judges.local.models import ENTAILMENT
from otel_agent_eval.judges.local.quantities import Quantity, is_computed, mismatch, quantities
from otel_agent_eval.judges.verdicts import Verdict

SURE_CONTRADICTION, _LIKELY_SUM = 0.8, 0.25  # the model's probabilities
_SURE_SUPPORT, _SOME_CONTRADICTION = 0.9, 0.05
_WRONG_AMOUNT, _UNCHECKED_SUM, _CHECKED_SUM = 0.05, 0.4, 0.75


@dataclass(frozen=True, slots=True)
class Entailment:
    given: SupportInput
    probabilities: dict[str, float]

    @property
    def signals(self) -> dict[str, float]:
        return {"supported": weights.log_odds(self.probabilities["supported"])}


def support(claims: Sequence[str], index: EvidenceIndex, question: str) -> list[Verdict]:
    return [_verdict(reading, index, question) for reading in read(claims, index, question)]


def read(claims: Sequence[str], index: EvidenceIndex, question: str) -> list[Entailment]:
    inputs = [support_input(claim, index, question) for claim in claims]
    outputs = ENTAILMENT.run([each.tokens for each in inputs])
    return [
        Entailment(given, task_probabilities(logits, SUPPORT_LABELS))
        for given, logits in zip(inputs, outputs, strict=True)
    ]


def support_verdict(
    value: float, reason: str, source: int, quote: str, *, contradicted: bool = False
) -> Verdict:
    low, high = weights.UNSURE_SUPPORT
    unsure, why = low <= value < high, reason if value < 0.5 else None
    return Verdict(value, why, source, quote, unsure, contradicted and value < low)


def _verdict(reading: Entailment, index: EvidenceIndex, question: str) -> Verdict:
    given, found = reading.given, reading.probabilities
    value = weights.probability(reading.signals, weights.SUPPORT)
    closest = index.facts[given.chosen[0]]
    source, quote = closest.source, closest.text
    claimed, asked = quantities(given.claim), quantities(question)
    nearby = [number for n in given.chosen for number in index.facts[n].quantities]

    for number in claimed:
        if (other := mismatch(number, nearby)) and mismatch(number, index.quantities):
            fact = next(index.facts[n] for n in given.chosen if other in index.facts[n].quantities)
            reason = f"the evidence has {other.text}, not {number.text}"
            is_same_matter = max(found["contradicted"], found["supported"]) > found["absent"]
            value = min(value, _WRONG_AMOUNT)
            return support_verdict(
                value, reason, fact.source, fact.text, contradicted=is_same_matter
            )

    known = [*index.quantities, *asked]
    new = [n for n in claimed if not n.spelled and not any(map(n.equals, known))]
    own = [number for number in claimed if number not in new]
    shows_its_sum = len(own) > 1 and all(is_computed(number, own) for number in new)
    shows_its_sum |= all(_is_multiple(number, [*own, *asked], nearby) for number in new)
    if new and (shows_its_sum or found["calculated"] > max(_LIKELY_SUM, found["contradicted"])):
        if other := _misquoted(new[0], reading, index, question):
            reason = f"the evidence has {other.text}, not {new[0].text}"
            return support_verdict(_WRONG_AMOUNT, reason, source, quote, contradicted=True)
        operands = [*own, *asked, *nearby]
        if all(is_computed(number, operands) for number in new):
            return Verdict(_CHECKED_SUM, None, source, quote, unsure=True)
        reason = f"cannot check the arithmetic that gives {new[0].text}"
        return Verdict(_UNCHECKED_SUM, reason, source, quote, unsure=True)

    contradicted = found["contradicted"] > SURE_CONTRADICTION * (1 - found["calculated"])
    if value < _UNCHECKED_SUM and not (new or contradicted) and (total := _total(claimed)):
        reason = f"cannot check the arithmetic that gives {total.text}"
        return Verdict(_UNCHECKED_SUM, reason, source, quote, unsure=True)
    missing = [word.strip(".,;:!()") for word, tag in given.words if tag >= Tag.NEW_WORD]
    if contradicted:
        reason = "the evidence contradicts it"
    elif missing:
        reason = f"not in the evidence: {', '.join(list(dict.fromkeys(missing))[:5])}"
    else:
        reason = "the evidence does not say so"
    return support_verdict(value, reason, source, quote, contradicted=contradicted)


def _misquoted(
    number: Quantity, reading: Entailment, index: EvidenceIndex, question: str
) -> Quantity | None:
    """The number in the evidence that would make the claim true, if the claim misquotes one."""
    if reading.probabilities["contradicted"] < _SOME_CONTRADICTION:
        return None
    claim, (start, end) = reading.given.claim, number.span
    others = [
        other
        for other in index.facts[reading.given.chosen[0]].quantities
        if other.unit == number.unit and not any(map(other.equals, quantities(claim)))
    ][:3]
    mended = read(
        [f"{claim[:start]}{other.text}{claim[end:]}" for other in others], index, question
    )
    found = (each.probabilities["supported"] >= _SURE_SUPPORT for each in mended)
    return next(compress(others, found), None)


def _is_multiple(number: Quantity, counts: Sequence[Quantity], rates: Sequence[Quantity]) -> bool:
    """As the price of "four days" is of a daily rate."""
    return any(
        math.isclose(number.value, count.value * rate.value)
        for count in counts
        for rate in rates
        if rate.unit and rate.unit == number.unit != count.unit and not count.is_time
    )


def _total(numbers: Sequence[Quantity]) -> Quantity | None:
    """A number that follows from two others of its claim. It may be in the evidence by chance."""
    for number in numbers if len(numbers) > 2 else ():
        if is_computed(number, [other for other in numbers if not other.equals(number)]):
            return number
    return None
