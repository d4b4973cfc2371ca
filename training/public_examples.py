"""Labels single claims of the public sets, whose own labels are for spans or whole answers."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from random import Random

from benchmarks.judges.splits import ANSWER_SETS, Row, rows
from otel_agent_eval.judges.claims import Claim, split_claims
from otel_agent_eval.judges.local.inputs import chunk_input, sentence_input
from otel_agent_eval.judges.local.support import subjects
from otel_agent_eval.judges.local.words import content_stems
from training.examples import FINE, UNSUPPORTED, Example, index_of, support_example
from training.spoiling import spoiled

_SUPPORTED = {"ragtruth": 450, "modern": 650}  # claims from each set
_MOST_ROWS = {"summedits": 1700, "wice": 300, "begin": 700, "squad2": 3000, "clapnq": 300}
_QUOTE = re.compile(r'["“]([^"“”]{4,300})["”]')
_OBJECTION = re.compile(
    r"\b(?:not|unsupported|incorrect\w*|however|contradict\w*|introduc\w+|baseless|mis\w+s|adds"
    r"|inaccurate\w*|whereas)\b",
    re.IGNORECASE,
)
_ABOUT_THE_TASK = re.compile(r"passage|unable to|let me know|I hope|summary|word count", re.I)


def public_examples(folder: Path, split: str, random: Random) -> Iterator[Example]:
    for name in ANSWER_SETS:
        good: list[tuple[Row, Claim]] = []
        for row in rows(folder, name, split):
            claims = [claim for claim in split_claims(row["answer"]) if _asserts(claim)]
            bad = _marked(row, claims) if "spans" in row["meta"] else _quoted(row, claims)
            yield from (_example(name, row, claim, labels) for claim, labels in bad.items())
            if row["label"] or "spans" in row["meta"]:
                spans = row["meta"].get("spans", [])
                good += [(row, c) for c in claims if not any(_overlap(c, s) for s in spans)]
        random.shuffle(good)
        size = _SUPPORTED[name.partition("_")[0]] // (1 if split == "train" else 5)
        for row, claim in sorted(good[:size], key=lambda pair: pair[0]["group"]):
            yield from _from_true_claim(name, row, claim, random)
    for name, size in _MOST_ROWS.items():
        found = rows(folder, name, split)
        chosen = sorted(random.sample(found, min(size, len(found))), key=lambda row: row["group"])
        if name == "summedits":
            yield from _edited_summaries(chosen, found)
        elif name in ("wice", "begin"):
            yield from (each for row in chosen for each in _whole_answer(name, row))
        else:
            for row in chosen:
                given = chunk_input(row["question"], row["contexts"][0])
                yield Example(name, given, ("answers",) if row["label"] else ("misses",))


def _example(
    origin: str, row: Row, claim: Claim, labels: tuple[str, ...], text: str | None = None
) -> Example:
    """A claim of the row's answer, or another text in its place."""
    claims = [c for c in split_claims(row["answer"]) if c.start < claim.start][-3:]
    claims.append(replace(claim, text=text or claim.text))
    index = index_of(question := row["question"] or "", *row["contexts"])
    subject = subjects(claims, ["claim"] * len(claims), index, question)[-1]
    return support_example(origin, subject, index, labels, f"{row['id']}{claim.start}")


def _from_true_claim(name: str, row: Row, claim: Claim, random: Random) -> Iterator[Example]:
    is_about_task = _ABOUT_THE_TASK.search(claim.text)
    yield _example(name, row, claim, FINE if is_about_task else ("supported",))
    index, stems = index_of(row["question"] or "", *row["contexts"]), content_stems(claim.text)
    known = sum(word in index.by_stem for word in stems) / max(len(stems), 1)
    draw = 0.5 if is_about_task else random.random()
    if draw < 0.1 and known > 0.6:
        if false := spoiled(claim.text, " ".join(row["contexts"]), random):
            yield _example("spoiled", row, claim, UNSUPPORTED, false)
    elif draw > 0.8 and known > 0.5:
        yield Example("sentences", sentence_input(claim), ("claim", "advice"))


def _edited_summaries(chosen: list[Row], everything: list[Row]) -> Iterator[Example]:
    """A wrong summary's fault is in its one sentence that no right summary has."""
    right = defaultdict(set)
    for row in (row for row in everything if row["label"]):
        right[row["group"]].update(claim.text for claim in split_claims(row["answer"]))
    seen = set()
    for row in chosen:
        claims = split_claims(row["answer"])
        if not row["label"]:
            claims = [claim for claim in claims if claim.text not in right[row["group"]]]
        for claim in claims if row["label"] or len(claims) == 1 else ():
            if claim.text not in seen:
                seen.add(claim.text)
                labels = ("supported",) if row["label"] else UNSUPPORTED
                yield _example("summedits", row, claim, labels)


def _whole_answer(name: str, row: Row) -> Iterator[Example]:
    claims = split_claims(row["answer"])
    if len(claims) == 1 and _asserts(claims[0]):
        yield _example(name, row, claims[0], ("supported",) if row["label"] else UNSUPPORTED)


def _asserts(claim: Claim) -> bool:
    announces = claim.is_heading or claim.text.endswith((":", "?"))
    return not announces and len(content_stems(claim.text)) > 1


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
