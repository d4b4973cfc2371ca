"""`verify`: checks every byte of the store."""

import typer

from otel_agent_eval.cli.options import DEFAULT_DATABASE, DatabaseOption, Format, FormatOption
from otel_agent_eval.cli.printing import note, print_rows


def command(
    database: DatabaseOption = DEFAULT_DATABASE, format: FormatOption = Format.TABLE
) -> None:
    """Check each of the store's files. Exits with 1 if any is damaged or missing."""
    from otel_agent_eval.service import local, upkeep

    n_sound, damaged = upkeep.verify(local(database))
    print_rows([{"sound": n_sound, "damaged": len(damaged)}], format)
    if damaged:
        note("\n".join(damaged))
        raise typer.Exit(1)
