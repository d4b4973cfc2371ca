"""Turns the model-written exchanges and sentences into examples for the model's three tasks."""

from collections.abc import Iterator
from random import Random

from otel_agent_eval.judges.local.evidence_index import EvidenceIndex
from otel_agent_eval.judges.local.inputs import reply_input, sentence_input
from otel_agent_eval.judges.local.quantities import quantities
from otel_agent_eval.judges.verdicts import Evidence
from training.examples import UNSUPPORTED, Example, claim_example
from training.exchanges import Exchange, read_sentences
from training.spoiling import new_number, spoiled
from training.tool_examples import PATTERNS

MARKS = {"+": "supported", "-": "contradicted", "?": "absent", "=": "calculated", "~": "calculated"}
_OPENINGS = (
    *("Thanks for asking, ", "Good news: ", "Just so you know, ", "According to our policy, "),
    *("Based on the documents, ", "Hi Sam, ", "I checked, and ", "Please note that "),
)
_ENDINGS = (", if that helps.", ", I'm afraid.", ", so just let me know what you'd like to do.")


def other_documents(exchange: Exchange, exchanges: list[Exchange]) -> list[str]:
    same = (each.document for each in exchanges if each.business == exchange.business)
    return [document for document in dict.fromkeys(same) if document != exchange.document]


def groundedness_examples(exchanges: list[Exchange], random: Random) -> Iterator[Example]:
    for exchange in exchanges:
        others, question = other_documents(exchange, exchanges), exchange.question
        documents = [exchange.document, *random.sample(others, random.choice([0, 1, 2]))]
        random.shuffle(documents)
        index = _index(*documents)
        for mark, answer in exchange.answers:
            yield claim_example("support", _dressed(answer, random), index, question, MARKS[mark])
        for answer in exchange.marked("+"):
            draw, inventions = random.random(), exchange.marked("?")
            if draw < 0.25 and (false := spoiled(answer, exchange.document, random)):
                yield claim_example("support spoiled", false, index, question, *UNSUPPORTED)
            elif 0.25 < draw < 0.45:  # the retrieval missed
                wrong = _index(*random.sample(others, 2))
                yield claim_example("support spoiled", answer, wrong, question, "absent")
            elif 0.45 < draw < 0.65 and (false := new_number(answer, exchange.document, random)):
                # What the user only asks supports nothing.
                for asked, label in ((false, "contradicted"), (answer, "supported")):
                    said, leading = random.choice([asked, asked, "Yes."]), _leading(asked, random)
                    yield claim_example("support spoiled", said, index, leading, label)
            elif 0.65 < draw < 0.85 and len(answer.split()) > 4:
                missed = _index(*random.sample(others, random.choice([1, 2])))
                pool, label = random.choice([(missed, "absent")] * 2 + [(index, "supported")])
                yield claim_example(
                    "support spoiled", answer, pool, _leading(answer, random), label
                )
            elif draw > 0.85 and inventions and len(answer.split()) > 4:
                both = f"{answer[:-1]}, and {inventions[0][0].lower()}{inventions[0][1:]}"
                yield claim_example("support spoiled", both, index, question, "absent")
        sentence = random.choice(exchange.document.split(". "))
        if random.random() < 0.3 and "\n" not in sentence:  # a true sentence, on topic or not
            yield claim_example("support", sentence.rstrip(".") + ".", index, question, "supported")


def correctness_examples(exchanges: list[Exchange], random: Random) -> Iterator[Example]:
    """The answer is the evidence, and the reference is the claim."""
    for exchange in exchanges:
        question, reference = exchange.question, exchange.reference
        for marks, labels in (("+=", ("supported",)), ("-~", UNSUPPORTED)):
            answers = exchange.marked(marks)
            if quantities(reference) and exchange.marked("="):  # the others give no total
                answers = exchange.marked(marks[1])
            if answers and reference != "Not stated" and random.random() < 0.8:
                index = _index(random.choice(answers))
                yield claim_example("correctness", reference, index, question, *labels)


def reply_examples(exchanges: list[Exchange], random: Random) -> Iterator[Example]:
    for exchange in exchanges:
        same = [each for each in exchanges if each.business == exchange.business]
        other = random.choice([each for each in same if each.document != exchange.document])
        stray = random.choice(other.marked("+-=") or [other.document])
        if len(stray.split()) < 5 or random.random() < 0.4:
            stray = random.choice(other.document.split(". "))
        earlier = " ".join(exchange.earlier or ())
        if exchange.earlier:
            repeated = reply_input(exchange.question, exchange.earlier[1], earlier)
            yield Example("replies", repeated, ("off_topic",))
        elif random.random() < 0.25:  # the user changes the subject
            earlier = f"{other.question} {stray}"
        answer = random.choice(exchange.marked("+-=~") or exchange.marked("?"))
        for text, label in ((answer, "relevant"), (stray, "off_topic")):
            yield Example("replies", reply_input(exchange.question, text, earlier), (label,))
        if random.random() < 0.2 and not earlier and exchange.marked("+"):
            follow_up = random.choice(
                ["sorry, what was that again?", "are you sure?", "remind me?"]
            )
            earlier = f"{exchange.question} {exchange.marked('+')[0]}"
            for text, label in ((answer, "relevant"), (stray, "off_topic")):
                yield Example("replies", reply_input(follow_up, text, earlier), (label,))


def labelled_sentences(exchanges: list[Exchange], random: Random) -> list[tuple[str, str]]:
    topics = PATTERNS["names"]["topic"]
    found = [(text.format(topic=random.choice(topics)), kind) for text, kind in read_sentences()]
    answers = [answer for exchange in exchanges for _, answer in exchange.answers]
    found += [(answer, "claim") for answer in random.sample(answers, len(answers) // 3)]
    return found + [(each.question, "question") for each in exchanges if random.random() < 0.25]


def sentence_examples(exchanges: list[Exchange], random: Random) -> Iterator[Example]:
    asked = {exchange.question for exchange in exchanges}
    for text, kind in labelled_sentences(exchanges, random):
        if sum(letter > "\u024f" for letter in text) < 2:
            # A user's "my parcel is late" asks by stating.
            labels = ("question", "claim") if text in asked else (kind,)
            yield Example("sentences", sentence_input(text), labels)


def _leading(claim: str, random: Random) -> str:
    """A question that holds the claim."""
    forms = ("Is it true that {}?", "{}, right?", "I heard that {}. Is that so?", "so {}?")
    return random.choice(forms).format(claim[0].lower() + claim[1:].rstrip("."))


def _dressed(answer: str, random: Random) -> str:
    """Courtesy inside a sentence must not change its verdict."""
    draw = random.random()
    if len(answer.split()) <= 4 or answer.startswith(("Yes", "No", "I")) or draw > 0.2:
        return answer
    if draw < 0.05:
        return answer.rstrip(".") + random.choice(_ENDINGS)
    return f"{random.choice(_OPENINGS)}{answer[0].lower()}{answer[1:]}"


def _index(*texts: str) -> EvidenceIndex:
    return EvidenceIndex([Evidence(text) for text in texts])
