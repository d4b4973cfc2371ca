"""An OpenTelemetry span exporter that writes to a store."""

import logging
import os
from collections.abc import Sequence

from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.trace.export import SpanExporter, SpanExportResult

from otel_agent_eval.conventions.reading import read_batch
from otel_agent_eval.conventions.sdk import from_sdk
from otel_agent_eval.store.store import Store, storage_of

logger = logging.getLogger("otel_agent_eval.store")


class DuckDBSpanExporter(SpanExporter):
    """An OpenTelemetry span exporter that writes to a store.

    Args:
        database: The store's path. By default `OTEL_AGENT_EVAL_DATABASE`, or else `traces.duckdb`.

    Example:
        provider.add_span_processor(BatchSpanProcessor(DuckDBSpanExporter("traces.duckdb")))
    """

    def __init__(self, database: str | os.PathLike[str] | None = None) -> None:
        self._store = Store(database)
        self.last_error: Exception | None = None

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        """Writes a batch of spans as they are. It masks nothing itself.

        Args:
            spans: Spans that have ended.

        Returns:
            `SUCCESS` once they are on disk. After `FAILURE`, `last_error` says why.
        """
        try:
            of_runs, evaluations, ratings = read_batch(map(from_sdk, spans))
            self._store.add_spans(of_runs)
            storage_of(self._store).add_evaluations(evaluations)
            storage_of(self._store).add_annotations(ratings)
        except Exception as error:  # tracing never breaks the agent
            self.last_error = error
            logger.error("%d spans were not stored in %s: %s", len(spans), self._store.path, error)
            return SpanExportResult.FAILURE
        return SpanExportResult.SUCCESS

    def force_flush(self, timeout_millis: int = 30_000) -> bool:
        """Returns True at once, whatever `timeout_millis` is, since nothing is buffered."""
        return True
