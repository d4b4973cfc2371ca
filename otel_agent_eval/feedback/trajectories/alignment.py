"""Marks each expected and each actual step, and says in a line how the two paths differ."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from otel_agent_eval.feedback.trajectories.pairing import Pairs, closest, in_any_order
from otel_agent_eval.feedback.trajectories.steps import ArgumentRules, Step
from otel_agent_eval.feedback.trajectories.subsequence import in_order

_NAMES_IN_A_REASON = 5


class Alignment:
    """`before` gives the actual steps' order, as `order.predecessors` does. None ignores order."""

    def __init__(
        self,
        expected: Sequence[Step],
        actual: Sequence[Step],
        rules: ArgumentRules,
        before: Sequence[int] | None,
    ) -> None:
        self.expected, self.actual, self._rules = expected, actual, rules
        fits = rules.fits(expected, actual)
        matched = in_any_order(fits) if before is None else in_order(fits, before)
        self.matched = len(matched)
        unpaired = ~sum(1 << j for j in matched.values())
        reordered = in_any_order([0 if i in matched else m & unpaired for i, m in enumerate(fits)])
        marked = {"matched": matched, "reordered": reordered}
        marked["differs"] = self._of_one_name(matched | reordered)
        self._marks = {pair: mark for mark, pairs in marked.items() for pair in pairs.items()}

    def _of_one_name(self, paired: Pairs) -> Pairs:
        """Pairs each step that is left with the call that differs least from it."""
        left: dict[str, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
        sides = (self.expected, set(paired)), (self.actual, set(paired.values()))
        for side, (steps, taken) in enumerate(sides):
            for index, step in enumerate(steps):
                if index not in taken:
                    left[step.name][side].append(index)
        found = (
            closest(*each, lambda i, j: len(self._differences(i, j))) for each in left.values()
        )
        return {i: j for pairs in found for i, j in pairs.items()}

    def _differences(self, i: int, j: int) -> list[dict[str, Any]]:
        return self._rules.differences(self.expected[i], self.actual[j])

    def details(self) -> dict[str, Any]:
        """`partner` is a step's index on the other side."""
        expected = [_entry(step, "missing") for step in self.expected]
        actual = [_entry(step, "extra") for step in self.actual]
        differing = []
        for (i, j), mark in sorted(self._marks.items()):
            expected[i] |= {"mark": mark, "partner": j}
            actual[j] |= {"mark": mark, "partner": i}
            if mark == "differs":
                actual[j]["differences"] = differences = self._differences(i, j)
                differing += [{"name": actual[j]["name"], **d} for d in differences]
        return {
            "expected": expected,
            "actual": actual,
            "missing": [step["name"] for step in expected if step["mark"] == "missing"],
            "extra": [step["name"] for step in actual if step["mark"] == "extra"],
            "reordered": [step["name"] for step in expected if step["mark"] == "reordered"],
            "differing": differing,
            "span_ids": list(dict.fromkeys(s.span.span_id for s in self.actual if s.span)),
        }


def describe(details: dict[str, Any], faults: Iterable[str]) -> str:
    """One line about those of missing, extra and reordered that are faults, and the arguments."""
    labels = {"missing": "missing", "extra": "extra", "reordered": "out of order"}
    parts = [f"{labels[fault]}: {_listed(details[fault])}" for fault in faults if details[fault]]
    if differing := details["differing"]:
        first, more = differing[0], len(differing) - 1
        parts.append(
            f"{first['name']}: {first['argument']} was {_shown(first, 'actual')}, "
            f"expected {_shown(first, 'expected')}" + (f" (and {more} more)" if more else "")
        )
    return "; ".join(parts)


def _entry(step: Step, mark: str) -> dict[str, Any]:
    entry = {"name": step.name, "args": step.args, "mark": mark, "partner": None}
    return entry | {"span_id": step.span.span_id} if step.span else entry


def _listed(names: list[str]) -> str:
    counted = [name if n == 1 else f"{name} ({n} times)" for name, n in Counter(names).items()]
    more = len(counted) - _NAMES_IN_A_REASON
    return ", ".join(counted[:_NAMES_IN_A_REASON]) + (f" and {more} more" if more > 0 else "")


def _shown(difference: dict[str, Any], side: str) -> str:
    if side not in difference:
        return "absent"
    text = json.dumps(difference[side], ensure_ascii=False, default=str)
    return text if len(text) <= 60 else f"{text[:59]}…"
