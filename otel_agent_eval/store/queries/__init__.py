"""The read layer: what the dashboard asks of a store, answered from the summaries on disk."""

from otel_agent_eval.store.queries.filters import RecordFilter, SessionFilter
from otel_agent_eval.store.queries.queries import NO_APP, Queries, Row

__all__ = ["NO_APP", "Queries", "RecordFilter", "Row", "SessionFilter"]
