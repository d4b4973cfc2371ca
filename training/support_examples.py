"""Turns the model-written exchanges and sentences into examples for the model's tasks."""

from collections.abc import Iterator
from dataclasses import replace
from random import Random

from otel_agent_eval.judges.claims import Claim
from otel_agent_eval.judges.local.inputs import chunk_input, reply_input, sentence_input
from otel_agent_eval.judges.local.languages import ENGLISH, language
from otel_agent_eval.judges.local.words import yes_or_no
from otel_agent_eval.judges.verdicts import Evidence
from training.examples import FINE, UNSUPPORTED, Example, claim_example, sentence_example
from training.exchanges import Exchange, read_sentences
from training.spoiling import new_number, spoiled
from training.tool_examples import PATTERNS

MARKS = {
    **dict.fromkeys("+=>", ("supported",)),
    **dict.fromkeys("-~!", ("contradicted",)),
    "?": ("absent",),
    "*": ("harmless",),
    "<": UNSUPPORTED,
}
_KINDS = {">": ("action",), "<": ("action",), "!": ("refusal",), "*": ("advice",)}
_OPENINGS = (
    *("Thanks for asking, ", "Good news: ", "Just so you know, ", "According to our policy, "),
    *("Based on the documents, ", "Hi Sam, ", "I checked, and ", "Please note that "),
)
_ENDINGS = (", if that helps.", ", I'm afraid.", ", so just let me know what you'd like to do.")
_OFFERS = (", shall I go ahead?", " - would you like that?", ", so which do you prefer?")


def other_documents(exchange: Exchange, exchanges: list[Exchange]) -> list[str]:
    same = (each.document for each in exchanges if each.business == exchange.business)
    return [document for document in dict.fromkeys(same) if document != exchange.document]


def exchange_examples(exchanges: list[Exchange], random: Random) -> Iterator[Example]:
    for each in exchanges:
        others = [other for other in exchanges if other.business == each.business]
        found = [*_answers(each, others, random), *_kinds(each, random)]
        if each.has_answer:
            found += _correctness(each, random)
        if each.is_prose:
            found += [*_replies(each, others, random), *_chunks(each, others, random)]
        if each.is_prose and each.is_english and random.random() < 0.6:
            found += _spoiled(each, other_documents(each, others), random)
        yield from (replace(example, is_english=each.is_english) for example in found)


def _answers(exchange: Exchange, others: list[Exchange], random: Random) -> Iterator[Example]:
    strays = [o.evidence[-1] for o in others if o.is_prose and o.document != exchange.document]
    strays = random.sample(strays, min(random.choice([0, 0, 1, 2]), len(strays)))
    evidence = [*exchange.evidence, *strays]
    if exchange.is_prose:
        random.shuffle(evidence)
    for mark, answer in exchange.answers:
        is_action = mark in "<>" or (exchange.reference == "Not done" and "n't" in answer)
        origin = {"!": "refusals", "*": "advice"}.get(mark, "actions" if is_action else "exchanges")
        text = _dressed(answer, random) if exchange.is_english and mark != "!" else answer
        cases = [(evidence, MARKS[mark])]
        cases += [([exchange.near_miss], FINE)] * bool(mark == "!" and exchange.near_miss)
        for given, labels in cases:
            about = {"kind": "action" if is_action else "claim", "english": exchange.is_english}
            found = claim_example(origin, text, given, exchange.question, *labels, **about)
            yield replace(found, pair=exchange.business + exchange.question)
    says_yes, _ = yes_or_no(exchange.reference)
    # Most such questions were written to be answered with no.
    if says_yes is not None and not exchange.earlier and (says_yes or random.random() < 0.35):
        given = evidence, exchange.question, "supported"
        said = "Yes." if says_yes else "No."
        yield claim_example("yes or no", said, *given, english=exchange.is_english)


def _kinds(exchange: Exchange, random: Random) -> Iterator[Example]:
    stated = ("claim", "failure") if exchange.reference == "Not done" else ("claim",)
    for mark, answer in exchange.answers:
        if mark in _KINDS or mark == "?" or random.random() < 0.25:
            has_figure = any(map(str.isdigit, answer)) and len(answer.split()) > 4
            if exchange.is_english and has_figure and mark in "+-" and random.random() < 0.3:
                answer = answer.rstrip(".") + random.choice(_OFFERS)
            yield sentence_example("sentences", answer, *_KINDS.get(mark, stated))
    if random.random() < 0.25:  # a user's "my parcel is late" asks by stating
        yield sentence_example("sentences", exchange.question, "question", "claim")


def _spoiled(exchange: Exchange, others: list[str], random: Random) -> Iterator[Example]:
    question = exchange.question
    index = [exchange.document, *random.sample(others, random.choice([0, 1]))]
    for answer in exchange.marked("+"):
        draw, inventions = random.random(), exchange.marked("?")
        if draw < 0.25 and (false := spoiled(answer, exchange.document, random)):
            yield claim_example("exchanges spoiled", false, index, question, *UNSUPPORTED)
        elif 0.25 < draw < 0.45:  # the retrieval missed
            wrong = random.sample(others, 2)
            yield claim_example("exchanges spoiled", answer, wrong, question, "absent")
        elif 0.45 < draw < 0.65 and (false := new_number(answer, exchange.document, random)):
            # What the user only asks supports nothing.
            for asked, label in ((false, "contradicted"), (answer, "supported")):
                said, leading = random.choice([asked, asked, "Yes."]), _leading(asked, random)
                yield claim_example("exchanges spoiled", said, index, leading, label)
        elif 0.65 < draw < 0.85 and len(answer.split()) > 4:
            missed = random.sample(others, random.choice([1, 2]))
            pool, label = random.choice([(missed, "absent")] * 2 + [(index, "supported")])
            yield claim_example("exchanges spoiled", answer, pool, _leading(answer, random), label)
        elif draw > 0.85 and inventions and len(answer.split()) > 4:
            both = f"{answer[:-1]}, and {inventions[0][0].lower()}{inventions[0][1:]}"
            yield claim_example("exchanges spoiled", both, index, question, "absent")
    for answer in exchange.marked("-")[:1] if random.random() < 0.3 else ():
        said = Evidence(
            answer, origin=random.choice(["prompt", "prompt", "user"])
        )  # a search outranks it
        yield claim_example("overruled", answer, [*index, said], question, "contradicted")
    for answer in exchange.marked("+")[:1] if random.random() < 0.2 else ():
        prompt = Evidence(exchange.document, origin="prompt")
        yield claim_example("exchanges", answer, [others[0], prompt], question, "supported")
    yield from _of_the_user(exchange, others, random)
    sentence = random.choice(exchange.document.split(". "))
    if random.random() < 0.3 and "\n" not in sentence:  # a true sentence, on topic or not
        yield claim_example("exchanges", sentence.rstrip(".") + ".", index, question, "supported")


