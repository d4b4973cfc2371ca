"""Reads the parameters of an address as numbers, times and choices."""

from collections.abc import Collection, Mapping
from datetime import UTC, datetime
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, Field, FiniteFloat, TypeAdapter, ValidationError

from otel_agent_eval.model import InputError

T = TypeVar("T")

MAX_LIMIT = 500


def _in_utc(text: str) -> datetime:
    time = datetime.fromisoformat(text)  # pydantic would take "2026" for seconds since 1970
    return time.replace(tzinfo=time.tzinfo or UTC).astimezone(UTC)


# Each is a type, and how an error describes it.
Kind = tuple[TypeAdapter[T], str]
NUMBER: Kind[float] = TypeAdapter(FiniteFloat), "a number, such as 0.5"
PAGE: Kind[int] = TypeAdapter(Annotated[int, Field(ge=1, lt=10**9)]), "a whole number from 1"
LIMIT: Kind[int] = (
    TypeAdapter(Annotated[int, Field(ge=1, le=MAX_LIMIT)]),
    f"a whole number from 1 to {MAX_LIMIT}",
)
TIME: Kind[datetime] = (
    TypeAdapter(Annotated[Any, AfterValidator(_in_utc)]),
    "a time, such as 2026-03-01T09:30",
)


def read(given: Mapping[str, str], name: str, kind: Kind[T]) -> T | None:
    """None if it is absent or empty."""
    adapter, description = kind
    try:
        return adapter.validate_python(text) if (text := given.get(name)) else None
    except (ValidationError, OverflowError):
        raise InputError(f"{name} is {description}, not {given[name]!r:.60}") from None


def choice(given: Mapping[str, str], name: str, choices: Collection[str]) -> str | None:
    if (text := given.get(name) or None) is not None and text not in choices:
        raise InputError(f"unknown {name} {text!r:.60}; choose from {', '.join(choices)}")
    return text
