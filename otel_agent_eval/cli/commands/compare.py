"""`compare`: two experiments or sets of live records, with exit code 1 if the second is worse."""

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
    baseline: Annotated[
        str, typer.Argument(help="A version, an experiment's id, or a period such as 14d..7d.")
    ],
    candidate: Annotated[str, typer.Argument(help="The side that must not be worse.")],
    no_worse_than: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[NAME=]MARGIN",
            help="How much worse a feedback may get: NUMBER or NAME=NUMBER. May be repeated.",
        ),
    ] = None,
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
    format: FormatOption = Format.TABLE,
) -> None:
    """Compare two experiments by case, or two sets of live records. Exits with 1 if it is worse."""
    from otel_agent_eval.experiments import live_comparison
    from otel_agent_eval.experiments.comparison import Comparison
    from otel_agent_eval.experiments.formatting import comparisons
    from otel_agent_eval.experiments.live_differences import GATED
    from otel_agent_eval.service import experiments, local

    margins = _margins(no_worse_than or [])
    comparison = experiments.compare(
        local(database), baseline, candidate, app, by, environment, baseline_database
    )
    columns: tuple[str, ...]
    if isinstance(comparison, Comparison):
        unit, columns = "cases", comparisons.DIFFERENCE_FIELDS
        names = comparison.candidate.summaries
        gated = [each for name, each in comparison.differences.items() if name in names]
    else:
        unit, columns = "records", live_comparison.FIELDS
        gated = [each for each in comparison.differences.values() if each.kind in GATED]
    if format is Format.TABLE:
        console().print(comparison)
    else:
        print_rows(
            comparisons.difference_rows(comparison.differences, columns), format, columns=columns
        )
        for warning in comparison.warnings:
            note(f"Warning: {warning}.")
    for file in report or ():
        comparison.save(file, gate=margins)
    exit_by(lambda: comparison.require(margins))
    if not margins and (losses := comparisons.losses_not_ruled_out(gated)):
        note(f"These {unit} do not rule out a loss of {losses}. See --no-worse-than.")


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
