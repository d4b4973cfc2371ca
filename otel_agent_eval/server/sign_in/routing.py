"""The addresses of signing in and out, and the page for someone who is not signed in."""

from functools import cache
from importlib.resources import files

from jinja2 import Template
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import BaseRoute, Route

from otel_agent_eval.server import parameters, security
from otel_agent_eval.server.sign_in import CALLBACK, SIGN_OUT, START
from otel_agent_eval.server.sign_in.sessions import SignIn, on_this_site
from otel_agent_eval.service import Refusal

# The style sheets are behind sign-in too, so the page brings its own.
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; frame-ancestors 'none'"


def routes() -> list[BaseRoute]:
    return [Route(START, _begin), Route(CALLBACK, _finish), Route(SIGN_OUT, _end, methods=["POST"])]


def problem(request: Request, refusal: Refusal) -> Response:
    """A page with a link. After a form, browsers would block a redirect to the provider."""
    here = f"{request.url.path}?{request.url.query}".removesuffix("?")
    then = on_this_site(here) if request.method == "GET" else "/"
    link = parameters.url((_sign_in(request).public_url or "") + START, next=then)
    page = _page().render(link=link, message=None if refusal.status == 401 else str(refusal))
    headers = security.HEADERS | {"Content-Security-Policy": _POLICY}
    return HTMLResponse(page, refusal.status, headers)


async def _begin(request: Request) -> Response:
    """Sends a person to the provider to sign in, and afterwards to the page `next`."""
    return await _sign_in(request).begin(request)


async def _finish(request: Request) -> Response:
    """Takes a person back from the provider. Register it there as the redirect URI."""
    return await _sign_in(request).finish(request)


async def _end(request: Request) -> Response:
    """Signs a person out."""
    return _sign_in(request).end(request)


def _sign_in(request: Request) -> SignIn:
    sign_in: SignIn | None = request.app.state.sign_in
    if sign_in is None:
        raise Refusal(404, "this server has no sign-in: see `serve --oidc-issuer`")
    return sign_in


@cache
def _page() -> Template:
    source = (files(__package__) / "page.html").read_text(encoding="utf-8")
    page: Template = Template(source, autoescape=True)
    return page
