"""The LangChain runs that are open, and where in the trace a new span belongs."""

import asyncio
import time
from collections.abc import Iterator
from types import FrameType
from typing import Any
from uuid import UUID

from opentelemetry import context, trace
from opentelemetry.context import Context

from otel_agent_eval.conventions import keys
from otel_agent_eval.instrumentation.contexts import ExpiringContext, span_in
from otel_agent_eval.instrumentation.duplicate_spans import skip_duplicates
from otel_agent_eval.instrumentation.open_span import OpenSpan, step_in

open_runs: dict[UUID, "OpenRun"] = {}


class OpenRun:
    __slots__ = (
        "ambient",
        "attached",
        "call_ids",
        "children",
        "first_step",
        "frame",
        "given",
        "has_history",
        "id",
        "is_graph",
        "is_labelled",
        "own_steps",
        "owns_step",
        "parent",
        "replies",
        "started",
        "step",
        "streamed",
        "task",
        "writes",
    )

    def __init__(
        self, id: UUID, parent: "OpenRun | None", step: OpenSpan, ambient: trace.Span
    ) -> None:
        self.id = id
        self.parent = parent
        self.step = step
        self.ambient = ambient  # the span that was current as this run began
        self.owns_step = parent is None or step is not parent.step
        self.children: set[OpenRun] = set()
        self.attached: ExpiringContext | None = None
        self.task: asyncio.Task[Any] | None = None
        self.given: Any = None
        self.frame: FrameType | None = None  # of an outermost graph
        self.writes: Any = None  # of a node: what it has written to the graph's channels
        self.call_ids: set[str | None] = set()  # of the tool calls made beneath it
        self.replies: list[str] = []  # of a tool: what the models inside it said
        self.streamed: list[Any] = []  # of a model call: the usage in its chunks
        self.first_step: int | None = None  # of a graph
        self.has_history = False  # of a graph: whether a node has read its messages yet
        self.is_graph = self.is_labelled = False
        self.started = time.time_ns()
        self.own_steps = 1  # of a node: how long its sequence is known to be
        open_runs[id] = self
        if parent is not None:
            parent.children.add(self)

    def ancestors(self) -> Iterator["OpenRun"]:
        run = self.parent
        while run is not None:
            yield run
            run = run.parent

    def attach(self, outer: Context) -> None:
        """Makes this run's span the parent of any span opened in its body."""
        self.step.run_id = self.id
        self.attached = ExpiringContext(self.step.values_within(outer), outer)
        context.attach(self.attached)

    def release(self) -> None:
        if self.attached is not None:
            self.attached.expired = True
            self.attached = None

    def watch_task(self) -> None:
        """Tools, retrievers and models make no callback when their task is cancelled."""
        if loop := asyncio._get_running_loop():
            self.task = asyncio.current_task(loop)

    def end(self, error: BaseException | None = None) -> None:
        if open_runs.pop(self.id, None) is None:
            return
        self.release()
        for child in tuple(self.children):
            if error is not None:
                child.end(error if child.task is None else _as_cancelled(error))
            elif child.task is not None:
                child._end_with_task(child.task)
        if self.parent is not None:
            self.parent.children.discard(self)
        self.given = self.frame = self.writes = None
        if self.owns_step:
            self.step.end(error)

    def _end_with_task(self, task: "asyncio.Task[Any]") -> None:
        if task.done():
            self.end(asyncio.CancelledError())
        else:
            task.add_done_callback(self._end_with_task)


def place(parent: OpenRun | None, current: Context) -> tuple[OpenSpan | None, Context]:
    """The step that a new span belongs to, and the context to start it in.

    LangChain knows the parent run. The context may know better: a span opened inside that run.
    """
    enclosing = step_in(current)
    if parent is None:
        return enclosing, current
    if (span := span_in(current)) is not parent.step.span:
        span = span_in(current := skip_duplicates(current))
    if span is parent.step.span:
        return parent.step, current
    if not parent.is_graph and _opened_inside(span, parent):
        inner = enclosing and _opened_inside(enclosing.span, parent)
        return enclosing if inner else parent.step, current
    return parent.step, trace.set_span_in_context(parent.step.span, current)


def _opened_inside(span: trace.Span, run: OpenRun) -> bool:
    return (
        span is not run.ambient
        and (getattr(span, "start_time", None) or 0) >= run.started
        and span.get_span_context().trace_id == run.step.span.get_span_context().trace_id
        and not any(span is child.step.span and _may_stream(child) for child in tuple(run.children))
    )


def _may_stream(run: OpenRun) -> bool:
    """Then its span can be current while a sibling starts."""
    return run.step.attributes[keys.SPAN_TYPE] not in ("generation", "tool", "retrieval")


def _as_cancelled(error: BaseException) -> BaseException:
    return error if isinstance(error, GeneratorExit) else asyncio.CancelledError()
