"""Keeps strangers' text from running in the browser, and other sites from writing to the store."""

import ipaddress
from urllib.parse import parse_qsl, urlsplit

from starlette.requests import Request

from otel_agent_eval.service import Refusal

_MAX_FORM_BYTES = 2**20

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",  # or Back shows a page as it was before a save
}


def is_cross_site(request: Request) -> bool:
    """Whether a browser sent this for another origin's page, even one on another port."""
    if site := request.headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    # Over plain HTTP off loopback, browsers send only these two.
    origin = request.headers.get("origin") or request.headers.get("referer")
    try:
        return origin is not None and urlsplit(origin).netloc != request.headers.get("host")
    except ValueError:
        return True


def refuse_cross_site(request: Request) -> None:
    if is_cross_site(request):
        raise Refusal(403, "another site may not write to this store")


async def read_body(request: Request, most: int = _MAX_FORM_BYTES) -> bytes:
    refuse_cross_site(request)
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > most:
            raise Refusal(413, f"the request is over {most // 2**20} MiB")
    return bytes(body)


async def read_form(request: Request) -> dict[str, str]:
    fields = parse_qsl((await read_body(request)).decode(errors="replace"))
    return {name: value.replace("\r\n", "\n") for name, value in fields}


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def names_loopback(host_header: str) -> bool:
    try:
        return is_loopback(urlsplit(f"//{host_header}").hostname or "")
    except ValueError:
        return False
