"""`compare`: two experiments case by case, with exit code 1 if the second is worse."""

from pathlib import Path
from typing import Annotated

import typer

from otel_agent_eval.cli.gating import ReportOption, exit_by, named_numbers
from otel_agent_eval.cli.options import (
    DEFAULT_DATABASE,
    AppOption,
    DatabaseOption,
    Format,
    FormatOption,
)
from otel_agent_eval.cli.printing import note, print_rows
from otel_agent_eval.model import InputError
from otel_agent_eval.tabular.terminal import console


def command(
    baseline: Annotated[str, typer.Argument(help="A version or an experiment's id.")],
    candidate: Annotated[
        str, typer.Argument(help="The version or experiment that must not be worse.")
    ],
    no_worse_than: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[NAME=]MARGIN",
            help="How much worse a feedback may get: NUMBER or NAME=NUMBER. May be repeated.",
        ),
    ] = None,
    app: AppOption = None,
    baseline_database: Annotated[
        Path | None, typer.Option(help="The baseline's store, if it is a different one.")
    ] = None,
    report: ReportOption = None,
    database: DatabaseOption = DEFAULT_DATABASE,
    format: FormatOption = Format.TABLE,
) -> None:
    """Compare two versions or experiments, paired by case. Exits with 1 if the gate fails."""
    from otel_agent_eval.experiments.comparison import Comparison, baseline_for
    from otel_agent_eval.experiments.formatting.comparisons import (
        DIFFERENCE_FIELDS,
        difference_rows,
        losses_not_ruled_out,
    )
    from otel_agent_eval.experiments.report import Report
    from otel_agent_eval.store import Store

    margins = _margins(no_worse_than or [])
    after = Report.load(candidate, app=app, database=database)
    store = Store(baseline_database) if baseline_database else after.store
    comparison = Comparison(baseline_for(after, store, baseline, app), after)
    if format is Format.TABLE:
        console().print(comparison)
    else:
        print_rows(difference_rows(comparison), format, columns=DIFFERENCE_FIELDS)
        for warning in comparison.warnings:
            note(f"Warning: {warning}.")
    for file in report or ():
        comparison.save(file, gate=margins)
    exit_by(lambda: comparison.require(margins))
    if not margins and (losses := losses_not_ruled_out(comparison)):
        note(f"These cases do not rule out a loss of {losses}. See --no-worse-than.")


def _margins(given: list[str]) -> float | dict[str, float]:
    if all("=" in each for each in given):
        return named_numbers("--no-worse-than", given) or 0
    try:
        (margin,) = map(float, given)
    except ValueError:
        raise InputError(
            "--no-worse-than takes one number, such as 0.05, or NAME=NUMBER for each name, "
            f"not {' and '.join(given)}"
        ) from None
    return margin
