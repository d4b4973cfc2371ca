"""A reply while it is checked: its values, and what is known of each so far."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property

from otel_agent_eval.values.evidence import Evidence
from otel_agent_eval.values.lookup import Place
from otel_agent_eval.values.totals import Total, span, totals
from otel_agent_eval.values.value import UNKNOWN, Known, Outcome, Value

_NEAREST = 40  # claims on each side, so that the work grows linearly with the reply
_SHORT_TEXT = 12  # values; all of such a text is near to any claim
_MOST_FACTS = 60
_HEADER = re.compile(r"(?:^|, )([^:,]{1,40}): [^:,]{0,12}$")


@dataclass(slots=True, eq=False)
class Claim:
    value: Value
    sentence: str
    line: int
    position: int
    outcome: Outcome = UNKNOWN
    places: Sequence[Place] = ()

    @property
    def verified(self) -> bool:
        return self.outcome.status in ("found", "derived")

    @property
    def known(self) -> Known:
        return Known(self.outcome.value or self.value, self.outcome.sources)

    @property
    def header(self) -> str:
        """The label of its cell, if it stands in a table's row."""
        found = _HEADER.search(self.sentence, max(self.value.start - 60, 0), self.value.start)
        return found[1] if found else ""

    def before(self, characters: int) -> str:
        return self.sentence[max(self.value.start - characters, 0) : self.value.start].lower()

    def after(self, characters: int) -> str:
        return self.sentence[self.value.end : self.value.end + characters].lower()


@dataclass
class Reply:
    evidence: Sequence[Evidence]
    today: date | None
    claims: list[Claim] = field(default_factory=list)

    def around(self, claim: Claim) -> list[Claim]:
        """The other claims, in order."""
        at = claim.position
        return self.claims[max(at - _NEAREST, 0) : at] + self.claims[at + 1 : at + 1 + _NEAREST]

    def nearest(self, claim: Claim) -> list[Claim]:
        """The verified claims, from those of its own sentence outwards."""

        def distance(other: Claim) -> tuple[bool, float]:
            return other.line != claim.line, abs(other.position - claim.position + 0.25)

        return sorted((each for each in self.around(claim) if each.verified), key=distance)

    def facts(self, claim: Claim) -> list[Known]:
        """Values that the reply leaves out: of the records that it uses, and of short texts."""
        records = dict.fromkeys(
            (index, each.record)
            for other in self.nearest(claim)
            for index, each in other.places[:2]
        )
        found: dict[int, Known] = {}
        for index, record in [*list(records)[:8], *self._short_records]:
            for each in self.evidence[index].by_record[record][:_MOST_FACTS]:
                found.setdefault(id(each), Known(each, ((index, each.text),)))
            if len(found) >= 4 * _MOST_FACTS:
                break
        return list(found.values())

    @cached_property
    def _short_records(self) -> list[tuple[int, int]]:
        """Records of the latest texts, and of any text with few values."""
        found: list[tuple[int, int]] = []
        for age, index in enumerate(reversed(range(len(self.evidence)))):
            filled = [n for n, values in enumerate(self.evidence[index].by_record) if values]
            count = sum(map(len, self.evidence[index].by_record))
            if count <= (_MOST_FACTS if age < 6 or index == 0 else _SHORT_TEXT):
                found += [(index, record) for record in filled]
        return found

    @cached_property
    def totals(self) -> list[tuple[int, Total]]:
        """Over the lists of the evidence, the latest first."""
        indexes = reversed(range(len(self.evidence)))
        return [(index, each) for index in indexes for each in totals(self.evidence[index])]

    def spans(self) -> Iterator[tuple[int, Total]]:
        for index in reversed(range(len(self.evidence))):
            for values in self.evidence[index].by_record[:200]:
                if length := span(values):
                    yield index, length


def known_total(index: int, total: Total) -> Known:
    cells = (each for cell in total.operands[:20] for each in getattr(cell, "operands", (cell,)))
    return Known(total, tuple(dict.fromkeys((index, each.text) for each in cells)), total.text)
