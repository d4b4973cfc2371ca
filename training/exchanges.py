"""Reads the files of data/exchanges/, whose README gives the format, and data/sentences.txt."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from otel_agent_eval.conventions.tool_errors import reported_error
from otel_agent_eval.judges.verdicts import Evidence

FOLDER = Path(__file__).with_name("data")
_HELD_OUT = ", held out"


@dataclass
class Exchange:
    business: str
    is_english: bool
    evidence: tuple[Evidence, ...]  # one passage, or the results of some calls
    question: str
    reference: str
    earlier: tuple[str, str] | None
    answers: list[tuple[str, str]] = field(default_factory=list)  # each with its mark, such as +
    near_miss: Evidence | None = None

    @property
    def document(self) -> str:
        return self.evidence[-1].text

    @property
    def is_prose(self) -> bool:
        return not self.evidence[-1].tool

    @property
    def has_answer(self) -> bool:
        return self.reference not in ("Not stated", "Done", "Not done")

    def marked(self, marks: str) -> list[str]:
        return [answer for mark, answer in self.answers if mark in marks]


def read_exchanges(split: str) -> list[Exchange]:
    """Those for "train", or those for "fit", which are never trained on."""
    found = [each for path in sorted(FOLDER.glob("exchanges/*.txt")) for each in _read(path)]
    return [each for each in found if each.business.endswith(_HELD_OUT) == (split == "fit")]


@cache
def read_sentences() -> list[tuple[str, str]]:
    """Each sentence with its label."""
    lines = _sections(FOLDER / "sentences.txt")
    return [(text, kind) for kind, line in lines for text in line.split(" | ")]


def _read(path: Path) -> list[Exchange]:
    found: list[Exchange] = []
    evidence, earlier, is_english = (), None, not path.name.startswith("other")
    for name, line in _sections(path):
        mark, text = line[0], line[2:].replace("\\n", "\n")
        first, _, second = text.partition(" => ")
        if mark == "D":
            evidence = (Evidence(text),)
        elif mark == "R":
            evidence = tuple(map(_result, text.split(" ;; ")))
        elif mark == "H":
            earlier = first, second
        elif mark == "Q":
            business = f"{path.stem}: {name}"
            found.append(Exchange(business, is_english, evidence, first, second, earlier))
            earlier = None
        elif mark == "M":
            found[-1].near_miss = replace(evidence[-1], text=text)
        elif mark in "+-?=~*><!":
            found[-1].answers.append((mark, text))
        else:
            raise ValueError(f"{path.name}: no line starts as {line[:40]!r} does")
    return found


def _result(line: str) -> Evidence:
    call, text = line.split(" => ", 1)
    failed = text.startswith("ERROR ") or reported_error(text) is not None
    return Evidence(text.removeprefix("ERROR "), call, "tool", call.partition("(")[0], failed)


def _sections(path: Path) -> Iterator[tuple[str, str]]:
    section = ""
    for line in path.read_text(encoding="utf-8").splitlines():
        if line.startswith("== "):
            section = line[3:]
        elif line and not line.startswith("#"):
            yield section, line
