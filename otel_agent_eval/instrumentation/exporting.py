"""Destinations that are OpenTelemetry exporters: the user's own, and OTLP."""

import os
import re
from collections.abc import Callable, Iterable
from functools import partial
from urllib.parse import urlsplit

from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.trace.export import SpanExporter, SpanExportResult

from otel_agent_eval.conventions import keys
from otel_agent_eval.conventions.evaluations import to_sdk
from otel_agent_eval.conventions.redaction import Redactor
from otel_agent_eval.conventions.sdk import from_sdk
from otel_agent_eval.instrumentation import otlp_exporters
from otel_agent_eval.instrumentation.destination import Destination
from otel_agent_eval.instrumentation.open_step_logs import OpenStepLogs
from otel_agent_eval.instrumentation.spool import Spool

_ENDPOINT_VARIABLES = ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "OTEL_EXPORTER_OTLP_ENDPOINT")
_HEADER_VARIABLES = ("OTEL_EXPORTER_OTLP_TRACES_HEADERS", "OTEL_EXPORTER_OTLP_HEADERS")
_PROTOCOL_VARIABLES = ("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "OTEL_EXPORTER_OTLP_PROTOCOL")
_OUR_KEY = re.compile(r"authorization *= *bearer(?:%20| )oae_\w+", re.IGNORECASE)
_GRPC_PORT = re.compile(r"(?:\w+://)?[^/]*:4317(?:/|$)")


def exporter_destination(exporter: SpanExporter, redactor: Redactor) -> Destination:
    """The exporter stays the user's: it is not shut down, and may be given again."""
    if isinstance(exporter, type) or not callable(getattr(exporter, "export", None)):
        raise TypeError(f"exporters= takes OpenTelemetry span exporters, not {exporter!r}")
    return Destination(
        name=type(exporter).__name__,
        send=lambda spans: _export(exporter, map(redactor.sdk_span, spans)),
    )


def endpoint_in_environment() -> str | None:
    """None too if OTEL_TRACES_EXPORTER asks for no OTLP, as "none" does."""
    wanted = (os.environ.get("OTEL_TRACES_EXPORTER", "").strip().lower() or "otlp").split(",")
    if not any(name.strip().startswith("otlp") for name in wanted):
        return None
    return _first_set(_ENDPOINT_VARIABLES)


def endpoint_destination(endpoint: str | None, redactor: Redactor) -> Destination:
    """With None, the exporter reads the standard variables. It always does for headers."""
    address = urlsplit(endpoint or "")
    if endpoint is not None and not (
        address.scheme in ("http", "https") and address.hostname and address.port != 0
    ):
        raise ValueError(f'endpoint= is a URL such as "http://localhost:4318", not {endpoint!r}')
    make, logs = _exporters_for(endpoint)
    exporters = {os.getpid(): make()}

    def export(spans: Iterable[ReadableSpan]) -> None:
        if os.getpid() not in exporters:  # a forked child cannot use its parent's connection
            exporters[os.getpid()] = make()
        ended, reports = [], []
        for span in spans:
            if keys.OPEN_STATE in (span.attributes or ()):
                reports.append(from_sdk(span))
            else:
                ended.append(span)
        if ended:
            _export(exporters[os.getpid()], ended)
        if reports:
            logs.send(reports)

    def close() -> None:
        if exporter := exporters.get(os.getpid()):
            exporter.shutdown()

    # The headers count too: at one address, another key may mean another's account. All of our
    # own server's keys lead to one store, so a new key sends what a missing or revoked one left.
    url = (endpoint or _first_set(_ENDPOINT_VARIABLES) or "").rstrip("/").removesuffix("/v1/traces")
    headers = _OUR_KEY.sub("", _first_set(_HEADER_VARIABLES) or "").strip(", ")
    account = f"{url} {headers or None}"
    return Destination(
        name=address.netloc.rpartition("@")[2] or "OTEL_EXPORTER_OTLP_ENDPOINT",
        send=lambda spans: export(map(redactor.sdk_span, spans)),
        close=close,
        takes_open_steps=True,
        spool=Spool(
            url.rpartition("@")[2].rpartition("//")[2],
            redactor,
            lambda masked: export(map(to_sdk, masked)),
            account=account,
        ),
    )


def _exporters_for(endpoint: str | None) -> tuple[Callable[[], SpanExporter], OpenStepLogs]:
    url = endpoint or endpoint_in_environment() or ""
    is_grpc_port = _GRPC_PORT.match(url)
    protocol = _first_set(_PROTOCOL_VARIABLES) or ("grpc" if is_grpc_port else "http/protobuf")
    if protocol.strip() == "grpc":
        return partial(otlp_exporters.over_grpc, endpoint), OpenStepLogs(url, is_grpc=True)
    if protocol.strip() in ("http/protobuf", "http/json"):  # a receiver of JSON takes protobuf too
        address = urlsplit(endpoint or "")
        if endpoint is not None and not address.path.rstrip("/").endswith("/traces"):
            endpoint = address._replace(path=f"{address.path.rstrip('/')}/v1/traces").geturl()
        url = endpoint or os.environ.get(_ENDPOINT_VARIABLES[0]) or f"{url.rstrip('/')}/v1/traces"
        return partial(otlp_exporters.over_http, endpoint), OpenStepLogs(url, is_grpc=False)
    raise ValueError(f"OTEL_EXPORTER_OTLP_PROTOCOL is grpc or http/protobuf, not {protocol!r}")


def _export(exporter: SpanExporter, spans: Iterable[ReadableSpan]) -> None:
    if exporter.export(list(spans)) is SpanExportResult.FAILURE:
        raise ConnectionError(getattr(exporter, "last_error", None) or "the export failed")


def _first_set(variables: Iterable[str]) -> str | None:
    return next(filter(None, map(os.environ.get, variables)), None)
