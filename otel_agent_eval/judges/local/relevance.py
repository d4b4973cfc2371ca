"""How well a chunk or an answer addresses a query."""

from collections.abc import Sequence

from otel_agent_eval.judges.claims import pieces
from otel_agent_eval.judges.local.bundle import Reader, log_odds, logistic
from otel_agent_eval.judges.local.inputs import chunk_input, reply_input
from otel_agent_eval.judges.local.models import MULTILINGUAL_RELEVANCE, RELEVANCE, WINDOW, Model
from otel_agent_eval.judges.local.statements import read_statements
from otel_agent_eval.judges.local.tasks import shortened
from otel_agent_eval.judges.local.words import all_stems, content_stems
from otel_agent_eval.judges.verdicts import ON_TOPIC, History, Verdict

_LONGEST_QUERY = 600  # characters; a longer one is read in parts
_LONGEST_PART = 600  # in a longer one, the model overlooks a single sentence that answers
_MOST_PARTS = 4  # of a long text, those with most of the query's words
_LONGEST_TURN = 120
_SURE_ANSWER = 0.75  # three to one
_CLEAR_MATCH = 0  # the cross-encoder's own boundary


def chunk_relevance(query: str, chunk: str, reader: Reader) -> Verdict:
    """A chunk that is on the topic but does not answer gets a value from ON_TOPIC to 0.5."""
    head, signals = reader.heads["chunk"], chunk_signals(query, chunk, reader)
    value = head.value(signals)
    # The head tells better whether a chunk answers. On each side, the match ranks them better.
    grade = logistic(log_odds(value) + max(signals["match"] - _CLEAR_MATCH, 0))
    if value >= 0.5:
        return Verdict(grade, unsure=value < _SURE_ANSWER)
    if reader.heads["topic"].value(signals) < 0.5:
        return Verdict(2 * ON_TOPIC * value)
    reason = "it is on the topic, but does not answer"
    return Verdict(ON_TOPIC + grade * (0.49 - ON_TOPIC), reason, unsure=not head.accuses(value))


def chunk_signals(query: str, chunk: str, reader: Reader) -> dict[str, float]:
    (reading,) = reader.read("chunk", [chunk_input(query, chunk)])
    # Shared words alone raise the match, so the head is told how many there are.
    wanted = set(content_stems(query))
    overlap = len(wanted & all_stems(chunk)) / max(len(wanted), 1)
    return {"match": match(query, chunk, reader), "overlap": overlap, **reading.signals}


def matches_clearly(query: str, text: str, reader: Reader) -> bool:
    return match(query, text, reader) >= _CLEAR_MATCH


def answer_relevance(question: str, answer: str, history: History, reader: Reader) -> Verdict:
    head = reader.heads["reply"]
    value = head.value(answer_signals(question, answer, history, reader))
    return Verdict(value, unsure=value < 0.5 and not head.accuses(value))


def answer_signals(
    question: str, answer: str, history: History, reader: Reader
) -> dict[str, float]:
    turns = [turn["content"] for turn in history[-2:]]
    (reading,) = reader.read("reply", [reply_input(question, answer, turns)])
    found = match(question, answer, reader)
    # An answer to the previous question matches the earlier turns too, so they count only here.
    said = set(content_stems(answer))
    is_repeated = bool(turns) and len(said - all_stems(turns[-1])) < len(said) / 5
    is_likely = reading.probabilities["relevant"] > 0.5 and not is_repeated
    if turns and found < _CLEAR_MATCH and is_likely:
        earlier = " ".join(shortened(text, _LONGEST_TURN) for text in turns)
        found = max(found, match(f"{earlier} {question}", answer, reader))
    shares_a_word = not all_stems(" ".join([*turns, question])).isdisjoint(said)
    return {"match": found, "shares_a_word": shares_a_word, **reading.signals}


def match(query: str, text: str, reader: Reader) -> float:
    """The cross-encoder's score for the best part of the text."""
    model = RELEVANCE if reader.is_english else MULTILINGUAL_RELEVANCE
    readable = " ".join(statement.text for statement in read_statements(text)) or text
    pairs = []
    for start, end in pieces(query, 0, len(query), _LONGEST_QUERY) or [(0, 0)]:
        asked = query[start:end]
        parts = _parts(model, readable, WINDOW - 4 - len(model.token_ids(asked)))
        wanted = set(content_stems(asked))
        shared = {part: len(wanted & all_stems(part)) for part in parts}
        likely = sorted(shared, key=lambda part: -shared[part])
        pairs += [model.encode(asked, part) for part in likely[:_MOST_PARTS]]
    return max(float(logits[0]) for logits in model.run(pairs))


def _parts(model: Model, text: str, room: int, size: int = _LONGEST_PART) -> Sequence[str]:
    """All of the text, in parts that fit the model's window beside the query."""
    found: list[str] = []
    for start, end in pieces(text, 0, len(text), size):
        fits = size < 100 or len(model.token_ids(text[start:end])) <= room
        found += [text[start:end]] if fits else _parts(model, text[start:end], room, size // 2)
    return found or [""]
