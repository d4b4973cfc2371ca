"""`changes`: when a figure of live traffic shifted, and what explains it."""

from collections.abc import Iterator
from dataclasses import asdict, fields
from typing import TYPE_CHECKING, Annotated

import typer
from rich.text import Text

from otel_agent_eval.cli.options import (
    DEFAULT_DATABASE,
    AppOption,
    DatabaseOption,
    EnvironmentOption,
    Format,
    FormatOption,
    ServerOption,
    service_at,
)
from otel_agent_eval.cli.printing import note, print_rows
from otel_agent_eval.tabular.terminal import console, one_line, printable
from otel_agent_eval.tabular.writing import counted

if TYPE_CHECKING:
    from otel_agent_eval.monitoring.changes.change import Change

_STYLES = {"-": "red", "+": "green"}


def command(
    app: AppOption = None,
    environment: EnvironmentOption = None,
    since: Annotated[
        str | None,
        typer.Option(
            metavar="TIME",
            help="ISO 8601, or an age such as 7d. By default, 30 days before the newest record.",
        ),
    ] = None,
    until: Annotated[str | None, typer.Option(metavar="TIME", help="Where to end.")] = None,
    database: DatabaseOption = DEFAULT_DATABASE,
    server: ServerOption = None,
    format: FormatOption = Format.TABLE,
) -> None:
    """Find when a score, a cause, errors, latency or cost shifted, and what explains it."""
    from otel_agent_eval.monitoring.changes.change import Change
    from otel_agent_eval.service import changes

    found = changes.find(service_at(database, server), app, environment, since, until)
    if format is Format.TABLE:
        shown: list[list[str]] = []
        for change in found.changes:
            console().print(Text("\n").join(_lines(change, shown)), end="\n\n", soft_wrap=True)
    else:
        print_rows([*map(asdict, found.changes)], format, columns=[f.name for f in fields(Change)])
    searched = counted(sum(each.n_records for each in found.searched), "live record")
    n_found = counted(len(found.changes), "change") if found.changes else "no change"
    note(f"Found {n_found} in {searched}.")
    if pending := sum(each.n_pending for each in found.searched):
        note(f"Not yet examined, and so in no cause's rate: {counted(pending, 'record')}.")


def _lines(change: "Change", shown: list[list[str]]) -> Iterator[Text]:
    """An edit that is among those `shown` is not repeated."""
    where = one_line(change.app, 80) + f" ({one_line(change.environment, 80)})" * bool(
        change.environment
    )
    verdict = change.verdict.title(), "bold red" if change.verdict == "worse" else "bold green"
    yield Text.assemble(verdict, f" in {where}: {change.headline}")
    yield from (Text(f"  {reason}") for reason in change.reasons)
    if change.diff and change.diff not in shown:
        shown.append(change.diff)
        for line in change.diff:
            yield Text(f"    {printable(line)}", _STYLES.get(line[:1], "dim"))
