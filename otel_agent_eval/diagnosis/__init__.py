"""Finds what went wrong in a run, from its spans and scores. Nothing here calls a model."""

from otel_agent_eval.diagnosis.causes import CAUSES, title
from otel_agent_eval.diagnosis.detecting import diagnose, findings
from otel_agent_eval.diagnosis.finding import Detector, Finding, detector

__all__ = ["CAUSES", "Detector", "Finding", "detector", "diagnose", "findings", "title"]
