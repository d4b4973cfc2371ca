"""The SDK's OTLP exporters, made to warn of spans that a receiver rejects.

A receiver says so in an answer of success, which the SDK's exporters do not read.
"""

import os
from contextlib import suppress
from types import SimpleNamespace
from typing import Any

from opentelemetry.sdk.trace.export import SpanExporter

from otel_agent_eval.conventions.problems import warn_once

_OWN_SESSION = (
    "OTEL_PYTHON_EXPORTER_OTLP_HTTP_CREDENTIAL_PROVIDER",
    "OTEL_PYTHON_EXPORTER_OTLP_HTTP_TRACES_CREDENTIAL_PROVIDER",
)


def over_http(endpoint: str | None) -> SpanExporter:
    import requests
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

    def read(response: requests.Response, **_: object) -> None:
        with suppress(Exception):  # some receivers answer with something else
            if response.ok:
                _warn_of_rejected(ExportTraceServiceResponse.FromString(response.content))

    if any(map(os.environ.get, _OWN_SESSION)):  # ours would replace the user's
        return OTLPSpanExporter(endpoint)
    session = requests.Session()
    session.hooks["response"].append(read)
    return OTLPSpanExporter(endpoint, session=session)


def over_grpc(endpoint: str | None) -> SpanExporter:
    from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter

    class Exporter(OTLPSpanExporter):
        def __setattr__(self, name: str, value: Any) -> None:
            """It has no hook, and makes a new client each time that it reconnects."""
            if name == "_client" and (export := getattr(value, "Export", None)):
                value = SimpleNamespace(Export=lambda *a, **k: _warn_of_rejected(export(*a, **k)))
            super().__setattr__(name, value)

    return Exporter(endpoint)


def _warn_of_rejected(response: Any) -> Any:
    """OTLP forbids sending them again."""
    if (partly := response.partial_success).rejected_spans > 0:
        warn_once(
            ("rejected", partly.error_message[:40]),  # the rest may differ for each span
            f"the endpoint rejected {partly.rejected_spans} of a batch's spans, and they are lost: "
            f"{partly.error_message!r:.1000}",
        )
    return response
