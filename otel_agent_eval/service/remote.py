"""Runs any operation on a server, and gives the result or the error that it would give here."""

from dataclasses import dataclass, field
from typing import Any

import requests

from otel_agent_eval.model import InputError
from otel_agent_eval.service import wire
from otel_agent_eval.service.errors import Refusal
from otel_agent_eval.service.operations import Operation

_SECONDS = (10, 600)  # to connect, and for an answer


@dataclass(frozen=True)
class Remote:
    url: str
    key: str | None = field(default=None, repr=False)

    def run(self, operation: Operation[..., Any], arguments: dict[str, Any]) -> Any:
        if not operation.is_remote:
            raise InputError(f"{operation.name} runs only on the machine that has the store")
        try:
            answer = requests.post(
                f"{self.url.rstrip('/')}/api/call/{operation.name}",
                wire.dumps(arguments),
                headers={"Content-Type": "application/json"},
                auth=self._authorise if self.key else None,  # .netrc would replace a plain header
                timeout=_SECONDS,
                allow_redirects=False,
            )
        except requests.RequestException as error:
            raise Refusal(503, f"cannot reach {self.url}: {error}") from error
        try:
            if answer.status_code == 200:
                return wire.read_result(operation, answer.content)
            message = str(answer.json()["error"])
        except (ValueError, LookupError, TypeError):
            raise Refusal(
                502,
                f"{self.url} answered with status {answer.status_code}, and not as this version "
                "of otel-agent-eval does",
            ) from None
        raise Refusal(answer.status_code, message)

    def _authorise(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers["Authorization"] = f"Bearer {self.key}"
        return request
