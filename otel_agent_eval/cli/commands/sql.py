"""`sql`: runs a query on the store."""

import sys
from typing import Annotated

import typer

from otel_agent_eval.cli.options import (
    DEFAULT_DATABASE,
    DatabaseOption,
    Format,
    FormatOption,
    ServerOption,
    service_at,
)
from otel_agent_eval.cli.printing import print_rows


def command(
    query: Annotated[str, typer.Argument(help="DuckDB SQL, or - to read it from standard input.")],
    database: DatabaseOption = DEFAULT_DATABASE,
    server: ServerOption = None,
    format: FormatOption = Format.TABLE,
) -> None:
    """Query the views: spans, records, scores, leaderboard, experiments and more."""
    from otel_agent_eval.service import sql

    text = sys.stdin.buffer.read().decode("utf-8-sig", "replace") if query == "-" else query
    result = sql.run(service_at(database, server), text)
    print_rows(result.dicts(), format, columns=result.columns)
