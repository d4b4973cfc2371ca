"""Masks and reads what an OTLP request holds, and gathers it into writes of a good size."""

from dataclasses import replace
from typing import Any

from otel_agent_eval.conventions import evaluations
from otel_agent_eval.conventions.evaluations import Evaluation
from otel_agent_eval.conventions.reading import external_id, read_batch
from otel_agent_eval.conventions.redaction import Redactor
from otel_agent_eval.model import RawSpan
from otel_agent_eval.otlp import decoding
from otel_agent_eval.otlp.requests import LOGS, Rejections, Signal
from otel_agent_eval.store import Store, pruning, storage_of

_SPANS_PER_WRITE = 2048
_BYTES_PER_WRITE = 8 * 2**20


class Intake:
    """For one thread. What was added is on disk once `write` returns."""

    def __init__(self, store: Store, *, restores: bool = False) -> None:
        """With `restores`, traces that were pruned are stored again."""
        self._store = store
        self._restores = restores
        self._redactor = Redactor()
        self._spans: list[RawSpan] = []
        self._evaluations: list[Evaluation] = []
        self._bytes = 0
        self.spans_written = self.evaluations_written = self.traces_restored = 0

    def add(self, signal: Signal, request: Any, size: int, rejections: Rejections) -> None:
        """`size` is about how many bytes the request takes."""
        if signal is LOGS:
            self._add_logs(request, rejections)
            return
        count = sum(len(scope.spans) for r in request.resource_spans for scope in r.scope_spans)
        for span in decoding.spans(request, rejections):
            self._spans.append(self._redactor.span(span))
            self._bytes += size // count
            if len(self._spans) >= _SPANS_PER_WRITE or self._bytes >= _BYTES_PER_WRITE:
                self.write()

    def write(self) -> None:
        spans, found = read_batch(self._spans)
        found += self._evaluations
        self._spans, self._evaluations, self._bytes = [], [], 0
        if self._restores:
            layout = storage_of(self._store).layout
            self.traces_restored += pruning.restore(layout, (span.trace_id for span in spans))
            pruning.restore(layout, filter(None, map(external_id, spans)))
        self._store.add_spans(spans)
        storage_of(self._store).add_evaluations(found)
        self.spans_written += len(spans)
        self.evaluations_written += len(found)

    def _add_logs(self, request: Any, rejections: Rejections) -> None:
        for event, trace_id, span_id in decoding.evaluation_events(request, rejections):
            masked = replace(event, attributes=self._redactor.attributes(event.attributes))
            if evaluation := evaluations.from_event(masked, trace_id, span_id):
                self._evaluations.append(evaluation)
            else:
                rejections.add(
                    f"an evaluation needs {evaluations.NAME}, "
                    f"and a trace id or {evaluations.RESPONSE_ID}"
                )
