"""A person's rating and note, on a record or a session."""

from typing import Any
from urllib.parse import quote, unquote

from starlette.responses import RedirectResponse, Response

from otel_agent_eval.model import InputError
from otel_agent_eval.scoring.annotations import annotate
from otel_agent_eval.server.dashboard.rendering import url
from otel_agent_eval.server.dashboard.visit import Visit
from otel_agent_eval.store.queries import NO_APP

_AUTHOR_COOKIE = "otel_agent_eval_author"
_YEAR_SECONDS = 365 * 86_400
_LONGEST_NAME = 100


def panel(
    visit: Visit,
    *,
    trace_id: str | None = None,
    session_id: str | None = None,
    app: str | None = None,
) -> dict[str, Any]:
    """The form starts from this author's own annotation, so that a new rating keeps the note."""
    listed = visit.rows("annotations", trace_id=trace_id, session_id=session_id, app=app)
    author = known_author(visit)
    about = visit.text("about")
    own = (row for row in listed if (row["author"], row["feedback"]) == (author, about))
    return {
        "subject": {"trace_id": trace_id} if trace_id else {"session_id": session_id, "app": app},
        "listed": listed,
        "own": next(own, {"author": author, "feedback": about, "rating": None, "note": None}),
    }


def apps_of_session(visit: Visit, session_id: str) -> list[str]:
    """Several may use one id. An address that names none means the first: the last to use it."""
    return [row["app"] for row in visit.rows("apps_of_session", session_id=session_id)]


def save(visit: Visit) -> Response:
    form = visit.form
    author = typed_author(visit)
    try:
        rating = float(form["rating"]) if "rating" in form else None
    except ValueError:
        raise InputError(f"a rating is a number from 0 to 1, not {form['rating']!r:.40}") from None
    is_withdrawn = "withdraw" in form
    if not is_withdrawn and rating is None and not form.get("note", "").strip():
        raise InputError("choose a rating or write a note")
    app = form.get("app")
    if "session_id" in form and not app:
        app = next(iter(apps_of_session(visit, form["session_id"])), None)
    annotate(
        visit.store,
        trace_id=form.get("trace_id"),
        session_id=form.get("session_id"),
        app="" if app == NO_APP else app,
        rating=None if is_withdrawn else rating,
        note=None if is_withdrawn else form.get("note"),
        feedback=form.get("feedback"),
        author=author,
    )
    if "trace_id" in form:
        back = url(f"/records/{quote(form['trace_id'].strip())}", about=form.get("feedback"))
    else:
        back = url("/session", id=form["session_id"], app=app, about=form.get("feedback"))
    return redirect_as(author, f"{back}#rating")


def known_author(visit: Visit) -> str | None:
    """The name that this browser last saved under."""
    return unquote(visit.request.cookies.get(_AUTHOR_COOKIE, "")) or None


def typed_author(visit: Visit) -> str | None:
    author = visit.form.get("author", "").strip()
    if len(author) > _LONGEST_NAME:
        raise InputError(f"a name has at most {_LONGEST_NAME} characters")
    return author or None


def redirect_as(author: str | None, address: str) -> Response:
    """Also has the browser remember the author's name."""
    response = RedirectResponse(address, 303)
    response.set_cookie(_AUTHOR_COOKIE, quote(author or ""), _YEAR_SECONDS, httponly=True)
    return response
