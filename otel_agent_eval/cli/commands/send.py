"""`send`: copies a stored experiment to a server."""

from typing import Annotated

import typer

from otel_agent_eval.cli.gating import SERVER_HELP, send_experiment
from otel_agent_eval.cli.options import DEFAULT_DATABASE, DatabaseOption, server_at


def command(
    experiment: Annotated[str, typer.Argument(help="Its id, or a version for its newest one.")],
    server: Annotated[str, typer.Option(metavar="URL", help=SERVER_HELP)],
    app: Annotated[str | None, typer.Option(help="The app, if several have this version.")] = None,
    database: DatabaseOption = DEFAULT_DATABASE,
) -> None:
    """Send a stored experiment to a server, with its runs, records and scores."""
    from otel_agent_eval.service import experiments, local

    found = experiments.named(local(database), experiment, app)
    send_experiment(database, server_at(server), found)
