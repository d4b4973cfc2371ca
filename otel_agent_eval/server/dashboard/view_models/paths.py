"""Sets an expected path beside the actual one, step against step."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from otel_agent_eval.model import Score

AlignedStep = Mapping[str, Any]

_ALLOWED = {"in_order": ("extra",), "superset": ("extra",), "subset": ("missing",)}


@dataclass(frozen=True)
class PathComparison:
    scores: list[Score]  # several feedbacks often judge one alignment
    lines: list[tuple[AlignedStep | None, AlignedStep | None]]

    def allows(self, mark: str) -> bool:
        """Whether no feedback's mode counts this difference as a fault."""
        return all(mark in _ALLOWED.get(str(s.details.get("mode")), ()) for s in self.scores)


def comparisons(scores: list[Score]) -> list[PathComparison]:
    found: list[PathComparison] = []
    for score in scores:
        expected, actual = score.details.get("expected"), score.details.get("actual")
        if not (_is_path(expected) and _is_path(actual) and (expected or actual)):
            continue
        lines = side_by_side(score.details["expected"], score.details["actual"])
        if same := next((each for each in found if each.lines == lines), None):
            same.scores.append(score)
        else:
            found.append(PathComparison([score], lines))
    return found


def side_by_side(
    expected: list[AlignedStep], actual: list[AlignedStep]
) -> list[tuple[AlignedStep | None, AlignedStep | None]]:
    """The actual steps keep their order, each beside its partner."""
    lines: list[tuple[AlignedStep | None, AlignedStep | None]] = []
    partners = [step.get("partner") for step in actual]
    partners = [each if each in range(len(expected)) else None for each in partners]
    missing = [place for place in range(len(expected)) if place not in partners]
    for position, (step, partner) in enumerate(zip(actual, partners, strict=True)):
        coming = next((each for each in partners[position:] if each is not None), len(expected))
        while missing and missing[0] < coming:
            lines.append((expected[missing.pop(0)], None))
        lines.append((None if partner is None else expected[int(partner)], step))
    return lines + [(expected[place], None) for place in missing]


def _is_path(steps: Any) -> bool:
    return isinstance(steps, list) and all(
        isinstance(step, Mapping) and "name" in step and isinstance(step.get("mark"), str)
        for step in steps
    )
