"""Reads from a running graph's own frame what LangGraph does not tell a tracer."""

import sys
import traceback
from itertools import islice
from types import FrameType
from typing import Any

_FRAMES_TO_GRAPH = 13
_SENDS = "__pregel_tasks"


def graph_frame() -> FrameType | None:
    """That of the graph whose start callback is running."""
    for frame, _ in islice(traceback.walk_stack(sys._getframe()), _FRAMES_TO_GRAPH):
        if frame.f_code.co_qualname in ("Pregel.stream", "Pregel.astream"):
            return frame
    return None


def configurable_user(frame: FrameType) -> Any:
    """LangGraph's memory is keyed by `configurable["user_id"]`, which only LangSmith is told of."""
    return (frame.f_locals.get("config") or {}).get("configurable", {}).get("user_id")


def is_at_breakpoint(frame: FrameType) -> bool:
    """Whether it stopped at `interrupt_before` or `interrupt_after` with a node still to run."""
    loop: Any = frame.f_locals.get("loop")
    status = getattr(loop, "status", None)
    if status == "interrupt_after":
        return any(
            name == _SENDS or name in loop.trigger_to_nodes for name in loop.updated_channels
        )
    return status == "interrupt_before"
