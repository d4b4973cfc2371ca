"""`keys`: makes, lists and revokes the keys to a store's server."""

from enum import StrEnum
from typing import Annotated

import typer

from otel_agent_eval.cli.options import DEFAULT_DATABASE, DatabaseOption, Format, FormatOption
from otel_agent_eval.cli.printing import note, print_rows

command = typer.Typer(help="Make, list and revoke the keys to `serve`.", no_args_is_help=True)

NameArgument = Annotated[str, typer.Argument(help="Of the agent or the person who holds the key.")]


class Role(StrEnum):
    INGEST = "ingest"
    CI = "ci"
    READ = "read"
    REVIEW = "review"
    ADMIN = "admin"


@command.command()
def create(
    name: NameArgument,
    role: Annotated[Role, typer.Option(help="What its holder may do.")],
    app: Annotated[
        list[str] | None,
        typer.Option(help="Limit an ingest or ci key to this app. May be repeated."),
    ] = None,
    database: DatabaseOption = DEFAULT_DATABASE,
) -> None:
    """Print a new key. Once a store has one, every request to its server needs one."""
    from otel_agent_eval.service import keys, local

    service = local(database)
    print(keys.create(service, name, role.value, tuple(app or ())))
    note(f"This is the key {name!r} to {service.store.path}. It cannot be shown again.")


@command.command("list")
def list_(database: DatabaseOption = DEFAULT_DATABASE, format: FormatOption = Format.TABLE) -> None:
    """List the keys' names and roles."""
    from otel_agent_eval.service import keys, local

    rows = list(map(vars, keys.listed(local(database))))
    print_rows(rows, format, columns=list(keys.Key.__annotations__))


@command.command()
def revoke(name: NameArgument, database: DatabaseOption = DEFAULT_DATABASE) -> None:
    """End a key at once, also on a server that is running."""
    from otel_agent_eval.service import keys, local

    keys.revoke(local(database), name)
    note(f"Revoked the key {name!r}.")
