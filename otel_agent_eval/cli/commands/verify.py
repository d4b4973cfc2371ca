"""`verify`: checks every byte of the store."""

import typer

from otel_agent_eval.cli.options import (
    DEFAULT_DATABASE,
    DatabaseOption,
    Format,
    FormatOption,
    ServerOption,
    service_at,
)
from otel_agent_eval.cli.printing import note, print_rows


def command(
    database: DatabaseOption = DEFAULT_DATABASE,
    server: ServerOption = None,
    format: FormatOption = Format.TABLE,
) -> None:
    """Check each of the store's files. Exits with 1 if any is damaged or missing."""
    from otel_agent_eval.service import upkeep

    n_sound, damaged = upkeep.verify(service_at(database, server))
    print_rows([{"sound": n_sound, "damaged": len(damaged)}], format)
    if damaged:
        note("\n".join(damaged))
        raise typer.Exit(1)
