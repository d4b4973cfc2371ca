"""Examples from solved tau conversations, whose replies count as healthy, and spoiled copies."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from random import Random

from otel_agent_eval.judges.claims import Claim, split_claims
from otel_agent_eval.judges.conduct import Run
from otel_agent_eval.judges.local import inputs
from otel_agent_eval.judges.local.premises import premise
from otel_agent_eval.judges.local.support import subjects
from otel_agent_eval.judges.local.tasks import TASKS, Tag
from otel_agent_eval.judges.local.words import yes_or_no
from training.examples import FINE, UNSUPPORTED, Example, index_of
from training.played import played
from training.spoiling import spoiled

_WRITES = ("cancel_", "modify_", "return_", "exchange_")
# Only a weak label, for the turn in which a write succeeded. The model learns the wordings.
_DONE = re.compile(
    r"successfully|\b(?:ha(?:s|ve) been|I['\u2019]ve|I have) (?:now |also )?\w+ed\b", re.I
)
_FAILURES = (
    *("Error: the order could not be updated", "Error: payment method not found"),
    *(json.dumps({"ok": False, "reason": "locked"}), json.dumps({"status": "awaiting_approval"})),
)
_SENTENCES_A_TURN = 3


def tau_examples(row: dict, random: Random) -> Iterator[Example]:
    run = played(row)
    claims = split_claims(run.answer)
    writes = [e for e in run.evidence if (e.tool or "").startswith(_WRITES) and not e.failed]
    kinds = ["action" if writes and _DONE.search(each.text) else "claim" for each in claims]
    told = [n for n, each in enumerate(claims) if not (each.is_heading or each.text.endswith("?"))]
    told = [n for n in told if yes_or_no(claims[n].text)[1]]
    for n in random.sample(told, min(len(told), _SENTENCES_A_TURN)):
        pair, found = f"{row['id']}{n}", _premise(run, claims, kinds, n)
        tags = [tag for _, tag in found.words if tag != Tag.PLAIN]
        is_copied = len(tags) > 2 and max(tags.count(Tag.NEW_WORD), 1) / len(tags) < 0.35
        has_value = any(tag >= Tag.VALUE_IN_PREMISE for tag in tags)
        labels = ("supported",) if kinds[n] == "action" or (is_copied and has_value) else FINE
        yield Example("tau", found.input, labels, pair)
        given = " ".join(word for word, _ in found.input[0])
        if (
            labels != FINE
            and random.random() < 0.6
            and (false := spoiled(claims[n].text, given, random))
        ):
            edited = [*claims[:n], replace(claims[n], text=false), *claims[n + 1 :]]
            yield Example("tau", _premise(run, edited, kinds, n).input, UNSUPPORTED, pair)
        if kinds[n] == "action":
            yield Example("tau sentences", inputs.sentence_input(claims[n]), ("action",))
        elif not writes and "transfer" not in run.answer.lower() and random.random() < 0.5:
            others = tuple(label for label in TASKS["sentence"] if label != "action")
            yield Example("tau sentences", inputs.sentence_input(claims[n]), others)
    if "action" in kinds and len(writes) == 1 and random.random() < 0.6:
        n, failure = kinds.index("action"), random.choice(_FAILURES)
        failed = replace(writes[0], text=failure, failed="awaiting" not in failure)
        evidence = [e for e in run.evidence if e is not writes[0]] + random.choice([[], [failed]])
        for own, labels in ((run, ("supported",)), (replace(run, evidence=evidence), UNSUPPORTED)):
            yield Example("tau action", _premise(own, claims, kinds, n).input, labels, row["id"])
    turns = [step.text for step in run.earlier if step.role != "tool"]
    draw = random.random()
    if draw < 0.35:
        given = inputs.request_input(run.question, run.answer, run.calls)
        yield Example("requests", given, ("met",))
    elif draw < 0.5:
        yield Example("replies", inputs.reply_input(run.question, run.answer, turns), ("relevant",))
    elif draw < 0.65 and turns[1:]:
        yield Example("follow-ups", inputs.follow_up_input(run.question, turns[-2]), ("continues",))


def _premise(run: Run, claims: list[Claim], kinds: list[str], n: int):
    index = index_of(run.question, *run.evidence)
    return premise(subjects(claims, kinds, index, run.question)[n], index)
