"""Checks the store's files, and deletes from it."""

from datetime import datetime

from otel_agent_eval.service.operations import Context, operation
from otel_agent_eval.store import storage_of


@operation("admin")
def verify(context: Context) -> tuple[int, list[str]]:
    """Counts the sound files, and says what is wrong with each other one."""
    return storage_of(context.store).reader().verify()


@operation("admin", remote=False)
def prune(
    context: Context,
    *,
    before: datetime | None,
    app: str | None,
    session_id: str | None,
    user_id: str | None,
    dry_run: bool,
) -> int:
    """Deletes the records that meet every condition, and counts them."""
    labels = {"app": app, "session_id": session_id, "user_id": user_id}
    return context.store.prune(before=before, **labels, dry_run=dry_run)


@operation("admin", remote=False)
def prune_orphaned_ratings(context: Context, *, before: datetime | None, dry_run: bool) -> int:
    """Deletes the ratings whose trace never arrived, and counts them."""
    return context.store.prune_orphaned_ratings(before=before, dry_run=dry_run)
