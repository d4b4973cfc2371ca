"""Traces the numbers, dates, times and ids of a reply or a call to the evidence, with no model."""

from otel_agent_eval.values.arguments import Untraced, untraced_arguments
from otel_agent_eval.values.ledger import Checked, Ledger
from otel_agent_eval.values.spelling import spell_dates

__all__ = ["Checked", "Ledger", "Untraced", "spell_dates", "untraced_arguments"]
