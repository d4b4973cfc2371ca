"""Sends the reports of open steps to an OTLP endpoint, as log records.

A backend for traces takes no logs, and a Collector routes them apart, so neither shows a step
twice. The SDK's exporters for logs are not stable yet, and log an error at each refusal.
"""

import os
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from opentelemetry.util.re import parse_env_headers

from otel_agent_eval.model import RawSpan

_TIMEOUT_SECONDS = 2.0  # spans wait behind it
_REST_SECONDS = 600  # after an endpoint has said that it takes no logs
_NO_LOGS = (404, 405, 415, 501)
_METHOD = "/opentelemetry.proto.collector.logs.v1.LogsService/Export"


class OpenStepLogs:
    """`url` is that of the traces. Their headers and certificates serve here too."""

    def __init__(self, url: str, *, is_grpc: bool) -> None:
        self._url, self._post = url, self._over_grpc if is_grpc else self._over_http
        self._headers = dict(parse_env_headers(_setting("HEADERS") or "", liberal=True))
        self._files = [_setting(n) for n in ("CERTIFICATE", "CLIENT_KEY", "CLIENT_CERTIFICATE")]
        self._is_insecure = (_setting("INSECURE") or "").lower() == "true"
        self._resume_at = 0.0

    def send(self, reports: Sequence[RawSpan]) -> None:
        """Never raises: the next heartbeat makes up for a lost report, and no span waits for it."""
        from otel_agent_eval.otlp import encoding  # protobuf is slow to import

        if time.monotonic() >= self._resume_at:
            with suppress(Exception):
                if not self._post(encoding.open_steps_request(reports).SerializeToString()):
                    self._resume_at = time.monotonic() + _REST_SECONDS

    def _over_http(self, body: bytes) -> bool:
        import requests

        address, (authority, key, certificate) = urlsplit(self._url), self._files
        path = address.path.rstrip("/")
        if not path.endswith("/traces"):  # nothing says where its logs would go
            return False
        response = requests.post(
            address._replace(path=f"{path.removesuffix('traces')}logs").geturl(),
            body,
            headers=self._headers | {"Content-Type": "application/x-protobuf"},
            verify=authority or True,
            cert=(certificate, key) if certificate and key else certificate,
            timeout=_TIMEOUT_SECONDS,
            allow_redirects=False,
        )
        return response.status_code not in _NO_LOGS

    def _over_grpc(self, body: bytes) -> bool:
        import grpc

        scheme, _, rest = self._url.rpartition("://")
        target = rest.partition("/")[0]
        if scheme == "http" or (self._is_insecure and scheme != "https"):
            channel = grpc.insecure_channel(target)
        else:
            files = (Path(name).read_bytes() if name else None for name in self._files)
            channel = grpc.secure_channel(target, grpc.ssl_channel_credentials(*files))
        try:
            with channel:
                metadata = tuple(self._headers.items())
                channel.unary_unary(_METHOD)(body, timeout=_TIMEOUT_SECONDS, metadata=metadata)
        except grpc.RpcError as error:
            return error.code() is not grpc.StatusCode.UNIMPLEMENTED
        return True


def _setting(name: str) -> str | None:
    prefix = "OTEL_EXPORTER_OTLP"
    return os.environ.get(f"{prefix}_TRACES_{name}") or os.environ.get(f"{prefix}_{name}")
