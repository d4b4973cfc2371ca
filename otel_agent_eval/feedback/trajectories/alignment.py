"""Marks each expected and each actual step, and says in a line how the two paths differ."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from otel_agent_eval.feedback.trajectories import pairing
from otel_agent_eval.feedback.trajectories.steps import ArgumentRules, Step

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
        self.expected, self.actual = expected, actual
        shape = (len(expected), len(actual))
        names = np.unique([step.name for step in (*expected, *actual)], return_inverse=True)[1]
        same_name = names[: len(expected), None] == names[None, len(expected) :]
        cost = np.zeros(shape)
        self._differences: dict[tuple[int, int], list[dict[str, Any]]] = {}
        for i, wanted in enumerate(expected):
            for j in np.flatnonzero(same_name[i]).tolist() if wanted.args is not None else ():
                self._differences[i, j] = rules.differences(wanted, actual[j])
                cost[i, j] = len(self._differences[i, j])
        fits = same_name & (cost == 0)
        self._unpaired = np.ones(shape, bool)
        self._marks: dict[tuple[int, int], str] = {}
        matched = pairing.in_any_order(fits) if before is None else pairing.in_order(fits, before)
        self.matched = len(matched)
        self._mark("matched", matched)
        self._mark("reordered", pairing.in_any_order(fits & self._unpaired))
        self._mark("differs", pairing.in_any_order(same_name & self._unpaired, cost))

    def _mark(self, mark: str, pairs: pairing.Pairs) -> None:
        for i, j in pairs.items():
            self._marks[i, j] = mark
            self._unpaired[i, :] = self._unpaired[:, j] = False

    def details(self) -> dict[str, Any]:
        """`partner` is a step's index on the other side."""
        expected = [_entry(step, "missing") for step in self.expected]
        actual = [_entry(step, "extra") for step in self.actual]
        differing = []
        for (i, j), mark in sorted(self._marks.items()):
            expected[i] |= {"mark": mark, "partner": j}
            actual[j] |= {"mark": mark, "partner": i}
            if mark == "differs":
                actual[j]["differences"] = self._differences[i, j]
                differing += [{"name": actual[j]["name"], **d} for d in self._differences[i, j]]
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
