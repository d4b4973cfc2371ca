"""Splits the record of a simulated conversation into its turns."""

from otel_agent_eval.conventions import keys
from otel_agent_eval.model import Trace


def turns_of(trace: Trace) -> list[Trace]:
    """A simulation's turns, each with its own input, output and steps. Empty for other traces."""
    turns = (span for span in trace.spans if keys.TURN in span.attributes)
    return [Trace([turn, *trace.descendants(turn)]) for turn in turns]
