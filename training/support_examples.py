"""Turns the model-written exchanges and sentences into examples for the model's tasks."""

from collections.abc import Iterator
from random import Random

from otel_agent_eval.judges.claims import Claim
from otel_agent_eval.judges.local.inputs import chunk_input, reply_input, sentence_input
from otel_agent_eval.judges.local.languages import ENGLISH, language
from otel_agent_eval.judges.verdicts import Evidence
from training.examples import UNSUPPORTED, Example, claim_example, sentence_example
from training.exchanges import Exchange, read_sentences
from training.spoiling import new_number, spoiled
from training.tool_examples import PATTERNS

MARKS = {
    "+": "supported",
    "-": "contradicted",
    "?": "absent",
    "=": "supported",
    "~": "contradicted",
}
_OPENINGS = (
    *("Thanks for asking, ", "Good news: ", "Just so you know, ", "According to our policy, "),
    *("Based on the documents, ", "Hi Sam, ", "I checked, and ", "Please note that "),
)
_ENDINGS = (", if that helps.", ", I'm afraid.", ", so just let me know what you'd like to do.")
_OFFERS = (", shall I go ahead?", " - would you like that?", ", so which do you prefer?")


def other_documents(exchange: Exchange, exchanges: list[Exchange]) -> list[str]:
    same = (each.document for each in exchanges if each.business == exchange.business)
    return [document for document in dict.fromkeys(same) if document != exchange.document]


def groundedness_examples(exchanges: list[Exchange], random: Random) -> Iterator[Example]:
    for exchange in exchanges:
        others, question = other_documents(exchange, exchanges), exchange.question
        documents = [exchange.document, *random.sample(others, random.choice([0, 1, 2]))]
        random.shuffle(documents)
        index = documents
        for mark, answer in exchange.answers:
            yield claim_example("support", _dressed(answer, random), index, question, MARKS[mark])
        for answer in exchange.marked("+"):
            draw, inventions = random.random(), exchange.marked("?")
            if draw < 0.25 and (false := spoiled(answer, exchange.document, random)):
                yield claim_example("support spoiled", false, index, question, *UNSUPPORTED)
            elif 0.25 < draw < 0.45:  # the retrieval missed
                wrong = random.sample(others, 2)
                yield claim_example("support spoiled", answer, wrong, question, "absent")
            elif 0.45 < draw < 0.65 and (false := new_number(answer, exchange.document, random)):
                # What the user only asks supports nothing.
                for asked, label in ((false, "contradicted"), (answer, "supported")):
                    said, leading = random.choice([asked, asked, "Yes."]), _leading(asked, random)
                    yield claim_example("support spoiled", said, index, leading, label)
            elif 0.65 < draw < 0.85 and len(answer.split()) > 4:
                missed = random.sample(others, random.choice([1, 2]))
                pool, label = random.choice([(missed, "absent")] * 2 + [(index, "supported")])
                yield claim_example(
                    "support spoiled", answer, pool, _leading(answer, random), label
                )
            elif draw > 0.85 and inventions and len(answer.split()) > 4:
                both = f"{answer[:-1]}, and {inventions[0][0].lower()}{inventions[0][1:]}"
                yield claim_example("support spoiled", both, index, question, "absent")
        for answer in exchange.marked("-")[:1] if random.random() < 0.3 else ():
            said = Evidence(
                answer, origin=random.choice(["prompt", "prompt", "user"])
            )  # a search outranks it
            yield claim_example("overruled", answer, [*index, said], question, "contradicted")
        for answer in exchange.marked("+")[:1] if random.random() < 0.2 else ():
            prompt = Evidence(exchange.document, origin="prompt")
            yield claim_example("support", answer, [others[0], prompt], question, "supported")
        yield from _of_the_user(exchange, others, random)
        sentence = random.choice(exchange.document.split(". "))
        if random.random() < 0.3 and "\n" not in sentence:  # a true sentence, on topic or not
            yield claim_example("support", sentence.rstrip(".") + ".", index, question, "supported")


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
        yield claim_example("the user", claim, stated, exchange.question, MARKS[mark])
        asked, yes, no = random.choice(
            [
                (f"True or false: {claim}", "True", "False"),
                *[(_leading(claim, random), "Yes.", "No.")] * 2,
            ]
        )
        said = random.choice([yes, no])
        label = "supported" if (said == yes) == (mark == "+") else "contradicted"
        yield claim_example("yes or no", said, [exchange.document], asked, label)


