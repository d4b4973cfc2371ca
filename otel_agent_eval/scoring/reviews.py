"""Stores an answer given in the review queue."""

from datetime import datetime

from otel_agent_eval.scoring.annotations import annotate
from otel_agent_eval.store import Store, storage_of

_OWN = """
    WHERE trace_id = $trace_id
        AND feedback IS NOT DISTINCT FROM $feedback AND author IS NOT DISTINCT FROM $author
"""


def add_review(
    store: Store,
    *,
    trace_id: str,
    sampled_until: datetime,
    rating: float | None,
    note: str | None = None,
    feedback: str | None = None,
    author: str | None = None,
) -> None:
    """Replaces this author's earlier answer, and annotates the record. No `rating` is a skip.

    The author's note stays unless a new one is given. A skip leaves a rating that was made outside
    the queue as it is.
    """
    key = {"trace_id": trace_id, "feedback": feedback, "author": author}
    annotated = store.query(
        f"SELECT rating, note FROM annotations {_OWN} AND source = 'reviewer'", key
    ).rows
    old_rating, old_note = annotated[0] if annotated else (None, None)
    stays = rating is None and not store.sql(f"FROM reviews {_OWN} AND rating IS NOT NULL", key)
    # The annotation goes first: after a crash between the two, the queue only asks again.
    annotate(
        store,
        trace_id=trace_id,
        feedback=feedback,
        author=author,
        rating=old_rating if stays else rating,
        note=(note or "").strip() or old_note,
    )
    storage_of(store).append("reviews", [{**key, "rating": rating, "sampled_until": sampled_until}])
