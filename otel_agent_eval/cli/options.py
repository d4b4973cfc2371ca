"""The options that commands share."""

import os
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from otel_agent_eval.conventions.environment import (
    DATABASE_VARIABLE,
    DEFAULT_DATABASE,
    TOKEN_VARIABLE,
)
from otel_agent_eval.model import InputError

if TYPE_CHECKING:
    from otel_agent_eval.service import Service

__all__ = [
    "DEFAULT_DATABASE",
    "AppOption",
    "DatabaseOption",
    "DetectorOption",
    "EnvironmentOption",
    "FeedbackOption",
    "Format",
    "FormatOption",
    "JudgeOption",
    "ServerOption",
    "server_at",
    "service_at",
]


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"
    CSV = "csv"


def service_at(database: Path, server: str | None) -> "Service":
    from otel_agent_eval.service import local

    return local(database) if server is None else server_at(server)


def server_at(url: str) -> "Service":
    from otel_agent_eval.service.remote import Remote

    return Remote(url, os.environ.get(TOKEN_VARIABLE, "").strip() or None)


def _instead_of_database(context: typer.Context, url: str | None) -> str | None:
    source = context.get_parameter_source("database")
    if url is not None and source and source.name == "COMMANDLINE":
        raise InputError("give --server or --database, not both: a server has its own store")
    return url


DatabaseOption = Annotated[
    Path,
    typer.Option(
        "--database",
        envvar=DATABASE_VARIABLE,
        is_eager=True,  # so that it is known when --server is checked
        help="The store's DuckDB file.",
    ),
]
ServerOption = Annotated[
    str | None,
    typer.Option(
        "--server",
        metavar="URL",
        callback=_instead_of_database,
        help=f"Ask this server instead, with the key in {TOKEN_VARIABLE}.",
    ),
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
EnvironmentOption = Annotated[str | None, typer.Option(help="Only this environment.")]
SessionOption = Annotated[str | None, typer.Option(help="Only the records with this session id.")]
UserOption = Annotated[str | None, typer.Option(help="Only the records of this end user.")]
AppOption = Annotated[str | None, typer.Option("--app", help="Only the records of this app.")]
