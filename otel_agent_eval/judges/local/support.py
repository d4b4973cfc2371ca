"""How far a record's evidence supports one claim."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from otel_agent_eval.judges.local import conflicts
from otel_agent_eval.judges.local.displacement import displaced, miscredited
from otel_agent_eval.judges.local.grounds import Fact, Grounds
from otel_agent_eval.judges.local.models import ENTAILMENT
from otel_agent_eval.judges.local.quantities import respelled
from otel_agent_eval.judges.local.weights import SUPPORT, probability
from otel_agent_eval.judges.local.words import (
    FUNCTION_WORDS,
    NEGATION,
    content_stems,
    plain_words,
    stem,
)
from otel_agent_eval.judges.verdicts import Verdict

# What a conflict leaves of the score. The doubtful kinds are often false alarms.
_CERTAIN, _DOUBTFUL = 0.25, 0.49


@dataclass(frozen=True, slots=True)
class Findings:
    signals: Mapping[str, float]
    ceiling: float
    conflict: str | None
    new_words: list[str]
    closest: Fact

    def value(self, weights: Mapping[str, float] = SUPPORT) -> float:
        return self.ceiling * probability(self.signals, weights)


def support(claim: str, grounds: Grounds) -> Verdict:
    if not grounds.facts:
        return Verdict(0.0, "there is no evidence")
    found = examine(claim, grounds)
    reason = found.conflict
    if found.value() < 0.5 and not reason:
        missing = ", ".join(found.new_words[:5])
        reason = f"not in the evidence: {missing}" if missing else "the evidence does not say so"
    closest, stems = found.closest, set(content_stems(claim))
    # The model takes any other fact about the same subject for a contradiction.
    contradicted = (
        found.value() < 0.5
        and len(stems & closest.stems) >= 0.6 * len(stems)
        and inference(closest.statement.text, claim)[1] > 0.9
    )
    quote = closest.statement.text
    return Verdict(found.value(), reason, closest.source, quote, contradicted=contradicted)


def examine(claim: str, grounds: Grounds) -> Findings:
    chosen = grounds.bearing_on(claim)
    facts = [grounds.facts[number] for number in chosen]
    entailed, contradicted = inference(grounds.premise(chosen), claim)
    words = [word for word in plain_words(claim) if word not in FUNCTION_WORDS]
    new_words = [word for word in dict.fromkeys(words) if not grounds.knows(stem(word))]
    signals = {
        "entailment": math.log((entailed + 1e-3) / (1 - entailed + 1e-3)),
        "new_words": math.log1p(len(new_words)),
        "known_pairs": _known_pairs([stem(word) for word in words], grounds, facts[0]),
    }
    certain = (
        conflicts.unknown_number(claim, grounds)
        or conflicts.unknown_name(claim, grounds)
        or conflicts.wrong_row(claim, grounds)
        or conflicts.wrong_flag(claim, grounds)
    )
    doubtful = displaced(claim, facts, grounds) or _negation(claim, facts, entailed, contradicted)
    if not doubtful and entailed < 0.1:
        doubtful = miscredited(claim, facts)
    # Statements from several places can look contradictory to the model, so it reads one again.
    if not (certain or doubtful) and contradicted > 0.9:
        confirmed = inference(grounds.premise(chosen[:1]), claim)[1] > 0.9
        doubtful = "the evidence contradicts it" if confirmed else None
    ceiling = _CERTAIN if certain else _DOUBTFUL if doubtful else 1.0
    return Findings(signals, ceiling, certain or doubtful, new_words, facts[0])


def inference(premise: str, claim: str) -> tuple[float, float]:
    """The probabilities that the premise entails the claim, and that it contradicts it."""
    logits = ENTAILMENT.logits(premise, respelled(claim, premise))
    odds = {label: math.exp(logit) for label, logit in logits.items()}
    total = sum(odds.values())
    return odds["entailment"] / total, odds["contradiction"] / total


def _known_pairs(stems: list[str], grounds: Grounds, closest: Fact) -> float:
    """The share of the claim's neighbouring words that are neighbours in the evidence too."""
    if len(stems) < 2:
        return float(all(map(grounds.knows, stems)))
    if closest.source in grounds.structured:  # fields come in no order
        return sum(all(map(grounds.knows, pair)) for pair in pairwise(stems)) / (len(stems) - 1)
    return sum(pair in grounds.word_pairs for pair in pairwise(stems)) / (len(stems) - 1)


def _negation(
    claim: str, facts: Sequence[Fact], entailed: float, contradicted: float
) -> str | None:
    claimed = len(NEGATION.findall(claim))
    found = [len(NEGATION.findall(fact.statement.text)) for fact in facts]
    is_prose = not facts[0].statement.structured
    if (
        (is_prose and contradicted > 0.5 and claimed != found[0])
        or (is_prose and claimed and not any(found) and entailed < 0.5)
        or (entailed < 0.9 and conflicts.flips_a_negation(claim, facts))
    ):
        return "the claim and its evidence differ in a negation"
    return None
