"""Shows what was edited between two prompt versions."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Any

from otel_agent_eval.prompts import sentences


@dataclass(frozen=True)
class Edit:
    """Some sentences of one prompt that were replaced, added or removed."""

    step: str  # the nodes that the model call ran in
    part: str  # "system prompt", "tools", or "tool NAME"
    before: tuple[str, ...]
    after: tuple[str, ...]
    context: str | None = None  # the sentence above them

    def __str__(self) -> str:
        return "\n".join(
            [
                f"@@ {': '.join(filter(None, (self.step, self.part)))} @@",
                *([f"  {self.context}"] if self.context else []),
                *(f"- {sentence}" for sentence in self.before),
                *(f"+ {sentence}" for sentence in self.after),
            ]
        )


def edits(before: Iterable[Mapping[str, Any]], after: Iterable[Mapping[str, Any]]) -> list[Edit]:
    """Each argument is the `parts` of a row of the view `prompts`.

    A step that the records of only one version ran is left out: it may not have changed.
    """
    old, new = _by_place(before), _by_place(after)
    steps = {step for step, *_ in old} & {step for step, *_ in new}
    return [
        edit
        for place in sorted(old.keys() | new.keys())
        if place[0] in steps
        for pair in _pairs(old[place], new[place], is_tool=bool(place[2]))
        for edit in _edits(*place, *pair)
    ]


def _by_place(parts: Iterable[Mapping[str, Any]]) -> dict[tuple[str, str, str], list[str]]:
    found = defaultdict(list)
    for part in parts:
        text = part["text"].replace(", ", "\n") if part["kind"] == "tools" else part["text"]
        found[part["step"], part["kind"], part["tool"] or ""].append(text)
    return found


def _pairs(old: list[str], new: list[str], *, is_tool: bool) -> Iterator[tuple[str, str]]:
    """A step may have several prompts. Each goes with the one that is most like it."""
    if not (old and new):
        yield from (("", text) for text in new if is_tool)  # the list of tools shows one that went
        return
    old, new = (
        [text for text in own if text not in other] for own, other in ((old, new), (new, old))
    )
    ranked = sorted(((a, b) for a in old for b in new), key=lambda pair: _distance(*pair))
    used: list[str] = []
    for pair in ranked:
        if not any(sentences.are_alike(text, earlier) for text in pair for earlier in used):
            used += pair
            yield pair


def _distance(one: str, other: str) -> float:
    ours, theirs = ({*sentences.wording(text), *sentences.words(text)} for text in (one, other))
    return len(ours ^ theirs) / (len(ours | theirs) or 1)


def _edits(step: str, kind: str, tool: str, before: str, after: str) -> Iterator[Edit]:
    part = {"system": "system prompt", "tools": "tools"}.get(kind, f"tool {tool}")
    old, new = sentences.wording(before), sentences.wording(after)
    for change, a, b, c, d in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        if change != "equal":
            yield Edit(step, part, tuple(old[a:b]), tuple(new[c:d]), old[a - 1] if a else None)
