"""Keeps secrets from span processors that the user has added to the provider.

Our own destinations mask in the background. Those processors get a span before we do, so for them
it is masked on the agent's thread.
"""

from collections.abc import Mapping
from typing import Any

from opentelemetry.trace import Span

from otel_agent_eval.conventions.redaction import Redactor

_secrets = Redactor()


def safe_attributes(span: Span, attributes: Mapping[str, Any]) -> Mapping[str, Any]:
    return _secrets.attributes(attributes) if _has_others(span) else attributes


def safe_text(span: Span, text: str) -> str:
    return _secrets.text(text) if _has_others(span) else text


def _has_others(span: Span) -> bool:
    """True too if the SDK no longer tells."""
    return len(getattr(getattr(span, "_span_processor", None), "_span_processors", ())) != 1
