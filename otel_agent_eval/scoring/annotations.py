"""Stores a person's rating and note."""

from otel_agent_eval.model import InputError
from otel_agent_eval.store import Store, storage_of
from otel_agent_eval.store.tables.annotations import by_field


def annotate(
    store: Store,
    *,
    trace_id: str | None = None,
    session_id: str | None = None,
    app: str | None = None,
    rating: float | None = None,
    note: str | None = None,
    feedback: str | None = None,
    author: str | None = None,
) -> None:
    """Replaces both this reviewer's rating and their note. With neither, it withdraws them.

    `rating` goes from 0, bad, to 1, good. `feedback` names what was rated, if not the whole.
    `app` says whose session is meant, if several use its id; "" is the records that have no app.
    """
    if (trace_id is None) == (session_id is None):
        raise InputError("an annotation is on a record or on a session: give one of their ids")
    if rating is not None and not (isinstance(rating, int | float) and 0 <= rating <= 1):
        raise InputError(f"a rating is a number from 0 to 1, not {rating!r}")
    traces = store.session(session_id or "") if trace_id is None else [store.trace(trace_id)]
    traces = [trace for trace in traces if trace_id or app in (None, trace.app or "")]
    if len(apps := {trace.app or "" for trace in traces}) > 1:
        raise InputError(f"the apps {sorted(apps)} each have a session {session_id!r}: name one")
    if not traces:
        raise InputError(f"no session {session_id!r} in {store.path}")
    row = {
        "trace_id": None if trace_id is None else traces[0].trace_id,
        "session_id": session_id,
        "app": traces[0].app,
        "feedback": feedback or None,
        "author": author or None,
        "rating": None if rating is None else float(rating),
        "note": (note or "").strip() or None,
    }
    storage_of(store).append("annotations", by_field(row))