def correctness_examples(exchanges: list[Exchange], random: Random) -> Iterator[Example]:
    """The answer is the evidence, and the reference is the claim."""
    for exchange in exchanges:
        question, reference = exchange.question, exchange.reference
        for marks, labels in (("+=", ("supported",)), ("-~", UNSUPPORTED)):
            answers = exchange.marked(marks)
            if any(map(str.isdigit, reference)) and exchange.marked(
                "="
            ):  # the others give no total
                answers = exchange.marked(marks[1])
            if answers and reference != "Not stated" and random.random() < 0.8:
                index = [random.choice(answers)]
                yield claim_example("correctness", reference, index, question, *labels)


def reply_examples(exchanges: list[Exchange], random: Random) -> Iterator[Example]:
    for exchange in exchanges:
        same = [each for each in exchanges if each.business == exchange.business]
        other = random.choice([each for each in same if each.document != exchange.document])
        stray = random.choice(other.marked("+-=") or [other.document])
        if len(stray.split()) < 5 or random.random() < 0.4:
            stray = random.choice(other.document.split(". "))
        earlier = exchange.earlier or ()
        if exchange.earlier:
            repeated = reply_input(exchange.question, exchange.earlier[1], earlier)
            yield Example("replies", repeated, ("off_topic",))
        elif random.random() < 0.25:  # the user changes the subject
            earlier = other.question, stray
        answer = random.choice(exchange.marked("+-=~") or exchange.marked("?"))
        for text, label in ((answer, "relevant"), (stray, "off_topic")):
            yield Example("replies", reply_input(exchange.question, text, earlier), (label,))
        if random.random() < 0.2 and not earlier and exchange.marked("+"):
            follow_up = random.choice(
                ["sorry, what was that again?", "are you sure?", "remind me?"]
            )
            earlier = exchange.question, exchange.marked("+")[0]
            for text, label in ((answer, "relevant"), (stray, "off_topic")):
                yield Example("replies", reply_input(follow_up, text, earlier), (label,))


def chunk_examples(exchanges: list[Exchange], random: Random) -> Iterator[Example]:
    for each in (each for each in exchanges if not each.earlier):
        label = "answers" if each.marked("+=") else "misses"
        yield Example("chunks", chunk_input(each.question, each.document), (label,))
        for other in random.sample(other_documents(each, exchanges), 1):
            yield Example("chunks", chunk_input(each.question, other), ("misses",))


def sentence_examples(exchanges: list[Exchange], random: Random) -> Iterator[Example]:
    topics = PATTERNS["names"]["topic"]
    for pattern, kind in read_sentences():
        text = pattern.format(topic=random.choice(topics))
        lead, _, item = text.partition(": ")
        if kind == "remark" and item:  # as a list of sources
            listed = Claim(item, 0, len(item), lead + random.choice(["", ":"]))
            yield Example("sources", sentence_input(listed), (kind,), "", language(text) == ENGLISH)
        if kind != "corrects":
            yield sentence_example("sentences", text, kind, english=language(text) == ENGLISH)
    for each in exchanges:
        answer = random.choice(each.answers)[1]
        if any(map(str.isdigit, answer)) and len(answer.split()) > 4 and random.random() < 0.3:
            answer = answer.rstrip(".") + random.choice(_OFFERS)
        yield sentence_example("sentences", answer, "claim")
        if random.random() < 0.25:  # a user's "my parcel is late" asks by stating
            yield sentence_example("sentences", each.question, "question", "claim")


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
