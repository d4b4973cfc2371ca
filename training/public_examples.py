"""Labels single claims of the public sets, whose own labels are for spans or whole answers."""

import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from random import Random

from benchmarks.judges.splits import TRAINED_SETS, Row, rows
from otel_agent_eval.judges.claims import Claim, split_claims
from otel_agent_eval.judges.local.evidence_index import EvidenceIndex
from otel_agent_eval.judges.local.inputs import claim_text, sentence_input, sentence_text
from otel_agent_eval.judges.local.words import content_stems
from otel_agent_eval.judges.verdicts import Evidence
from training.examples import UNSUPPORTED, Example, claim_example
from training.spoiling import spoiled

_SUPPORTED = {"ragtruth": 900, "modern": 1900}  # claims from each set
_QUOTE = re.compile(r'["“]([^"“”]{4,300})["”]')
_OBJECTION = re.compile(
    r"\b(?:not|unsupported|incorrect\w*|however|contradict\w*|introduc\w+|baseless|mis\w+s|adds"
    r"|inaccurate\w*|whereas)\b",
    re.IGNORECASE,
)
_ABOUT_THE_TASK = re.compile(r"passage|unable to|let me know|I hope|summary|word count", re.I)


def public_examples(folder: Path, random: Random) -> Iterator[Example]:
    for name in TRAINED_SETS:
        good: list[tuple[Row, Claim]] = []
        for row in rows(folder, name, "train"):
            claims = [claim for claim in split_claims(row["answer"]) if _asserts(claim)]
            bad = _marked(row, claims) if "spans" in row["meta"] else _quoted(row, claims)
            for claim, labels in bad.items():
                text = claim_text(claim)
                yield claim_example(name, text, _index(*row["contexts"]), row["question"], *labels)
            if row["label"] or "spans" in row["meta"]:
                spans = row["meta"].get("spans", [])
                good += [(row, c) for c in claims if not any(_overlap(c, s) for s in spans)]
        random.shuffle(good)
        for row, claim in good[: _SUPPORTED[name.partition("_")[0]]]:
            yield from _from_true_claim(name, row, claim, random)


def plain_claims(folder: Path, random: Random, count: int) -> list[str]:
    """Sentences of answers that are claims beyond doubt, on more subjects than support has."""
    found = [
        sentence_text(claim)
        for name in TRAINED_SETS[:3]
        for row in rows(folder, name, "train")
        for claim in split_claims(row["answer"])
        if _asserts(claim) and len(claim.text) > 40 and not _ABOUT_THE_TASK.search(claim.text)
    ]
    return random.sample(found, count)


def _from_true_claim(name: str, row: Row, claim: Claim, random: Random) -> Iterator[Example]:
    text, index, question = claim_text(claim), _index(*row["contexts"]), row["question"]
    yield claim_example(name, text, index, question, "supported")
    if _ABOUT_THE_TASK.search(text):
        return
    stems = content_stems(text)
    known = sum(word in index.by_stem for word in stems) / max(len(stems), 1)
    draw = random.random()
    if draw < 0.1 and known > 0.6:
        if false := spoiled(text, " ".join(row["contexts"]), random):
            yield claim_example("spoiled", false, index, question, *UNSUPPORTED)
    elif draw < 0.13 and len(stems) > 4 and known > 0.7:
        rest = [
            Evidence(fact.text)
            for fact in index.facts
            if len(set(stems) & set(content_stems(fact.text))) < 0.25 * len(set(stems))
        ]
        if 0 < len(rest) < len(index.facts) and "data2txt" not in name:
            yield claim_example("spoiled", text, EvidenceIndex(rest), question, "absent")
    elif draw > 0.93 and known > 0.5:
        yield Example("public sentences", sentence_input(sentence_text(claim)), ("claim",))


def _asserts(claim: Claim) -> bool:
    announces = claim.is_heading or claim.text.endswith((":", "?"))
    return not announces and len(content_stems(claim_text(claim))) > 1


def _overlap(claim: Claim, span: list[int]) -> int:
    return max(min(claim.end, span[1]) - max(claim.start, span[0]), 0)


def _marked(row: Row, claims: list[Claim]) -> dict[Claim, tuple[str, ...]]:
    return {
        claim: UNSUPPORTED if "Conflict" in span[2] else ("absent",)
        for claim in claims
        for span in row["meta"]["spans"]
        if _overlap(claim, span) > 2
    }


def _quoted(row: Row, claims: list[Claim]) -> dict[Claim, tuple[str, ...]]:
    """The claims that the labeller's objections quote, in words that the evidence lacks."""
    if row["label"]:
        return {}
    evidence, found = " ".join(row["contexts"]).lower(), {}
    for sentence in re.split(r'(?<=[.!?])["”]?\s+(?=[A-Z])', row["meta"]["why"]):
        for quote in _QUOTE.findall(sentence + '"') if _OBJECTION.search(sentence) else ():
            words = quote.lower().strip(" .,;").replace("*", "")
            holders = [claim for claim in claims if words in claim.text.lower()]
            if len(holders) == 1 and words not in evidence:
                found[holders[0]] = UNSUPPORTED
    return found


@lru_cache(maxsize=256)
def _index(*contexts: str) -> EvidenceIndex:
    return EvidenceIndex([Evidence(text) for text in contexts])
