"""Starts a run's first span, and so decides whether the run is sent."""

import os
from functools import cached_property
from importlib.metadata import version

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.sdk.trace import SpanProcessor, TracerProvider
from opentelemetry.sdk.trace.sampling import ALWAYS_ON, DEFAULT_ON, Decision, Sampler, StaticSampler

from otel_agent_eval.conventions import keys
from otel_agent_eval.instrumentation.clock import now_ns


def default_sampler() -> Sampler | None:
    """None if the environment names one. The SDK's default obeys any caller's `traceparent`."""
    return None if os.environ.get("OTEL_TRACES_SAMPLER") else ALWAYS_ON


class Tracers:
    """`provider` is the global one, once `processor` has joined it."""

    def __init__(self, processor: SpanProcessor, provider: TracerProvider | None = None) -> None:
        self.provider = provider
        self._processor = processor
        self._keeps_all = bool(provider and provider.sampler is DEFAULT_ON and default_sampler())

    def start(
        self, name: str, within: Context, *, is_wanted: bool
    ) -> tuple[trace.Tracer, trace.Span]:
        """A run that the user's sampler drops is sent only if `is_wanted`.

        It is recorded all the same, since a guard may look at it.
        """

        def started(tracer: trace.Tracer, context: Context) -> tuple[trace.Tracer, trace.Span]:
            return tracer, tracer.start_span(name, context, start_time=now_ns())

        if self.provider is None:
            return started(self._sending, within)
        _, span = started(self._shared, _as_sampled(within) if self._keeps_all else within)
        if span.is_recording():
            return self._shared, span
        if is_wanted:
            return started(self._sending, within)
        if not trace.get_current_span(within).get_span_context().is_valid:
            # Keeps the trace id, by which the sampler also drops other libraries' spans.
            within = trace.set_span_in_context(span, within)
        return started(self._recording, within)

    @cached_property
    def _shared(self) -> trace.Tracer:
        return _tracer(self.provider)

    @cached_property
    def _sending(self) -> trace.Tracer:
        return self._private(ALWAYS_ON)

    @cached_property
    def _recording(self) -> trace.Tracer:
        return self._private(StaticSampler(Decision.RECORD_ONLY))

    def _private(self, sampler: Sampler) -> trace.Tracer:
        resource = self.provider.resource if self.provider else None
        provider = TracerProvider(sampler=sampler, resource=resource, shutdown_on_exit=False)
        provider.add_span_processor(self._processor)
        return _tracer(provider)


def _tracer(provider: TracerProvider | None) -> trace.Tracer:
    return trace.get_tracer(keys.SCOPE, version("otel-agent-eval"), provider)


def _as_sampled(within: Context) -> Context:
    parent = trace.get_current_span(within).get_span_context()
    if not parent.is_valid or parent.trace_flags.sampled:
        return within
    flags = trace.TraceFlags(parent.trace_flags | trace.TraceFlags.SAMPLED)
    sampled = trace.SpanContext(
        parent.trace_id, parent.span_id, parent.is_remote, flags, parent.trace_state
    )
    return trace.set_span_in_context(trace.NonRecordingSpan(sampled), within)
