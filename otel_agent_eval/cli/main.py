"""Joins the commands, and turns bad input or a disk's fault into one line and exit code 2."""

import pkgutil
import sys
from importlib import import_module, metadata
from typing import Annotated

import typer

from otel_agent_eval.cli import commands
from otel_agent_eval.model import InputError

app = typer.Typer(
    name="otel-agent-eval",
    help="Trace LangGraph agents into DuckDB and score them.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for _module in pkgutil.iter_modules(commands.__path__):
    _command = import_module(f"{commands.__name__}.{_module.name}").command
    if isinstance(_command, typer.Typer):
        app.add_typer(_command, name=_module.name)
    else:
        app.command(_module.name.removesuffix("_"))(_command)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"otel-agent-eval {metadata.version('otel-agent-eval')}")
        raise typer.Exit


@app.callback()
def _group(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def main() -> None:
    try:
        app(prog_name="otel-agent-eval")
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
    except OSError as error:  # such as a full disk; exit code 1 would say that a gate failed
        where = f"{error.filename}: " if error.filename else ""
        print(f"error: {where}{error.strerror or error}", file=sys.stderr)
        sys.exit(2)
