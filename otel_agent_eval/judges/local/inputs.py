"""Builds what the fine-tuned model reads for each of its tasks, in training and in use alike.

Each token has a tag beside it. For a claim's word, the tag says where else that word is found, so
the model knows of all the evidence though it reads only a few statements.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum

from otel_agent_eval.judges.claims import Claim
from otel_agent_eval.judges.local.evidence_index import EvidenceIndex
from otel_agent_eval.judges.local.models import ENTAILMENT, WINDOW, Tokens
from otel_agent_eval.judges.local.quantities import Quantity, quantities, respelled, spell_dates
from otel_agent_eval.judges.local.weights import softmax
from otel_agent_eval.judges.local.words import all_stems, content_stems

# The model's outputs, by task.
SUPPORT_LABELS = ("contradicted", "supported", "absent", "calculated")
SENTENCE_LABELS = ("claim", "courtesy", "refusal", "question", "remark")
REPLY_LABELS = ("off_topic", "relevant")
LABELS = (*SUPPORT_LABELS, *SENTENCE_LABELS, *REPLY_LABELS)

_LONGEST_QUESTION = 200  # characters
_LONGEST_SENTENCE = 200
_LONGEST_REPLY = 320
_FRAGMENT_WORDS = 4
_ASKS = (
    "would|shall|should|can|could|may|do|does|did|is|are|was|were|will|have|has|wh[aeioy]\\w*|how"
)
_STATEMENT_AND_QUESTION = re.compile(
    rf"(.+)(?:[,;\u2013\u2014]| -) ?(?:(?:so|and|but) )?(?:{_ASKS}) [^,]*\?", re.IGNORECASE
)
_STATES_NOTHING = re.compile(rf"(?:{_ASKS}|if|for|about|regarding|as|to|before|after)\b", re.I)
_START, _SEPARATOR = 1, 2  # DeBERTa's [CLS] and [SEP]


class Tag(IntEnum):
    PLAIN = 0
    IN_PREMISE = 1
    IN_EVIDENCE = 2
    IN_QUESTION = 3
    NEW_WORD = 4
    NEW_NUMBER = 5
    IN_CLAIM = 6  # a word of the premise that the claim has too
    QUESTION = 7
    SENTENCE = 8
    REPLY = 9
    EARLIER_TURN = 10


Words = list[tuple[str, Tag]]


@dataclass(frozen=True, slots=True)
class SupportInput:
    claim: str
    chosen: Sequence[int]  # the facts of the premise, the closest first
    premise: str
    words: Words  # of the claim
    tokens: Tokens


def statement_before_question(text: str) -> str | None:
    """The start of "You have 90 days, shall I send a label?", if that gives a figure."""
    found = _STATEMENT_AND_QUESTION.fullmatch(text)
    statement = found[1].rstrip() if found else ""
    is_figure = len(statement.split()) > _FRAGMENT_WORDS and any(map(str.isdigit, statement))
    return f"{statement}." if is_figure and not _STATES_NOTHING.match(statement) else None


def claim_text(claim: Claim) -> str:
    """A list item of a few words asserts something only with the line that introduces it."""
    if statement := statement_before_question(claim.text):
        return statement
    is_fragment = claim.lead and len(claim.text.split()) <= _FRAGMENT_WORDS
    return f"{claim.lead[-120:].rstrip(':')}: {claim.text}" if is_fragment else claim.text


def support_input(claim: str, index: EvidenceIndex, question: str) -> SupportInput:
    claim, question = spell_dates(claim), shortened(question)
    # "Yes" and "30 days" are found by their question, and read as its answer.
    is_fragment = len(claim.split()) <= _FRAGMENT_WORDS
    chosen = index.search(f"{claim} {question}" if is_fragment else claim, question)
    premise = index.premise(chosen) if chosen else ""
    claim = respelled(claim, premise)

    places = (
        (Tag.IN_PREMISE, all_stems(premise), quantities(premise)),
        (Tag.IN_EVIDENCE, index.by_stem, index.quantities),
        (Tag.IN_QUESTION, all_stems(question), quantities(question)),
    )
    words: Words = []
    for word, stems, numbers in _words(claim):
        tags = [next((t for t, known, _ in places if s in known), Tag.NEW_WORD) for s in stems]
        tags += [
            next((t for t, _, known in places if any(map(n.equals, known))), Tag.NEW_NUMBER)
            for n in numbers
        ]
        words.append((word, max(tags, default=Tag.PLAIN)))

    claimed, amounts = all_stems(claim), quantities(claim)
    first: Words = []
    for word, stems, numbers in _words(premise):
        shared = claimed.intersection(stems) or any(a.equals(n) for a in amounts for n in numbers)
        first.append((word, Tag.IN_CLAIM if shared else Tag.PLAIN))
    asked = _tagged(f"Q: {question}", Tag.QUESTION) if question else []
    if is_fragment and asked:
        tokens = _tokens(first, [*asked, ("A:", Tag.QUESTION), *words])
    else:
        tokens = _tokens(asked, first, words)
    return SupportInput(claim, chosen, premise, words, tokens)


def sentence_text(claim: Claim) -> str:
    """An item comes with the end of its list's introduction, which may be "Sources:"."""
    lead = " ".join(claim.lead.split()[-6:]).rstrip(":")
    text = statement_before_question(claim.text) or claim.text
    return (f"{lead}: {text}" if lead else text)[:_LONGEST_SENTENCE]


