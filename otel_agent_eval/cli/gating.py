"""What `eval` and `compare` share: their bounds, their report files and their exit code."""

import math
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated

import typer

from otel_agent_eval.cli.printing import note
from otel_agent_eval.model import InputError

ReportOption = Annotated[
    list[Path] | None,
    typer.Option(
        "--report", metavar="FILE", help="Save as .json, .md or JUnit .xml. May be repeated."
    ),
]


def named_numbers(option: str, given: Iterable[str] | None) -> dict[str, float]:
    numbers = {}
    for each in given or ():
        name, _, text = (part.strip() for part in each.rpartition("="))
        try:
            number = float(text)
        except ValueError:
            number = math.nan
        if not math.isfinite(number) or not name or name[-1] in "<>=":
            raise InputError(f"{option} takes NAME=NUMBER, such as correctness=0.8, not {each!r}")
        if name in numbers:
            raise InputError(f"{option} names {name} twice")
        numbers[name] = number
    return numbers


def exit_by(gate: Callable[[], None]) -> None:
    try:
        gate()
    except AssertionError as failure:
        note(str(failure))
        raise typer.Exit(1) from None
