"""What users ask about."""

from collections.abc import Callable
from datetime import datetime

from otel_agent_eval.conventions.environment import cpu_count
from otel_agent_eval.model import InputError
from otel_agent_eval.service.operations import Context, Row, operation
from otel_agent_eval.store import Store, examining, storage_of
from otel_agent_eval.store.queries import Queries


@operation("read")
def ranked(
    context: Context,
    size: int,
    skip: int = 0,
    app: str | None = None,
    version: str | None = None,
    since: datetime | None = None,
) -> list[Row]:
    """Lists the topics, the one with most failures first."""
    chosen = {"app": app, "version": version, "since": since}
    return context.queries.rows("ranked_topics", **chosen, size=size, skip=skip)


@operation("read")
def names(context: Context) -> dict[str, str]:
    """Gives each topic's name, by its id."""
    return context.queries.topic_names()


@operation("read")
def backlog(context: Context) -> int:
    """Counts the records that have not been given a topic."""
    rows = context.queries.rows("topic_backlog", everything=False, listed=False)
    return sum(row["n"] for row in rows)


@operation("admin", remote=False)
def update(
    context: Context,
    *,
    app: str | None,
    version: str | None,
    rebuild: bool,
    progress: Callable[[int, int], None],
) -> int:
    """Gives new records their topics, and counts them. It examines those of `app` and `version`."""
    return _update(context.store, app, version, rebuild, cpu_count(), progress)


@operation("read")
def catch_up(context: Context, app: str | None, version: str | None, rebuild: bool) -> int:
    """`update` for a server, on one core. Like a query, it only stores what it works out."""
    if rebuild:  # which renames everyone's topics
        context.caller.require("admin")
    return _update(context.store, app, version, rebuild, 1, lambda done, total: None)


def _update(
    store: Store,
    app: str | None,
    version: str | None,
    rebuild: bool,
    threads: int,
    progress: Callable[[int, int], None],
) -> int:
    from otel_agent_eval.monitoring.topics import updating

    if app is not None and app not in (apps := Queries(store).apps()):
        raise InputError(f"no records of the app {app!r}; there are {', '.join(apps) or 'none'}")
    n_new = updating.update(store, rebuild=rebuild, threads=threads, progress=progress)
    examining.examine(storage_of(store), examining.Scope(app=app, version=version))
    return n_new
