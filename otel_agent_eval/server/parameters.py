"""Reads the parameters of an address or a form as the types that an operation takes."""

import dataclasses
import inspect
import math
from collections.abc import Callable, Collection, Iterator, Mapping
from datetime import UTC, datetime
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin
from urllib.parse import urlencode

from otel_agent_eval.model import InputError
from otel_agent_eval.service.choosing import METADATA

T = TypeVar("T")

_MOST_KEYS = 20


def _number(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(text)
    return number


def _time(text: str) -> datetime:
    time = datetime.fromisoformat(text)  # pydantic would take "2026" for seconds since 1970
    return time.replace(tzinfo=time.tzinfo or UTC).astimezone(UTC)


# How each type is read, and how an error describes it.
_READERS: dict[Any, tuple[Callable[[str], Any], str]] = {
    str: (str, "text"),
    int: (int, "a whole number"),
    float: (_number, "a number, such as 0.5"),
    datetime: (_time, "a time, such as 2026-03-01T09:30"),
}


@cache
def named_in(taker: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    """The parameters of an operation or a dataclass. A dataclass among them adds its own."""

    def walk() -> Iterator[tuple[str, inspect.Parameter]]:
        for name, each in _parameters(taker).items():
            kind = _bare(each.annotation)
            if isinstance(kind, type) and dataclasses.is_dataclass(kind):
                yield from named_in(kind).items()
            elif kind in _READERS or get_origin(kind) is Literal:
                yield name, each
            elif name == "metadata":
                yield f"{METADATA}KEY", each

    return dict(walk())


def arguments(taker: Callable[..., Any], given: Mapping[str, str]) -> dict[str, Any]:
    """One that is absent or empty keeps its default."""
    found: dict[str, Any] = {}
    for name, each in _parameters(taker).items():
        if isinstance(kind := _bare(each.annotation), type) and dataclasses.is_dataclass(kind):
            found[name] = read(kind, given)
        elif name == "metadata":
            found[name] = _metadata(given)
        elif given.get(name) and name in named_in(taker):
            found[name] = value(given, name, kind)
        elif each.default is each.empty:
            raise InputError(f"give the parameter {name}")
    return found


def read(dataclass: type[T], given: Mapping[str, str]) -> T:
    return dataclass(**arguments(dataclass, given))


def of(taker: Callable[..., Any], given: Mapping[str, str]) -> dict[str, str]:
    """Those of the given ones that it takes, as they stand in the address."""
    return {name: text for name, text in given.items() if text and takes(taker, name)}


def takes(taker: Callable[..., Any], name: str) -> bool:
    return (f"{METADATA}KEY" if name.startswith(METADATA) else name) in named_in(taker)


def value(given: Mapping[str, str], name: str, kind: Any) -> Any:
    """None if it is absent or empty."""
    if get_origin(kind) is Literal:
        return choice(given, name, get_args(kind))
    reader, description = _READERS[kind]
    try:
        return reader(text) if (text := given.get(name)) else None
    except (ValueError, OverflowError):
        raise InputError(f"{name} is {description}, not {given[name]!r:.60}") from None


def choice(given: Mapping[str, str], name: str, choices: Collection[str]) -> str | None:
    if (text := given.get(name) or None) is not None and text not in choices:
        raise InputError(f"unknown {name} {text!r:.60}; choose from {', '.join(choices)}")
    return text


def url(path: str, params: Mapping[str, Any] | None = None, /, **changes: Any) -> str:
    """`path` with a query. A change to None takes a parameter out."""
    merged = {**(params or {}), **changes}
    query = urlencode({k: v for k, v in merged.items() if v is not None}, errors="replace")
    return f"{path}?{query}" if query else path


@cache
def _parameters(taker: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    return (getattr(taker, "signature", None) or inspect.signature(taker)).parameters


def _bare(hint: Any) -> Any:
    """Without its description, and without None."""
    if get_origin(hint) in (Annotated, Union, UnionType):
        return _bare(next(each for each in get_args(hint) if each is not NoneType))
    return hint


def _metadata(given: Mapping[str, str]) -> tuple[tuple[str, str], ...]:
    asked = [(name, text) for name, text in given.items() if text and name.startswith(METADATA)]
    if len(asked) > _MOST_KEYS:
        raise InputError(f"filter by at most {_MOST_KEYS} keys of metadata, not {len(asked)}")
    return tuple((name.removeprefix(METADATA), text) for name, text in asked)
