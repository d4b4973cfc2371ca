"""The client for an OpenAI-compatible server, and what its errors mean for a judge."""

import os
import re
from collections.abc import Iterator
from functools import lru_cache
from importlib import import_module
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from otel_agent_eval.conventions.secrets import MASK, without_secrets
from otel_agent_eval.judges.errors import Forbidden, JudgeUnavailable, NoVerdict, TooLong

if TYPE_CHECKING:
    import openai

KEY_VARIABLE = "OPENAI_API_KEY"
URL_VARIABLE = "OPENAI_BASE_URL"
_RETRIES = 5  # of 429, 5xx and lost connections; the client waits as Retry-After says
_TIMEOUT_SECONDS = 180
# Providers answer all of these with a 400, so only the words tell them from one bad record.
_BAD_KEY = re.compile(
    r"API[ _]key[ _](?:not valid|invalid|expired)|(?:incorrect|invalid|valid) API[ _]key", re.I
)
_NOT_SERVED = re.compile(
    r"credit balance|insufficient[ _](?:balance|credit|funds)|usage limits|billing"
    r"|FAILED_PRECONDITION|organization has been disabled|decommissioned"
    r"|(?:invalid|unknown|not a valid) model|model identifier is invalid|model[ _]not[ _]found",
    re.I,
)
_MODERATED = re.compile(r"(?:input|prompt|content) (?:was|has been|is) flagged", re.I)
_TOO_LONG = re.compile(
    r"context[ _](?:length|size|window)|(?:prompt|input) is too long|input token count", re.I
)


def server_url() -> str:
    return os.environ.get(URL_VARIABLE) or "https://api.openai.com/v1"


def client() -> "openai.OpenAI":
    key = os.environ.get(KEY_VARIABLE, "").strip()
    if not key and not os.environ.get(URL_VARIABLE):
        raise JudgeUnavailable(
            f"this judge needs {KEY_VARIABLE}, or {URL_VARIABLE} for a server of your own"
        )
    if not (key.isascii() and key.isprintable()):
        raise JudgeUnavailable(f"{KEY_VARIABLE} holds characters that no key has")
    if not server_url().startswith(("http://", "https://")):
        raise JudgeUnavailable(f"{URL_VARIABLE} must look like http://localhost:11434/v1")
    return _client(server_url(), key or "none", os.getpid())


@lru_cache(maxsize=8)
def _client(url: str, key: str, process: int) -> "openai.OpenAI":  # a fork must not share sockets
    import openai

    class NoSecondWait(openai.DefaultHttpxClient):
        """A model that wrote on until the timeout would do the same on every retry."""

        def send(self, request: Any, **options: Any) -> Any:
            try:
                return super().send(request, **options)
            except Exception as error:
                if type(error).__name__ != "ReadTimeout":
                    raise
                # An answer, since some versions of the client retry after any exception. Their
                # HTTP libraries differ too.
                http = import_module(type(error).__module__.partition(".")[0])
                body = {"error": {"message": f"no reply within {_TIMEOUT_SECONDS} s"}}
                no_retry = {"x-should-retry": "false"}
                return http.Response(408, headers=no_retry, json=body, request=request)

    return openai.OpenAI(
        base_url=url,
        api_key=key,
        max_retries=_RETRIES,
        timeout=_TIMEOUT_SECONDS,
        http_client=NoSecondWait(),
    )


def explained(error: BaseException, judge: str, *, key: str = KEY_VARIABLE) -> Exception:
    """Turns any provider's error into ours: one that stops all scoring, or fails one record."""
    causes = list(_causes(error))
    status = next(filter(None, map(_status, causes)), None)
    urls = (getattr(getattr(each, "request", None), "url", None) for each in causes)
    server = urlsplit(str(next(filter(None, urls), ""))).netloc.rpartition("@")[2] or "the server"
    # Gemini sends its error in a list, of which some versions of the client repeat nothing.
    body = getattr(error, "body", None)
    said = without_secrets(f"{error} {body}" if isinstance(body, list) else str(error))
    if len(secret := os.environ.get(key, "").strip()) > 8:
        said = said.replace(secret, MASK)
    if status == 401 or (status is None and "Authentication" in type(error).__name__):
        # Servers quote the key in their message, so it is left out.
        return JudgeUnavailable(f"{judge}: {server} refused the key (401); check {key}")
    if status == 400 and _BAD_KEY.search(said):
        return JudgeUnavailable(f"{judge}: {server} refused the key; check {key}. It said: {said}")
    is_broke = any(getattr(each, "code", None) == "insufficient_quota" for each in causes)
    if status == 403:
        if _MODERATED.search(said):
            return NoVerdict(f"{judge}: {server} refused this text: {said}")
        return Forbidden(f"{judge}: {server} refused the request (403): {said}")
    if status in (402, 404) or is_broke or (status == 400 and _NOT_SERVED.search(said)):
        return JudgeUnavailable(f"{judge}: {server} will not serve this model: {said}")
    if status in (400, 413, 422) and _TOO_LONG.search(said):
        return TooLong(judge, said)
    for cause in causes:
        if type(cause).__name__ in ("ConnectError", "ConnectTimeout"):
            return JudgeUnavailable(f"{judge}: cannot connect to {server} ({cause})")
    return NoVerdict(f"{judge} failed: {type(error).__name__}: {said}")


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    """LangChain wraps some SDKs' errors in its own."""
    while error is not None:
        yield error
        # Ollama's client hides the cause, with `from None`.
        error = error.__cause__ or (error.__context__ if error.__suppress_context__ else None)


def _status(error: BaseException) -> int | None:
    response = getattr(error, "response", None)
    found = (
        getattr(error, "status_code", None),
        getattr(error, "code", None),  # Google's
        getattr(response, "status_code", None),
        isinstance(response, dict) and response.get("ResponseMetadata", {}).get("HTTPStatusCode"),
    )
    return next((int(each) for each in found if isinstance(each, int) and each >= 400), None)
