"""`export`: writes the store, or a part of it, as one file."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from otel_agent_eval.cli.options import (
    DEFAULT_DATABASE,
    AppOption,
    DatabaseOption,
    ServerOption,
    SessionOption,
    UserOption,
    service_at,
)
from otel_agent_eval.cli.printing import note
from otel_agent_eval.model import InputError


class FileFormat(StrEnum):
    OTLP = "otlp"
    OTLP_JSON = "otlp-json"
    PARQUET = "parquet"
    DUCKDB = "duckdb"


_SUFFIXES = {
    ".pb": FileFormat.OTLP,
    ".json": FileFormat.OTLP_JSON,
    ".jsonl": FileFormat.OTLP_JSON,
    ".parquet": FileFormat.PARQUET,
    ".duckdb": FileFormat.DUCKDB,
}


def command(
    file: Annotated[
        Path,
        typer.Argument(help="NAME.pb, .json or .jsonl (each may add .gz), .parquet or .duckdb."),
    ],
    format: Annotated[
        FileFormat | None, typer.Option(help="What to write.", show_default="by the file's name")
    ] = None,
    view: Annotated[
        str | None, typer.Option(help="The view that a Parquet file holds.", show_default="spans")
    ] = None,
    app: AppOption = None,
    session_id: SessionOption = None,
    user_id: UserOption = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the file.")] = False,
    database: DatabaseOption = DEFAULT_DATABASE,
    server: ServerOption = None,
) -> None:
    """Write the store as OTLP, a view as Parquet, or every view as one DuckDB file."""
    from otel_agent_eval.service import exports

    name = file.name.lower()
    suffix, is_gzip = Path(name.removesuffix(".gz")).suffix, name.endswith(".gz")
    if not (format := format or _SUFFIXES.get(suffix)):
        raise InputError(f"{file}: end the name with {', '.join(_SUFFIXES)}, or pass --format")
    is_filtered = (app, session_id, user_id) != (None, None, None)
    _check_options(format, view=view, is_filtered=is_filtered, is_gzip=is_gzip)
    export = exports.Export(
        format=format.value,
        is_one_document=name.endswith((".json", ".json.gz")),
        is_gzip=is_gzip,
        view=view,
        app=app,
        session_id=session_id,
        user_id=user_id,
    )
    written = exports.save(service_at(database, server), file, export, overwrite=overwrite)
    note(f"Wrote {written} to {file}.")


def _check_options(
    format: FileFormat, *, view: str | None, is_filtered: bool, is_gzip: bool
) -> None:
    if view and format is not FileFormat.PARQUET:
        raise InputError("--view is for a Parquet file")
    if format in (FileFormat.PARQUET, FileFormat.DUCKDB):
        if is_gzip:
            raise InputError(f"a {format} file is compressed already: leave out .gz")
        if is_filtered:
            raise InputError(
                "--user-id, --app and --session-id are for OTLP. For some rows of a view, run "
                "`sql \"COPY (SELECT ...) TO 'rows.parquet'\"`"
            )
