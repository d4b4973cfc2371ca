"""Destinations that are OpenTelemetry exporters: the user's own, and OTLP."""

import dataclasses
import os
import re
from collections.abc import Sequence
from urllib.parse import urlsplit

from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.trace.export import SpanExporter, SpanExportResult

from otel_agent_eval.conventions.redaction import Redactor
from otel_agent_eval.instrumentation.export_queue import Destination

_ENDPOINT_VARIABLES = ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "OTEL_EXPORTER_OTLP_ENDPOINT")
_GRPC_PORT = re.compile(r"(?:\w+://)?[^/]*:4317(?:/|$)")


def exporter_destination(exporter: SpanExporter, redactor: Redactor) -> Destination:
    """The exporter stays the user's: it is not shut down, and may be given again."""
    if isinstance(exporter, type) or not callable(getattr(exporter, "export", None)):
        raise TypeError(f"exporters= takes OpenTelemetry span exporters, not {exporter!r}")

    def send(spans: Sequence[ReadableSpan]) -> None:
        result = exporter.export([redactor.sdk_span(span) for span in spans])
        if result is SpanExportResult.FAILURE:
            raise ConnectionError(getattr(exporter, "last_error", None) or "the export failed")

    return Destination(name=type(exporter).__name__, send=send)


def endpoint_in_environment() -> str | None:
    """None too if OTEL_TRACES_EXPORTER asks for no OTLP, as "none" does."""
    wanted = (os.environ.get("OTEL_TRACES_EXPORTER", "").strip().lower() or "otlp").split(",")
    if not any(name.strip().startswith("otlp") for name in wanted):
        return None
    return next(filter(None, map(os.environ.get, _ENDPOINT_VARIABLES)), None)


def endpoint_destination(endpoint: str | None, redactor: Redactor) -> Destination:
    """With None, the exporter reads the standard variables. It always does for headers."""
    address = urlsplit(endpoint or "")
    if endpoint is not None and not (
        address.scheme in ("http", "https") and address.hostname and address.port != 0
    ):
        raise ValueError(f'endpoint= is a URL such as "http://localhost:4318", not {endpoint!r}')
    protocol = (
        os.environ.get("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL")
        or os.environ.get("OTEL_EXPORTER_OTLP_PROTOCOL")
        or (
            "grpc"
            if _GRPC_PORT.match(endpoint or endpoint_in_environment() or "")
            else "http/protobuf"
        )
    ).strip()
    exporter: SpanExporter
    if protocol == "grpc":
        from opentelemetry.exporter.otlp.proto.grpc import trace_exporter as over_grpc

        exporter = over_grpc.OTLPSpanExporter(endpoint)
    elif protocol in (
        "http/protobuf",
        "http/json",
    ):  # a receiver of OTLP/JSON also accepts protobuf
        from opentelemetry.exporter.otlp.proto.http import trace_exporter as over_http

        if endpoint is not None and not address.path.rstrip("/").endswith("/traces"):
            endpoint = address._replace(path=f"{address.path.rstrip('/')}/v1/traces").geturl()
        exporter = over_http.OTLPSpanExporter(endpoint)
    else:
        raise ValueError(f"OTEL_EXPORTER_OTLP_PROTOCOL is grpc or http/protobuf, not {protocol!r}")
    name = address.netloc.rpartition("@")[2] or "OTEL_EXPORTER_OTLP_ENDPOINT"
    destination = exporter_destination(exporter, redactor)
    return dataclasses.replace(destination, name=name, close=exporter.shutdown)
