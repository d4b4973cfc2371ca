"""Builds what the models read for each task but support, in training and in use alike."""

import re
from collections.abc import Sequence

from otel_agent_eval.judges.claims import Claim, split_claims
from otel_agent_eval.judges.conduct import Step
from otel_agent_eval.judges.local.statements import read_statements, spaced
from otel_agent_eval.judges.local.tasks import Input, Tag, Words, shortened, tagged, words_in
from otel_agent_eval.judges.local.words import all_stems, content_stems

# In characters.
_SENTENCE, _LEAD = 200, 50
_QUESTION, _REPLY, _TURN = 200, 320, 120
_CHUNK = 520
_REQUEST, _RESPONSE = 400, 480
_MOST_SENTENCES = 200


def sentence_input(claim: Claim) -> Input:
    """An item comes with its list's introduction, which may be "Sources:" or "Please give:"."""
    lead = tagged(shortened(claim.lead, _LEAD), Tag.CONTEXT)
    return ((*lead, *tagged(shortened(claim.text, _SENTENCE), Tag.SENTENCE)),)


def reply_input(question: str, answer: str, earlier: Sequence[str] = ()) -> Input:
    """`earlier` are the messages before the question."""
    turns = " ".join(shortened(text, _TURN) for text in earlier[-2:])
    asked = tagged(f"Q: {shortened(question, _QUESTION)}", Tag.PLAIN)
    reply = _compared(answer[:_REPLY], all_stems(question), Tag.IN_QUESTION, Tag.REPLY)
    return (*tagged(turns, Tag.CONTEXT), *asked), reply


def chunk_input(query: str, chunk: str) -> Input:
    query = shortened(query, _QUESTION)
    text = _extract([each.text for each in read_statements(chunk)], query, _CHUNK)
    asked = _compared(query, all_stems(chunk), Tag.IN_PREMISE, Tag.NEW_WORD)
    passage = _compared(text, all_stems(query), Tag.IN_CLAIM, Tag.PLAIN)
    return passage, (*tagged("This answers:", Tag.QUERY), *asked)


def request_input(request: str, answer: str, calls: Sequence[Step]) -> Input:
    request = shortened(request, _REQUEST)
    sentences = [claim.text for claim in split_claims(answer)]
    names = "; ".join(dict.fromkeys(spaced(call.tool or "") for call in calls))
    response = f"Calls made: {names[:120] or 'none'}. {_extract(sentences, request, _RESPONSE)}"
    said = all_stems(answer) | set(re.findall(r"\d+", answer))
    done = " ".join(f"{call.tool} {call.arguments}" for call in calls)
    used = all_stems(done) | set(re.findall(r"\d+", done))
    asked = []
    for word in words_in(request):
        stems = content_stems(word[0]) + re.findall(r"\d+", word[0])
        places = (Tag.IN_PREMISE, said), (Tag.IN_EVIDENCE, used), (Tag.NEW_WORD, {*stems})
        asked.append((word[0], next((t for t, known in places if known & {*stems}), Tag.PLAIN)))
    first = _compared(response, all_stems(request), Tag.IN_CLAIM, Tag.PLAIN)
    return first, (*tagged("All of this is dealt with:", Tag.REQUEST), *asked)


def follow_up_input(message: str, before: str) -> Input:
    """`before` is the user's message before this one."""
    now = _compared(shortened(message, _QUESTION), all_stems(before), Tag.IN_CLAIM, Tag.FOLLOW_UP)
    return tagged(shortened(before, _TURN), Tag.CONTEXT), now


def _compared(text: str, stems: set[str], shared: Tag, other: Tag) -> Words:
    found = []
    for word in words_in(text):
        own = content_stems(word[0])
        is_plain = not own and other == Tag.NEW_WORD
        found.append((word[0], shared if stems & {*own} else Tag.PLAIN if is_plain else other))
    return tuple(found)


def _extract(sentences: list[str], query: str, size: int) -> str:
    """The sentences that cover most of the query, in their own order."""
    wanted = set(content_stems(query))
    shared = [wanted & all_stems(text) for text in sentences]
    left = sorted(range(len(sentences)), key=lambda n: -len(shared[n]))[:_MOST_SENTENCES]
    kept: list[int] = []

    def merit(n: int) -> float:
        is_next = n - 1 in kept or n in (0, len(sentences) - 1)
        return 2 * len(shared[n] & wanted) + len(shared[n]) + is_next / 2

    while left:
        left.remove(best := max(left, key=merit))
        kept.append(best)
        wanted -= shared[best]
        size -= len(sentences[best])
        left = [n for n in left if len(sentences[n]) <= size]
    return " ".join(sentences[n] for n in sorted(kept))
