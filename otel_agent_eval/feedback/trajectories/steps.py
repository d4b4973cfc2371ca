"""A step, as expected or as taken, and when one counts as the other."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import orjson

from otel_agent_eval.conventions.redaction import configured_redactor
from otel_agent_eval.conventions.secrets import is_secret_name
from otel_agent_eval.feedback.binding import NothingToJudge
from otel_agent_eval.model import InputError, Span

Arguments = Mapping[str, Any]
ArgumentRule = str | Collection[str] | Callable[[Arguments, Arguments], object]

_ARGUMENT_MODES = ("exact", "ignore", "subset", "superset")
_ABSENT: Any = object()


@dataclass(frozen=True, slots=True)
class Step:
    name: str
    args: Arguments | None = None  # None in an expected step: any arguments will do
    span: Span | None = None


def expected_steps(written: object) -> list[Step]:
    """Reads a list of names and {"name": ..., "args": {...}}."""
    if isinstance(written, str) or not isinstance(written, Sequence):
        raise InputError(f"an expected trajectory is a list of steps, not {written!r:.80}")
    return [_expected_step(step) for step in written]


def _expected_step(written: object) -> Step:
    match written:
        case str(name) if name:
            return Step(name)
        # `id` and `type` let a LangChain tool call stand as an expected step.
        case {"name": str(name), **rest} if rest.keys() <= {"args", "id", "type"}:
            if (args := rest.get("args")) is None:
                return Step(name)
            if isinstance(args, Mapping):
                # A span holds arguments as JSON, so a date or a tuple is compared in that form.
                as_json = orjson.dumps(dict(args), default=str, option=orjson.OPT_NON_STR_KEYS)
                return Step(name, orjson.loads(as_json))
    raise InputError(
        f'an expected step is a name or {{"name": ..., "args": {{...}}}}, not {written!r:.80}'
    )


class ArgumentRules:
    """How strictly each tool's arguments are compared."""

    def __init__(self, args: str | Mapping[str, ArgumentRule]) -> None:
        self._per_tool = dict(args) if isinstance(args, Mapping) else {}
        self._default = "exact" if isinstance(args, Mapping) else args
        named = [r for r in self._per_tool.values() if not callable(r) and not _is_names(r)]
        for rule in (self._default, *named):
            if rule not in _ARGUMENT_MODES:
                raise InputError(
                    f"unknown args {rule!r}; choose from {', '.join(_ARGUMENT_MODES)}, or give a "
                    "dict from a tool's name to one of those, to argument names or to a function"
                )

    def fits(self, expected: Sequence[Step], actual: Sequence[Step]) -> list[int]:
        """For each expected step, a bit mask of the actual steps that count as it."""
        named: dict[str, dict[object, list[int]]] = defaultdict(lambda: defaultdict(list))
        for index, step in enumerate(actual):  # grouped by which arguments they have
            shape = frozenset(step.args or ()), _is_captured(step)
            named[step.name][shape].append(index)

        @cache
        def by_values(
            name: str, shape: object, compared: tuple[str, ...] | None
        ) -> dict[object, int]:
            masks: dict[object, int] = defaultdict(int)
            for index in named[name][shape]:
                masks[_values(actual[index], compared)] |= 1 << index
            return masks

        def fitting(step: Step) -> Iterator[int]:
            for shape, indexes in named[step.name].items():
                compared = self._compared(step, actual[indexes[0]])
                masks = by_values(step.name, shape, compared)
                if compared is None:  # a function has to see each distinct call
                    calls = ((actual[mask.bit_length() - 1], mask) for mask in masks.values())
                    yield from (mask for call, mask in calls if self._is_accepted(step, call))
                else:
                    yield masks.get(_values(step, compared), 0)

        keys = [(step.name, _hashable(step.args)) for step in expected]
        found = {
            key: sum(fitting(step)) for key, step in dict(zip(keys, expected, strict=True)).items()
        }
        return [found[key] for key in keys]

    def differences(self, expected: Step, actual: Step) -> list[dict[str, Any]]:
        """One entry per argument. A side that lacks the argument is left out of its entry."""
        wanted, given = expected.args or {}, actual.args or {}
        if (compared := self._compared(expected, actual)) is None:
            is_accepted = self._is_accepted(expected, actual)
            return [] if is_accepted else [_difference("arguments", wanted, given)]
        return [
            difference
            for name in compared
            for difference in _differences(
                name, wanted.get(name, _ABSENT), given.get(name, _ABSENT)
            )
        ]

    def _compared(self, expected: Step, actual: Step) -> tuple[str, ...] | None:
        """The arguments that must be equal, or None if a function decides."""
        rule = self._per_tool.get(expected.name, self._default)
        if expected.args is None or rule == "ignore":
            return ()
        if expected.args and not _is_captured(actual):
            raise NothingToJudge(f"the arguments of {actual.name} were not captured in full")
        if callable(rule):
            return None
        wanted, given = expected.args, actual.args or {}
        counted = {"exact": {**wanted, **given}, "subset": given, "superset": wanted}
        return tuple(counted[rule] if isinstance(rule, str) else rule)

    def _is_accepted(self, expected: Step, actual: Step) -> bool:
        rule: Any = self._per_tool[expected.name]
        return bool(rule(actual.args or {}, expected.args))


def _is_captured(step: Step) -> bool:
    if step.span is None or step.span.is_node:
        return True
    return step.args is not None and "input" not in step.span.truncated


def _values(step: Step, names: tuple[str, ...] | None) -> object:
    given = step.args or {}
    return _hashable(given if names is None else [given.get(name, _ABSENT) for name in names])


def _hashable(value: Any) -> object:
    """Equal for the JSON values that have no difference: 1 is 1.0, but is not true."""
    if isinstance(value, Mapping):
        return frozenset((key, _hashable(item)) for key, item in value.items())
    if isinstance(value, list):
        return tuple(map(_hashable, value))
    return (bool, value) if isinstance(value, bool) else value


def _is_names(rule: object) -> bool:
    return isinstance(rule, list | tuple | set) and all(isinstance(name, str) for name in rule)


def _differences(path: str, wanted: Any, given: Any) -> list[dict[str, Any]]:
    if isinstance(wanted, Mapping) and isinstance(given, Mapping):
        parts = [
            (f"{path}.{key}", wanted.get(key, _ABSENT), given.get(key, _ABSENT))
            for key in {**wanted, **given}
        ]
    elif isinstance(wanted, list) and isinstance(given, list) and len(wanted) == len(given):
        parts = [(f"{path}[{i}]", wanted[i], given[i]) for i in range(len(wanted))]
    elif wanted == given and isinstance(wanted, bool) == isinstance(given, bool):
        return []
    else:
        return [_difference(path, wanted, given)]
    return [difference for part in parts for difference in _differences(*part)]


def _difference(path: str, wanted: Any, given: Any) -> dict[str, Any]:
    """Masked here, since a reason shows the values apart from the name that marks a secret."""
    name = next(filter(is_secret_name, re.split(r"[.\[]", path)), path)
    sides = {"expected": wanted, "actual": given}
    masked = {k: configured_redactor().value(name, v) for k, v in sides.items() if v is not _ABSENT}
    return {"argument": path, **masked}
