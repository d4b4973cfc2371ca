"""A step, as expected or as taken, and when one counts as the other."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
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

    def differences(self, expected: Step, actual: Step) -> list[dict[str, Any]]:
        """One entry per argument. A side that lacks the argument is left out of its entry."""
        rule = self._per_tool.get(expected.name, self._default)
        if expected.args is None or rule == "ignore":
            return []
        if actual.args is None and expected.args and actual.span and not actual.span.is_node:
            raise NothingToJudge(f"the arguments of {actual.name} were not captured in full")
        wanted, given = expected.args, actual.args or {}
        if callable(rule):
            return [] if rule(given, wanted) else [_difference("arguments", wanted, given)]
        counted = {"exact": {**wanted, **given}, "subset": given, "superset": wanted}
        return [
            difference
            for name in (counted[rule] if isinstance(rule, str) else rule)
            for difference in _differences(
                name, wanted.get(name, _ABSENT), given.get(name, _ABSENT)
            )
        ]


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
