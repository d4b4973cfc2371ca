"""Tells the user of a fault in the background, once, without disturbing the agent."""

import logging

# Not `warnings`: a filter can turn a warning into an exception inside the agent.
logger = logging.getLogger("otel_agent_eval")
_told: set[object] = set()


def warn_once(kind: object, message: str) -> None:
    if kind not in _told:
        _told.add(kind)
        logger.warning("otel_agent_eval: %s", message)
