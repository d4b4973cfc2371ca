"""A person's rating and note, on a record or a session."""

import secrets
from typing import Any
from urllib.parse import quote, unquote

from starlette.responses import RedirectResponse, Response

from otel_agent_eval.model import InputError
from otel_agent_eval.server import parameters
from otel_agent_eval.server.dashboard.request_context import RequestContext
from otel_agent_eval.server.parameters import url
from otel_agent_eval.service import annotations
from otel_agent_eval.service.annotations import Note, Subject

_AUTHOR_COOKIE = "otel_agent_eval_author"
_YEAR_SECONDS = 365 * 86_400
_LONGEST_NAME = 100
_UNNAMED = "anonymous "


def panel(context: RequestContext, subject: Subject) -> dict[str, Any]:
    """The form starts from this author's own annotation, so that a new rating keeps the note."""
    found = annotations.listed(
        context.service, subject, known_author(context), context.text("about")
    )
    fields = {name: value for name, value in vars(subject).items() if value is not None}
    return {"subject": fields, "caller": context.service.caller, **vars(found)}


def save(context: RequestContext) -> Response:
    """Stores the rating and note of a page's form."""
    form, feedback = context.form, context.form.get("feedback")
    is_withdrawn = "withdraw" in form
    # What is withdrawn is what the form showed, whatever name has been typed since.
    author = form.get("shown_author") if is_withdrawn and "shown" in form else typed_author(context)
    try:
        rating = float(form["rating"]) if "rating" in form else None
    except ValueError:
        raise InputError(f"a rating is a number from 0 to 1, not {form['rating']!r:.40}") from None
    saved = annotations.save(
        context.service,
        parameters.read(Subject, form),
        parameters.read(Note, form),
        rating=rating,
        author=author,
        feedback=feedback,
        withdraw=is_withdrawn,
    )
    if saved.trace_id:
        back = url(f"/records/{saved.trace_id}", about=feedback)
    else:
        back = url("/session", id=saved.session_id, app=saved.app, about=feedback)
    return redirect_as(author, f"{back}#rating")


def known_author(context: RequestContext) -> str | None:
    """The caller's name, or else the one that this browser last saved under."""
    remembered = unquote(context.request.cookies.get(_AUTHOR_COOKIE, ""))
    return context.service.caller.name or remembered or None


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
