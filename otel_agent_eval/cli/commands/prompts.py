"""`prompts`: lists the prompt versions, and shows what was edited."""

from dataclasses import asdict, fields
from typing import Annotated

import typer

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
from otel_agent_eval.tabular.terminal import printable

_COLUMNS = ("prompt_version", "app", "first_seen", "last_seen", "n_records", "previous")


def command(
    version: Annotated[
        str | None, typer.Argument(help="A prompt version, to print its text.")
    ] = None,
    later: Annotated[
        str | None, typer.Argument(help="A second one, to print what was edited between the two.")
    ] = None,
    app: AppOption = None,
    database: DatabaseOption = DEFAULT_DATABASE,
    server: ServerOption = None,
    format: FormatOption = Format.TABLE,
) -> None:
    """List the versions of the system prompts and tools. Or print one, or a diff of two."""
    from otel_agent_eval.prompts.diffs import Edit
    from otel_agent_eval.service import prompts

    service = service_at(database, server)
    if version is None:
        print_rows(rows := prompts.listed(service, app), format, columns=_COLUMNS)
        if not rows:
            note("No chosen record has a model call with a system prompt or tools.")
    elif later is None:
        found = prompts.get(service, version, app=app)
        if format is Format.TABLE:
            print(printable(found.text))
        else:
            print_rows([found.summary | {"text": found.text}], format)
    else:
        edits = prompts.get(service, later, baseline=version, app=app).edits
        if format is not Format.TABLE:
            print_rows([*map(asdict, edits)], format, columns=[each.name for each in fields(Edit)])
        elif edits:
            print(printable("\n".join(map(str, edits))))
        else:
            note("The steps that both versions ran have the same prompts.")
