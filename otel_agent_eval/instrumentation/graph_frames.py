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


def node_writes(node: str) -> Any:
    """The list that the node whose start callback is running will write to, if it can be found."""
    frame: FrameType | None = sys._getframe()
    for _ in range(_FRAMES_TO_GRAPH):
        if frame is None:
            break
        if frame.f_code.co_name in ("run_with_retry", "arun_with_retry"):
            task = frame.f_locals.get("task")
            return getattr(task, "writes", None) if getattr(task, "name", None) == node else None
        frame = frame.f_back
    return None


def next_nodes(writes: Any) -> list[str]:
    """Every edge is a write: a `Send`, or one to a channel that ends in its target's name."""
    targets = {
        value.node if channel == _SENDS else channel.rpartition(":")[2]
        for channel, value in writes
        if channel == _SENDS or channel.startswith(("branch:to:", "join:"))
    }
    return sorted(targets)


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
