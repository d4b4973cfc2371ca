"""A person's rating and note, on a record or a session."""

import secrets
import threading
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote, unquote

from starlette.responses import RedirectResponse, Response

from otel_agent_eval.experiments.cases import content_hash
from otel_agent_eval.model import InputError
from otel_agent_eval.scoring.annotations import annotate
from otel_agent_eval.server.dashboard.rendering import url
from otel_agent_eval.server.dashboard.request_context import RequestContext
from otel_agent_eval.store.queries import NO_APP, Queries, Row

_AUTHOR_COOKIE = "otel_agent_eval_author"
_YEAR_SECONDS = 365 * 86_400
_LONGEST_NAME = 100
_UNNAMED = "anonymous "
_saving = threading.Lock()


def panel(
    context: RequestContext,
    *,
    trace_id: str | None = None,
    session_id: str | None = None,
    app: str | None = None,
) -> dict[str, Any]:
    """The form starts from this author's own annotation, so that a new rating keeps the note."""
    listed = context.queries.annotations(trace_id, session_id, app)
    own = own_annotation(listed, known_author(context), context.text("about"))
    return {
        "subject": {"trace_id": trace_id} if trace_id else {"session_id": session_id, "app": app},
        "listed": listed,
        "own": own,
        "shown": fingerprint(own),
    }


def own_annotation(listed: list[Row], author: str | None, feedback: str | None) -> Row:
    """An empty one if there is none. An end user's, or one with no author, is nobody's own."""
    reviewed = (row for row in listed if row.get("source") != "user" and row["author"])
    own = (row for row in reviewed if (row["author"], row["feedback"]) == (author, feedback))
    return next(own, {"author": author, "feedback": feedback, "rating": None, "note": None})


def fingerprint(annotation: Row) -> str:
    """Sent with a form, to say which note it started from. A browser alters line breaks."""
    words = (annotation["note"] or "").split()
    return content_hash([annotation["author"], annotation["feedback"], words])


def note_to_save(form: Mapping[str, str], stored: Row) -> str | None:
    """Only a form that showed the stored note can change or clear it. Another adds to it."""
    typed: str | None = form.get("note", "").strip() or None
    old: str | None = stored["note"]
    if "shown" not in form:  # from a program
        return typed or old
    if form["shown"] == fingerprint(stored):
        return typed
    # Unedited, it is what the form showed, perhaps as the note of whoever was named before.
    as_shown = stored | {"note": typed, "author": form.get("shown_author") or None}
    if typed is None or form["shown"] == fingerprint(as_shown):
        return old
    return typed if old is None or old in typed else f"{old}\n\n{typed}"


def save(context: RequestContext) -> Response:
    """Stores the rating and note of a page's form."""
    form = context.form
    is_withdrawn = "withdraw" in form
    # What is withdrawn is what the form showed, whatever name has been typed since.
    author = form.get("shown_author") if is_withdrawn and "shown" in form else typed_author(context)
    try:
        rating = float(form["rating"]) if "rating" in form else None
    except ValueError:
        raise InputError(f"a rating is a number from 0 to 1, not {form['rating']!r:.40}") from None
    session_id, app, feedback = form.get("session_id"), form.get("app"), form.get("feedback")
    trace_id = context.store.trace(form["trace_id"]).trace_id if "trace_id" in form else None
    if session_id and not app:
        app = next(iter(context.queries.apps_of_session(session_id)), None)
    with _saving:
        latest = Queries(context.store)
        listed = latest.annotations(trace_id, session_id, app)
        stored = own_annotation(listed, author, feedback)
        if is_withdrawn:
            if stored["rating"] is None and stored["note"] is None:
                raise InputError(f"{author or 'anonymous'} has nothing here to withdraw")
            rating = note = None
        else:
            rating = stored["rating"] if rating is None else rating
            if (note := note_to_save(form, stored)) is None and rating is None:
                raise InputError("choose a rating or write a note")
        annotate(
            context.store,
            trace_id=trace_id,
            session_id=session_id,
            app="" if app == NO_APP else app,
            rating=rating,
            note=note,
            feedback=feedback,
            author=author,
        )
    if trace_id:
        back = url(f"/records/{trace_id}", about=feedback)
    else:
        back = url("/session", id=session_id, app=app, about=feedback)
    return redirect_as(author, f"{back}#rating")


def known_author(context: RequestContext) -> str | None:
    """The name that this browser last saved under."""
    return unquote(context.request.cookies.get(_AUTHOR_COOKIE, "")) or None


def typed_author(context: RequestContext) -> str:
    """A browser that gives no name gets one of its own, so that two never share a rating."""
    author = context.form.get("author", "").strip()
    if len(author) > _LONGEST_NAME:
        raise InputError(f"a name has at most {_LONGEST_NAME} characters")
    known = known_author(context) or ""
    return author or (known if known.startswith(_UNNAMED) else _UNNAMED + secrets.token_hex(3))


def redirect_as(author: str | None, address: str) -> Response:
    """Also has the browser remember the author's name."""
    response = RedirectResponse(address, 303)
    response.set_cookie(_AUTHOR_COOKIE, quote(author or ""), _YEAR_SECONDS, httponly=True)
    return response
