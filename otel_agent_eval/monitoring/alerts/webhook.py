"""Posts messages to a webhook, and waits longer after each failure."""

import math
import time
from urllib.parse import urlsplit

import requests

from otel_agent_eval.model import InputError
from otel_agent_eval.monitoring.alerts.messages import Message, form_for

_TIMEOUT_SECONDS = 10
_LONGEST_WAIT_SECONDS = 300


class Webhook:
    """Its URL is a secret, so no message repeats it."""

    def __init__(self, url: str, *, with_text: bool = False) -> None:
        self._url = checked_url(url, "--alert-webhook")
        self.with_text = with_text
        self.problem: str | None = None  # why the last post failed
        self._failures = 0
        self._next_try = 0.0

    @property
    def is_ready(self) -> bool:
        """False for a while after a failure: twice as long each time, or as long as it asked."""
        return time.monotonic() >= self._next_try

    def post(self, message: Message) -> bool:
        """Whether it was accepted."""
        asked = ""
        try:
            # A redirect would turn the post into a GET, which may well succeed.
            with requests.post(
                self._url,
                json=form_for(self._url)(message),
                timeout=_TIMEOUT_SECONDS,
                allow_redirects=False,
                stream=True,
            ) as answer:
                status, asked = answer.status_code, answer.headers.get("Retry-After", "")
            self.problem = None if 200 <= status < 300 else f"the webhook answered {status}"
        except requests.RequestException as error:
            self.problem = f"the webhook could not be reached ({type(error).__name__})"
        self._failures = self._failures + 1 if self.problem else 0
        if self.problem:
            wait = max(math.exp2(min(self._failures - 1, 10)), float(asked.isdecimal() and asked))
            self._next_try = time.monotonic() + min(wait, _LONGEST_WAIT_SECONDS)
        return self.problem is None


def checked_url(url: str, option: str) -> str:
    try:
        parts = urlsplit(url.strip())
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return url.strip()
    except ValueError:
        pass
    raise InputError(f"{option} takes a URL that starts with https:// or http://")
