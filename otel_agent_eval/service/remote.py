"""Runs any operation on a server, and gives the result or the error that it would give here."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import chain
from typing import Any
from urllib.parse import urlsplit

import requests

from otel_agent_eval.conventions.environment import TOKEN_VARIABLE
from otel_agent_eval.model import InputError
from otel_agent_eval.service import wire
from otel_agent_eval.service.errors import Refusal
from otel_agent_eval.service.operations import Download, Operation

_SECONDS = (10, 3600)  # to connect, and for an answer, which for an export waits for the whole file
_CHUNK_BYTES = 2**20


@dataclass(frozen=True)
class Remote:
    url: str
    key: str | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if "@" in self.url:  # not repeated, since it may hold the key
            raise InputError(f"a server's URL holds no name or password: set {TOKEN_VARIABLE}")
        if not _is_url(self.url):
            raise InputError(
                f"a server's URL is like https://traces.example or http://localhost:4318, "
                f"not {self.url!r:.200}"
            )
        if self.key and not (self.key.isascii() and self.key.isprintable()):
            raise InputError(f"{TOKEN_VARIABLE} has a character that no key has")

    def run(self, operation: Operation[..., Any], arguments: dict[str, Any]) -> Any:
        if not operation.is_remote:
            raise InputError(f"{operation.name} runs only on the machine that has the store")
        with self._connected():
            answer = requests.post(
                f"{self.url.rstrip('/')}/api/call/{operation.name}",
                wire.dumps(arguments),
                headers={"Content-Type": "application/json", wire.VERSION_HEADER: wire.version()},
                auth=self._authorise,  # or .netrc would
                timeout=_SECONDS,
                allow_redirects=False,  # the key is for this host alone
                stream=True,
            )
            if answer.status_code != 200 or wire.VERSION_HEADER not in answer.headers:
                with answer:
                    raise self._refusal(answer)
            try:
                if operation.signature.return_annotation is Download:
                    return self._download(answer)
                return wire.read_result(operation, answer.content)
            except ValueError as error:
                if isinstance(error, InputError):
                    raise
                raise self._stranger(answer) from error

    def _authorise(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        if self.key:
            request.headers["Authorization"] = f"Bearer {self.key}"
        return request

    @contextmanager
    def _connected(self) -> Iterator[None]:
        try:
            yield
        except requests.RequestException as error:
            cause: BaseException = error
            while earlier := cause.__cause__ or cause.__context__:
                cause = earlier
            why = getattr(cause, "strerror", None) or cause
            raise Refusal(503, f"cannot reach {self.url}: {why}") from error

    def _download(self, answer: requests.Response) -> Download:
        def chunks() -> Iterator[bytes]:
            with answer, self._connected():
                yield from answer.iter_content(_CHUNK_BYTES)

        body, head = chunks(), b""
        while b"\n" not in head and (chunk := next(body, None)):
            head += chunk
        line, _, first = head.partition(b"\n")
        return Download(**json.loads(line), chunks=chain([first], body))

    def _refusal(self, answer: requests.Response) -> Refusal:
        status, message = answer.status_code, None
        with suppress(ValueError, LookupError, TypeError):
            message = str(answer.json()["error"])
        if message and wire.VERSION_HEADER in answer.headers:
            return Refusal(status, message)
        if answer.is_redirect:
            target = answer.headers["location"].partition("/api/call/")[0]
            return Refusal(
                status,
                f"{self.url} redirects to {target!r:.200}, and a key follows no redirect. If that "
                "is the server, give it as --server",
            )
        if status == 401 and not self.key:
            return Refusal(status, f"{self.url} needs a key: set {TOKEN_VARIABLE}")
        if status == 401:
            why = f": {message.partition(':')[0]}" if message else ""
            return Refusal(status, f"{self.url} refuses the key in {TOKEN_VARIABLE}{why}")
        if message and status in (403, 503):  # from before the call
            return Refusal(status, f"{self.url}: {message}")
        if status == 413:
            return Refusal(status, f"a proxy in front of {self.url} refuses a request this large")
        if status >= 500:
            return Refusal(503, f"{self.url} failed with status {status}: see its log")
        return self._stranger(answer)

    def _stranger(self, answer: requests.Response) -> Refusal:
        return Refusal(
            502,
            f"{self.url} does not answer as `serve` of otel-agent-eval {wire.version()} does "
            f"(status {answer.status_code}): check the URL, and the server's version",
        )


def _is_url(text: str) -> bool:
    try:
        url = urlsplit(text)
        has_host = url.hostname and url.port != 0
    except ValueError:
        return False
    return url.scheme in ("http", "https") and bool(has_host) and not (url.query or url.fragment)
