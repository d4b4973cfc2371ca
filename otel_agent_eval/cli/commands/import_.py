"""`import`: reads files of traces into the store."""

from pathlib import Path
from typing import Annotated

import typer

from otel_agent_eval.cli.options import (
    DEFAULT_DATABASE,
    DatabaseOption,
    DetectorOption,
    Format,
    FormatOption,
)
from otel_agent_eval.cli.printing import note, print_rows


def command(
    files: Annotated[
        list[Path],
        typer.Argument(help="OTLP, or an export of Phoenix, MLflow, Tempo or Jaeger."),
    ],
    detector: DetectorOption = None,
    database: DatabaseOption = DEFAULT_DATABASE,
    format: FormatOption = Format.TABLE,
) -> None:
    """Store the spans and evaluations in files of traces. Importing twice changes nothing."""
    from otel_agent_eval.scoring.loader import detectors_named
    from otel_agent_eval.service import imports, local

    imported = imports.store_files(local(database), files, detectors_named(detector))
    for text in imported.notes:
        note(text)
    if imported.rows:
        print_rows(imported.rows, format)
    for fault in imported.faults:
        note(f"error: {fault}")
    if imported.faults:
        raise typer.Exit(2)
