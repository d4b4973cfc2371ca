"""A place that spans go to: a store, an OTLP endpoint or an exporter of the user's."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from opentelemetry.sdk.trace import ReadableSpan

from otel_agent_eval.instrumentation.spool import Spool


@dataclass(frozen=True, kw_only=True)
class Destination:
    name: str
    send: Callable[[Sequence[ReadableSpan]], None]  # masks them; OSError means "try again later"
    close: Callable[[], None] = lambda: None
    spool: Spool | None = None  # without one, what cannot be sent is dropped
    is_local: bool = False
    takes_open_steps: bool = False  # a user's exporter would show each of them twice
    batch_spans: int = 512
    batch_characters: int = 1_000_000  # as UTF-8, within gRPC's usual limit of 4 MB

    @property
    def patience_seconds(self) -> float:
        """How long the agent waits on a full queue, before spans are dropped instead."""
        return 60.0 if self.is_local else 2.0
