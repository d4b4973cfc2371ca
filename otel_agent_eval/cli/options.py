"""The options that commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from otel_agent_eval.conventions.environment import DATABASE_VARIABLE, DEFAULT_DATABASE

__all__ = [
    "DEFAULT_DATABASE",
    "AppOption",
    "DatabaseOption",
    "DetectorOption",
    "FeedbackOption",
    "Format",
    "FormatOption",
    "JudgeOption",
]


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"
    CSV = "csv"


DatabaseOption = Annotated[
    Path, typer.Option("--database", envvar=DATABASE_VARIABLE, help="The store's DuckDB file.")
]
FormatOption = Annotated[Format, typer.Option("--format", help="How to print the result.")]
FeedbackOption = Annotated[
    list[str] | None,
    typer.Option(
        "--feedback",
        metavar="NAME",
        help="A built-in feedback, as NAME or 'NAME(option=value)', or your own, as MODULE:NAME. "
        "May be repeated.",
    ),
]
DetectorOption = Annotated[
    list[str] | None,
    typer.Option(
        "--detector",
        metavar="MODULE:NAME",
        help="A detector of your own, to run beside the built-in ones. May be repeated.",
    ),
]
JudgeOption = Annotated[
    str,
    typer.Option(
        "--judge", help="local, openai:MODEL, local+openai:MODEL or trulens:MODEL.", metavar="JUDGE"
    ),
]
SessionOption = Annotated[str | None, typer.Option(help="Only the records with this session id.")]
UserOption = Annotated[str | None, typer.Option(help="Only the records of this end user.")]
AppOption = Annotated[str | None, typer.Option("--app", help="Only the records of this app.")]
