"""Tells a webhook of an alert, in JSON that Slack accepts."""

import html
import math
import time
from collections.abc import Sequence
from typing import Any
from urllib.parse import urlsplit

import requests

from otel_agent_eval.model import InputError
from otel_agent_eval.monitoring.alerts.alert import Alert
from otel_agent_eval.store.queries import Row
from otel_agent_eval.tabular.terminal import one_line

_TIMEOUT_SECONDS = 10
_LONGEST_WAIT_SECONDS = 300
_HEADINGS = {"recovered": ":white_check_mark: Resolved", None: ":rotating_light: Alert"}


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

    def post(self, message: dict[str, Any]) -> bool:
        """Whether it was accepted."""
        asked = ""
        try:
            # A redirect would turn the post into a GET, which may well succeed.
            with requests.post(
                self._url,
                json=message,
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


def message(
    alert: Alert, status: str, dashboard: str, worst: Sequence[Row], *, with_text: bool
) -> dict[str, Any]:
    """`status` is "firing" or "resolved". Slack shows `text`, and `alert` is for programs."""
    resolution = alert.resolution if status == "resolved" else None
    summary = (resolution and alert.resolution_summary) or alert.summary
    url = f"{dashboard}{alert.path}"
    lines = [
        f"{_HEADINGS.get(resolution, ':grey_question: Closed')}: {_escaped(alert.title)}",
        _escaped(summary),
        f"<{html.escape(url, quote=False)}|The worst records>",
    ]
    records = []
    for row in worst:
        link = f"{dashboard}/records/{row['trace_id']}"
        texts = {name: row[name] for name in ("input", "output") if with_text}
        records.append({"trace_id": row["trace_id"], "url": link, **texts})
        said = " → ".join(_escaped(text, 150) for text in texts.values() if text)
        lines.append(f"• <{link}|{row['trace_id'][:8]}> {said}".rstrip())
    figures = ("rule", "app", "version", "feedback", "judged_by", "value", "ci_low", "ci_high", "n")
    return {
        "text": "\n".join(lines),
        "unfurl_links": False,
        "alert": {
            "id": alert.alert_id,
            "status": status,
            "resolution": resolution,
            **{name: getattr(alert, name) for name in figures},
            "fired_at": alert.fired_at.isoformat(),
            "resolved_at": resolution and alert.resolved_at and alert.resolved_at.isoformat(),
            "url": url,
            "worst": records,
        },
    }


def _escaped(text: str, width: int = 300) -> str:
    """Slack makes a link or a mention, such as <!channel>, only of these three characters."""
    return html.escape(one_line(text, width), quote=False)