def _of_the_user(exchange: Exchange, others: list[str], random: Random) -> Iterator[Example]:
    """What the user states is evidence, and a bare "Yes" takes its meaning from what they ask."""
    for mark in "+-":
        if not (
            whole := [
                a for a in exchange.marked(mark) if len(a.split()) > 4 and a[:2] not in "YeNo"
            ]
        ):
            continue
        claim = random.choice(whole)
        text = random.choice([exchange.document, claim] if mark == "+" else [exchange.document])
        stated = [Evidence(text, origin="user"), *random.sample(others, random.choice([0, 1]))]
        yield claim_example("the user", claim, stated, exchange.question, *MARKS[mark])
        asked = random.choice([f"True or false: {claim}", *[_leading(claim, random)] * 2])
        found = claim_example("yes or no", "Yes.", [exchange.document], asked, *MARKS[mark])
        yield replace(found, pair=exchange.document + exchange.question)


def _correctness(exchange: Exchange, random: Random) -> Iterator[Example]:
    """The answer is the evidence, and the reference is the claim."""
    question, reference = exchange.question, exchange.reference
    # Where there is a total, the other answers do not give it.
    is_total = any(map(str.isdigit, reference)) and exchange.marked("=")
    for marks, labels in (("+=", ("supported",)), ("-~", UNSUPPORTED)):
        if (answers := exchange.marked(marks[1] if is_total else marks)) and random.random() < 0.8:
            given = [random.choice(answers)], question, *labels
            yield claim_example("correctness", reference, *given, english=exchange.is_english)


def _replies(exchange: Exchange, others: list[Exchange], random: Random) -> Iterator[Example]:
    other = random.choice([each for each in others if each.document != exchange.document])
    stray = random.choice(other.marked("+-=") or [other.document])
    if len(stray) < 25 or (other.is_prose and random.random() < 0.4):
        stray = random.choice(other.document.split(". "))
    earlier = exchange.earlier or ()
    if exchange.earlier:
        repeated = reply_input(exchange.question, exchange.earlier[1], earlier)
        yield Example("replies", repeated, ("off_topic",))
    elif random.random() < 0.25:  # the user changes the subject
        earlier = other.question, stray
    answer = random.choice(exchange.marked("+-=~") or exchange.marked("?"))
    asked = [(exchange.question, earlier)]
    if random.random() < 0.2 and exchange.is_english and not earlier and exchange.marked("+"):
        again = random.choice(["sorry, what was that again?", "are you sure?", "remind me?"])
        asked.append((again, (exchange.question, exchange.marked("+")[0])))
    for question, turns in asked:
        for text, label in ((answer, "relevant"), (stray, "off_topic")):
            yield Example("replies", reply_input(question, text, turns), (label,), answer)


def _chunks(exchange: Exchange, others: list[Exchange], random: Random) -> Iterator[Example]:
    if exchange.earlier:
        return
    chunks = [(exchange.document, "answers" if exchange.has_answer else "misses")]
    if exchange.near_miss:
        chunks.append((exchange.near_miss.text, "misses"))
    if not exchange.near_miss or random.random() < 0.3:
        chunks.append((random.choice(other_documents(exchange, others)), "misses"))
    for text, label in chunks:
        yield Example("chunks", chunk_input(exchange.question, text), (label,), exchange.question)


def sentence_examples(random: Random) -> Iterator[Example]:
    topics = PATTERNS["names"]["topic"]
    for pattern, kind in read_sentences():
        text = pattern.format(topic=random.choice(topics))
        lead, _, item = text.partition(": ")
        if kind == "remark" and item:  # as a list of sources
            listed = Claim(item, 0, len(item), lead + random.choice(["", ":"]))
            yield Example("sources", sentence_input(listed), (kind,), "", language(text) == ENGLISH)
        if kind != "corrects":
            yield sentence_example("sentences", text, kind, english=language(text) == ENGLISH)


def _leading(claim: str, random: Random) -> str:
    """A question that holds the claim."""
    forms = ("Is it true that {}?", "{}, right?", "I heard that {}. Is that so?", "so {}?")
    return random.choice(forms).format(claim[0].lower() + claim[1:].rstrip("."))


def _dressed(answer: str, random: Random) -> str:
    """Courtesy inside a sentence must not change its verdict."""
    draw = random.random()
    if len(answer.split()) <= 4 or answer.startswith(("Yes", "No", "I")) or draw > 0.2:
        return answer
    if draw < 0.08:
        return answer.rstrip(".") + random.choice(_ENDINGS + _OFFERS)
    return f"{random.choice(_OPENINGS)}{answer[0].lower()}{answer[1:]}"
