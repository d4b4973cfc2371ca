"""How well a chunk or an answer addresses a query."""

from collections.abc import Sequence

from otel_agent_eval.judges.claims import pieces
from otel_agent_eval.judges.local import weights
from otel_agent_eval.judges.local.inputs import (
    REPLY_LABELS,
    reply_input,
    shortened,
    task_probabilities,
)
from otel_agent_eval.judges.local.models import (
    ENTAILMENT,
    MULTILINGUAL_RELEVANCE,
    RELEVANCE,
    WINDOW,
    Model,
)
from otel_agent_eval.judges.local.sentences import embeddings
from otel_agent_eval.judges.local.statements import read_statements
from otel_agent_eval.judges.verdicts import History, Verdict

_LONGEST_QUERY = 600  # characters; a longer one is read in parts
_LONGEST_PART = 600  # in a longer one, the model overlooks a single sentence that answers
_LONGEST_TURN = 120
_DISAGREEMENT = 'the local judge cannot tell whether this answers it; use judge="openai:MODEL"'
_OFF_TOPIC = weights.log_odds(0.1)
_SAME_ANSWER = 0.85  # cosine
_CLEAR_MATCH = (
    0  # the cross-encoder's own boundary; under it, a text on the topic may be a near miss
)
_SURE_MISS = 0.4  # a chunk's value
_USUAL_REPLY = 2.5  # the median log odds of a reply that matches clearly


def chunk_relevance(query: str, chunk: str, *, english: bool) -> Verdict:
    fitted = weights.CHUNK_RELEVANCE if english else weights.MULTILINGUAL_CHUNK_RELEVANCE
    found = match(query, chunk, english=english)
    value = weights.probability({"match": found}, fitted)
    return Verdict(value, unsure=value >= _SURE_MISS and found < _CLEAR_MATCH)


def matches_clearly(query: str, text: str, *, english: bool) -> bool:
    return match(query, text, english=english) >= _CLEAR_MATCH


def answer_relevance(question: str, answer: str, history: History, *, english: bool) -> Verdict:
    fitted = weights.ANSWER_RELEVANCE if english else weights.MULTILINGUAL_ANSWER_RELEVANCE
    signals = answer_signals(question, answer, history, english=english)
    value, (low, high) = weights.probability(signals, fitted), weights.UNSURE_ANSWER
    # The cross-encoder looks for the question's words, which a good reply need not repeat.
    may_reply = signals.get("reply", _OFF_TOPIC) > _OFF_TOPIC
    if low <= value < 0.5 and may_reply:
        return Verdict(None, _DISAGREEMENT, unsure=True)
    return Verdict(value, unsure=low <= value < high)


def answer_signals(
    question: str, answer: str, history: History, *, english: bool
) -> dict[str, float]:
    earlier = " ".join(shortened(turn["content"], _LONGEST_TURN) for turn in history[-2:])
    signals = {"match": match(question, answer, english=english)}
    if english and signals["match"] >= _CLEAR_MATCH:  # the second model could not overturn it
        return signals | {"reply": _USUAL_REPLY}
    if english:
        (logits,) = ENTAILMENT.run([reply_input(question, answer, earlier)])
        signals["reply"] = weights.log_odds(task_probabilities(logits, REPLY_LABELS)["relevant"])
        follows_up = signals["reply"] > 0
    else:
        asked, given, *last = embeddings([question, answer, *(t["content"] for t in history[-1:])])
        signals["similarity"] = float(asked @ given)
        follows_up = all(turn @ given < _SAME_ANSWER for turn in last)
    # An answer to the previous question matches the earlier turns too, so they count only here.
    if earlier and follows_up:
        in_context = match(f"{earlier} {question}", answer, english=english)
        signals["match"] = max(signals["match"], in_context)
    return signals


def match(query: str, text: str, *, english: bool) -> float:
    """The cross-encoder's score for the best part of the text."""
    model = RELEVANCE if english else MULTILINGUAL_RELEVANCE
    readable = " ".join(statement.text for statement in read_statements(text)) or text
    queries = [query[start:end] for start, end in pieces(query, 0, len(query), _LONGEST_QUERY)]
    pairs = [
        model.encode(asked, part)
        for asked in queries or [""]
        for part in _parts(model, readable, WINDOW - 4 - len(model.token_ids(asked)))
    ]
    return max(float(logits[0]) for logits in model.run(pairs))


def _parts(model: Model, text: str, room: int, size: int = _LONGEST_PART) -> Sequence[str]:
    """All of the text, in parts that fit the model's window beside the query."""
    found: list[str] = []
    for start, end in pieces(text, 0, len(text), size):
        fits = size < 100 or len(model.token_ids(text[start:end])) <= room
        found += [text[start:end]] if fits else _parts(model, text[start:end], room, size // 2)
    return found or [""]
