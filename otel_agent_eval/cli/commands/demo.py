"""`demo`: traces and scores a real agent, with no key."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from otel_agent_eval.cli.options import (
    DEFAULT_DATABASE,
    DatabaseOption,
    Format,
    FormatOption,
    JudgeOption,
)
from otel_agent_eval.cli.printing import print_rows
from otel_agent_eval.model import InputError


class Demo(StrEnum):
    DATA = "data"
    SUPPORT = "support"
    HELPDESK = "helpdesk"


def command(
    name: Annotated[
        Demo,
        typer.Argument(
            help="data: tracing and scoring. support: experiments and gates. "
            "helpdesk: diagnosis of an agent behind a web app."
        ),
    ] = Demo.DATA,
    chinook: Annotated[
        Path | None, typer.Option(help="For support: Chinook's SQLite file. It is only read.")
    ] = None,
    model: Annotated[
        str | None, typer.Option(help="openai:MODEL, in place of the rule-based chat model.")
    ] = None,
    judge: JudgeOption = "local",
    database: DatabaseOption = DEFAULT_DATABASE,
    format: FormatOption = Format.TABLE,
) -> None:
    """Trace and score a real LangGraph agent. Needs no key."""
    import langsmith

    from otel_agent_eval.demo.narration import Narrator

    langsmith.configure(enabled=False)  # or the demo's runs would land in the user's own project
    narrator = Narrator(database, stderr=format is not Format.TABLE)
    if name is Demo.SUPPORT:
        from otel_agent_eval.demo.support_agent import tour as support_tour

        rows = support_tour.run(narrator, model=model, judge=judge, chinook=chinook)
    elif chinook:
        raise InputError("--chinook belongs to `demo support`")
    elif name is Demo.HELPDESK:
        from otel_agent_eval.demo.helpdesk_agent import tour as helpdesk_tour

        if model:
            raise InputError("`demo helpdesk` follows a script, so it takes no --model")
        rows = helpdesk_tour.run(narrator, judge=judge)
    else:
        from otel_agent_eval.demo.data_agent import tour

        rows = tour.run(narrator, model=model, judge=judge)
    if format is not Format.TABLE:
        print_rows(rows, format)
