"""`compare`: two experiments or sets of live records, with exit code 1 if the second is worse."""

from pathlib import Path
from typing import Annotated

import typer

from otel_agent_eval.cli.gating import (
    MarginOption,
    ReportOption,
    end_comparison,
    margins_of,
    suffixes_of,
)
from otel_agent_eval.cli.options import (
    DEFAULT_DATABASE,
    AppOption,
    DatabaseOption,
    Format,
    FormatOption,
    ServerOption,
    service_at,
)
from otel_agent_eval.cli.printing import note, print_rows
from otel_agent_eval.model import InputError
from otel_agent_eval.tabular.terminal import console


def command(
    baseline: Annotated[
        str, typer.Argument(help="A version, an experiment's id, or a period such as 14d..7d.")
    ],
    candidate: Annotated[str, typer.Argument(help="The side that must not be worse.")],
    no_worse_than: MarginOption = None,
    app: AppOption = None,
    by: Annotated[
        str | None,
        typer.Option(
            metavar="FIELD",
            help="Compare live records by version, prompt_version, model or period.",
        ),
    ] = None,
    environment: Annotated[
        str | None, typer.Option(help="Compare the live records of this environment.")
    ] = None,
    baseline_database: Annotated[
        Path | None, typer.Option(help="The baseline's store, if it is a different one.")
    ] = None,
    report: ReportOption = None,
    database: DatabaseOption = DEFAULT_DATABASE,
    server: ServerOption = None,
    format: FormatOption = Format.TABLE,
) -> None:
    """Compare two experiments by case, or two sets of live records. Exits with 1 if it is worse."""
    from otel_agent_eval.service import experiments

    if server is not None and baseline_database:
        raise InputError("a server compares only within its own store: drop --baseline-database")
    outcome = experiments.outcome(
        service_at(database, server),
        baseline,
        candidate,
        margins_of(no_worse_than),
        suffixes_of(report),
        app,
        by,
        environment,
        baseline_database,
    )
    if format is Format.TABLE:
        console().print(outcome.document)
    else:
        print_rows(outcome.differences, format, columns=outcome.columns)
        for warning in outcome.warnings:
            note(f"Warning: {warning}.")
    end_comparison(outcome, report or [])
