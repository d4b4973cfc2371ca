"""Indexes a record's evidence, and picks the few statements that bear on a claim."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from otel_agent_eval.judges.local.quantities import Quantity, quantities
from otel_agent_eval.judges.local.statements import read_statements
from otel_agent_eval.judges.local.words import all_stems, content_stems
from otel_agent_eval.judges.verdicts import Evidence

_PREMISE_CHARACTERS = 560
_FILLED_CHARACTERS = 400  # up to here, statements that cover no further word are added too
_MOST_STATEMENTS = 9
_LONGEST_CAPTION = 160
_REFERS_BACK = re.compile(r"(?:It|Its|They|Their|He|She|His|Her|This|These|That)\b")


@dataclass(frozen=True, slots=True)
class Fact:
    text: str
    source: int
    structured: bool
    quantities: tuple[Quantity, ...]


class EvidenceIndex:
    def __init__(self, evidence: Sequence[Evidence]) -> None:
        self.facts = [
            Fact(statement.text, source, statement.structured, quantities(statement.text))
            for source, item in enumerate(evidence)
            for statement in read_statements(item.text)
        ]
        self.quantities = [quantity for fact in self.facts for quantity in fact.quantities]
        self.by_stem: dict[str, set[int]] = defaultdict(set)
        for number, fact in enumerate(self.facts):
            for word in all_stems(fact.text):
                self.by_stem[word].add(number)
        self._queries = [item.query or "" for item in evidence]

    def search(self, claim: str, question: str) -> list[int]:
        """The facts that between them cover most of the claim, the closest first."""
        terms = self._terms(claim)
        overall = self._gains(terms)
        for number, gain in self._gains(self._terms(question)).items():
            overall[number] += gain / 2
        chosen: list[int] = []
        uncovered, used = [holders for holders in terms if holders], 0
        while uncovered and len(chosen) < _MOST_STATEMENTS:
            gains = self._gains(uncovered)
            fitting = [n for n in gains if used + self._length(n) <= _PREMISE_CHARACTERS]
            if not fitting:
                break
            best = max(fitting, key=lambda n: (gains[n] + overall[n] / 3, -self._length(n), -n))
            chosen.append(best)
            used += self._length(best)
            uncovered = [holders for holders in uncovered if best not in holders]

        # A paraphrase shares few words with its source, which is often next to a match.
        nearby: dict[int, float] = defaultdict(float, overall)
        for number, gain in overall.items():
            for other in (number - 1, number + 1, number + 2):
                if self._same_source(number, other):
                    nearby[other] += gain / 4
        verbatim = terms and chosen and all(chosen[0] in holders for holders in terms)
        room = _FILLED_CHARACTERS / 2 if verbatim else _FILLED_CHARACTERS
        ranked = sorted(range(len(self.facts)), key=lambda n: -nearby[n])
        for number in [n for n in ranked[:_MOST_STATEMENTS] if n not in chosen][:4]:
            is_near = nearby[number] >= nearby[ranked[0]] / 8
            if not chosen or (is_near and used + self._length(number) <= room):
                chosen.append(number)
                used += self._length(number)
        return chosen

    def premise(self, chosen: Sequence[int]) -> str:
        """Those facts in their own order, with what they need to be understood."""
        numbers, first = set(chosen), self.facts[chosen[0]]
        if _REFERS_BACK.match(first.text) and self._same_source(chosen[0], chosen[0] - 1):
            numbers.add(chosen[0] - 1)
        texts = [self.facts[n].text for n in sorted(numbers)]
        # Rows need their query to make sense. Prose does not.
        if first.structured and (query := self._queries[first.source]):
            place = [self.facts[n].source for n in sorted(numbers)].index(first.source)
            texts.insert(place, f"{query[:_LONGEST_CAPTION].replace('_', ' ')} gave:")
        return " ".join(text if text[-1] in ".!?:" else f"{text}." for text in texts)

    def _terms(self, text: str) -> list[set[int]]:
        """For each content word and number of a text, the facts that hold it."""
        words = [self.by_stem.get(word, set()) for word in dict.fromkeys(content_stems(text))]
        return words + [
            {
                number
                for number, fact in enumerate(self.facts)
                if any(wanted.has_digits_of(q) or wanted.equals(q) for q in fact.quantities)
            }
            for wanted in quantities(text)
        ]

    def _gains(self, terms: list[set[int]]) -> dict[int, float]:
        gains: dict[int, float] = defaultdict(float)
        for holders in filter(None, terms):
            rarity = math.log(1 + len(self.facts) / len(holders))
            for number in sorted(holders):
                gains[number] += rarity
        return gains

    def _same_source(self, number: int, other: int) -> bool:
        facts = self.facts
        return 0 <= other < len(facts) and facts[other].source == facts[number].source

    def _length(self, number: int) -> int:
        return len(self.facts[number].text)