def sentence_input(text: str) -> Tokens:
    return _tokens(_tagged(text, Tag.SENTENCE))


def reply_input(question: str, answer: str, earlier: str = "") -> Tokens:
    """`earlier` is the end of the conversation before the question."""
    asked = all_stems(question)
    reply = [
        (word, Tag.IN_QUESTION if asked.intersection(stems) else Tag.REPLY)
        for word, stems, _ in _words(answer[:_LONGEST_REPLY])
    ]
    turns = _tagged(earlier, Tag.EARLIER_TURN) + _tagged(f"Q: {shortened(question)}", Tag.QUESTION)
    return _tokens(turns, reply)


def task_probabilities(logits: Iterable[float], labels: Sequence[str]) -> dict[str, float]:
    """The softmax over one task's share of the model's outputs."""
    found = dict(zip(LABELS, logits, strict=True))
    return dict(zip(labels, softmax(found[label] for label in labels), strict=True))


def shortened(text: str, size: int = _LONGEST_QUESTION) -> str:
    """Its start and its end, where people put what they ask."""
    text = " ".join(text.split())
    return text if len(text) <= size else f"{text[: size // 3]} ... {text[-size * 2 // 3 :]}"


def _words(text: str) -> list[tuple[str, list[str], list[Quantity]]]:
    """Each word, with its content stems or else the quantities that it is a part of."""
    numbers = [q for q in quantities(text) if not (q.spelled and q.value == 1 and not q.unit)]
    found = []
    for word in re.finditer(r"\S+", text):
        own = [q for q in numbers if q.span[0] < word.end() and word.start() < q.span[1]]
        found.append((word[0], [] if own else content_stems(word[0]), own))
    return found


def _tagged(text: str, tag: Tag) -> Words:
    return [(word, tag) for word in text.split()]


def _tokens(*parts: Words) -> Tokens:
    pairs = [(_START, Tag.PLAIN)]
    for part in filter(None, parts):
        encoded = [(token, tag) for word, tag in part for token in ENTAILMENT.token_ids(word)]
        pairs += [*encoded[: WINDOW // 2], (_SEPARATOR, Tag.PLAIN)]
    ids, tags = zip(*pairs[:1], *pairs[1:][1 - WINDOW :], strict=True)
    return Tokens(ids, tuple(map(int, tags)))
