"""Checks each value of a reply against the evidence."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from otel_agent_eval.values import arithmetic, dates, lookup
from otel_agent_eval.values.evidence import read
from otel_agent_eval.values.mistakes import mistake
from otel_agent_eval.values.reply import Claim, Reply
from otel_agent_eval.values.scanning import scan
from otel_agent_eval.values.value import QUANTITIES, Outcome, Sources, Status, Value

_ROUNDS = 3  # the longest chain that runs against the order of the reply
_MOST_DERIVED = 200  # values of one reply that are worked out; the rest are only looked up
_ORDINAL = re.compile(
    r"(?:^\W*|\b(?:step|option|item|passage|source|document|no|number|schritt|paso|étape)s? #?|#|\[)$"
)
_TERMS = frozenset(
    ("247", "24x7", "2fa", "3d", "b2b", "b2c", "co2", "q1", "q2", "q3", "q4", "h1", "h2")
)


@dataclass(frozen=True)
class Checked:
    """A value of a sentence, and whether the evidence bears it out."""

    text: str
    span: tuple[int, int]
    kind: str
    status: Status
    working: str | None = None
    sources: Sources = ()  # the index of a text and the literal there, for it or its operands


class Ledger:
    """The values in some texts of evidence. Give the texts in the order in which they came."""

    def __init__(self, texts: Sequence[str]) -> None:
        self.evidence = [read(text) for text in texts]
        self.today: date | None = next((e.today for e in self.evidence if e.today), None)

    def check(self, sentences: Sequence[str]) -> list[list[Checked]]:
        """The values in each sentence of one reply."""
        reply = Reply(self.evidence, self.today)
        for line, sentence in enumerate(sentences):
            for value in scan(sentence):
                if _is_claim(value, sentence):
                    reply.claims.append(Claim(value, sentence, line, len(reply.claims)))
        settle(reply)
        checked: list[list[Checked]] = [[] for _ in sentences]
        for claim in reply.claims:
            value, outcome = claim.value, claim.outcome
            if outcome.status != "unknown" or not _may_be_a_figure_of_speech(claim, reply):
                place = value.text, (value.start, value.end), value.kind
                checked[claim.line].append(
                    Checked(*place, outcome.status, outcome.working, outcome.sources)
                )
        return checked


def settle(reply: Reply) -> None:
    """Gives each claim its outcome."""
    for claim in reply.claims:
        if found := lookup.places(claim.value, reply.evidence):
            claim.places = [each for each in found if each[1].end]
            claim.outcome = lookup.other_sign(claim.value, found) or Outcome(
                "found", None, lookup.sources(found), lookup.settled(claim.value, found)
            )
    pending = [each for each in reply.claims if each.outcome.status == "unknown"][:_MOST_DERIVED]
    for _ in range(_ROUNDS):
        for claim in pending:
            claim.outcome = _derive(claim, reply) or claim.outcome
        before, pending = pending, [each for each in pending if not each.verified]
        if len(pending) in (0, len(before)):
            break
    for claim in reply.claims:
        if claim.value.kind in ("weekday", "relative_day"):
            claim.outcome = dates.named_day(claim, reply) or claim.outcome
    for claim in pending:
        if claim.outcome.status == "unknown":
            wrong = lookup.clash(claim.value, reply.evidence) or mistake(claim, reply)
            claim.outcome = wrong or claim.outcome


def _derive(claim: Claim, reply: Reply) -> Outcome | None:
    kind = claim.value.kind
    if kind in QUANTITIES:
        return dates.derive_duration(claim, reply) or arithmetic.derive(claim, reply)
    if kind in ("weekday", "relative_day"):
        return dates.lone_day(claim, reply)
    if kind == "date":
        return dates.derive_date(claim, reply)
    return dates.derive_time(claim, reply) if kind == "time" else None


def _is_claim(value: Value, sentence: str) -> bool:
    if value.kind == "id":
        return value.key not in _TERMS
    if value.kind != "number":
        return True
    if value.spelled:
        return value.number > 1
    before = sentence[max(value.start - 12, 0) : value.start].lower()
    marker = _ORDINAL.search(before) if value.text.isdigit() and value.number < 30 else None
    if marker and not re.search(r"[\w#\[]", marker[0]):  # it starts the sentence
        return not re.match(r"[.):](?!\d)", sentence[value.end : value.end + 2])
    return not marker


def _may_be_a_figure_of_speech(claim: Claim, reply: Reply) -> bool:
    """As in "How can I help you today?" and "$40 an hour"."""
    value = claim.value
    if value.kind == "relative_day":
        return value.number == 0 or not reply.today
    return value.text.lower() == "an hour"
