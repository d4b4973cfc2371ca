"""Masks and reads what an OTLP request holds, and gathers it into writes of a good size."""

from typing import Any

from otel_agent_eval.conventions import evaluations
from otel_agent_eval.conventions.evaluations import Evaluation
from otel_agent_eval.conventions.logs import read_log
from otel_agent_eval.conventions.reading import external_id, read_batch
from otel_agent_eval.conventions.redaction import Redactor
from otel_agent_eval.model import RawSpan, Span
from otel_agent_eval.otlp import decoding
from otel_agent_eval.otlp.requests import LOGS, Rejections, Signal
from otel_agent_eval.store import Store, pruning, storage_of

_SPANS_PER_WRITE = 2048
_BYTES_PER_WRITE = 8 * 2**20


class IngestBuffer:
    """For one thread. What was added is on disk once `write` returns."""

    def __init__(self, store: Store, *, restores: bool = False) -> None:
        """With `restores`, traces that were pruned are stored again."""
        self._store = store
        self._restores = restores
        self._redactor = Redactor()
        self._spans: list[RawSpan] = []
        self._logs: list[Span] = []
        self._evaluations: list[Evaluation] = []
        self._bytes = 0
        self.spans_written = self.evaluations_written = self.traces_restored = 0
        self.logs_written = self.annotations_written = 0
        self.trace_ids: set[str] = set()  # of the spans and evaluations that were written

    def add(self, signal: Signal, request: Any, size: int, rejections: Rejections) -> None:
        """`size` is about how many bytes the request takes."""
        if signal is LOGS:
            self._add_logs(request, size, rejections)
            return
        count = sum(len(scope.spans) for r in request.resource_spans for scope in r.scope_spans)
        for span in decoding.spans(request, rejections):
            self._spans.append(self._redactor.span(span))
            self._grow(size // count)

    def write(self) -> None:
        spans, found, ratings = read_batch(self._spans)
        found += self._evaluations
        logs = self._logs
        self._spans, self._logs, self._evaluations, self._bytes = [], [], [], 0
        if self._restores:
            layout = storage_of(self._store).layout
            self.traces_restored += pruning.restore(layout, (s.trace_id for s in spans + logs))
            pruning.restore(layout, filter(None, map(external_id, spans)))
        self._store.add_spans(spans)
        self._store.add_spans(logs)  # apart, or one might be marked as its trace's first span
        storage_of(self._store).add_evaluations(found)
        storage_of(self._store).add_annotations(ratings)
        self.trace_ids.update(span.trace_id for span in spans + logs)
        self.trace_ids.update(each.score.trace_id for each in found)
        self.annotations_written += len(ratings)
        self.spans_written += len(spans)
        self.logs_written += len(logs)
        self.evaluations_written += len(found)

    def _add_logs(self, request: Any, size: int, rejections: Rejections) -> None:
        count = sum(len(s.log_records) for r in request.resource_logs for s in r.scope_logs)
        for record in map(self._redactor.span, decoding.log_records(request, rejections)):
            if record.span_id:  # the report of an open step
                self._spans.append(record)
                self._grow(size // count)
            elif record.name == evaluations.EVENT:
                self._add_evaluation(record, rejections)
            elif (log := read_log(record)) is None:
                rejections.passed_over += 1
            elif log.trace_id and log.parent_span_id:
                self._logs.append(log)
                self._grow(size // count)
            else:
                rejections.add(f"{record.name} needs the trace id and span id of its model call")

    def _add_evaluation(self, record: RawSpan, rejections: Rejections) -> None:
        (event,) = record.events
        if found := evaluations.from_event(event, record.trace_id or None, record.parent_span_id):
            self._evaluations.append(found)
        else:
            rejections.add(
                f"an evaluation needs {evaluations.NAME}, "
                f"and a trace id or {evaluations.RESPONSE_ID}"
            )

    def _grow(self, size: int) -> None:
        self._bytes += size
        if (
            len(self._spans) + len(self._logs) >= _SPANS_PER_WRITE
            or self._bytes >= _BYTES_PER_WRITE
        ):
            self.write()
