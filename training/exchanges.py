"""Reads the model-written exchanges and sentences in training/data."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

FOLDER = Path(__file__).with_name("data")
# These are never trained on. The judge's weights and thresholds are fitted on them.
HELD_OUT = ("pharmacy", "rail", "lettings", "payroll software", "cloud storage", "ticketing")


@dataclass
class Exchange:
    business: str
    document: str
    question: str
    reference: str
    earlier: tuple[str, str] | None
    answers: list[tuple[str, str]] = field(default_factory=list)  # each with its mark, such as +

    def marked(self, marks: str) -> list[str]:
        return [answer for mark, answer in self.answers if mark in marks]


def read_exchanges(name: str = "support.txt") -> list[Exchange]:
    exchanges: list[Exchange] = []
    document, earlier = "", None
    for business, line in _sections(name):
        mark, text = line[0], line[2:].replace("\\n", "\n")
        first, _, second = text.partition(" => ")
        if mark == "D":
            document = text
        elif mark == "H":
            earlier = first, second
        elif mark == "Q":
            exchanges.append(Exchange(business, document, first, second, earlier))
            earlier = None
        else:
            exchanges[-1].answers.append((mark, text))
    return exchanges


@cache
def read_sentences() -> list[tuple[str, str]]:
    """Each sentence with its label."""
    return [(text, kind) for kind, line in _sections("sentences.txt") for text in line.split(" | ")]


def _sections(name: str) -> Iterator[tuple[str, str]]:
    section = ""
    for line in (FOLDER / name).read_text(encoding="utf-8").splitlines():
        if line.startswith("== "):
            section = line[3:]
        elif line and not line.startswith("#"):
            yield section, line
