"""Gives a span to each node that LangGraph serves from its cache.

Such a node makes no callback, so this wraps the two methods that look in the cache.
"""

import sys
from collections.abc import Callable, Iterable
from functools import wraps
from typing import Any
from uuid import uuid4

from langchain_core.callbacks import BaseCallbackHandler

from otel_agent_eval.conventions import keys
from otel_agent_eval.conventions.problems import warn_once
from otel_agent_eval.instrumentation.runs import open_runs

_LOOPS = "langgraph.pregel._loop"
_WHOLE_VALUE = ("__root__", "__return__")  # of a state with no keys, and of a @task
_PLUMBING = ("__", "branch:", "join:")

_is_watching = False


def watch(tracer: BaseCallbackHandler) -> None:
    """Does nothing until the program has imported LangGraph, which is slow to import."""
    global _is_watching
    if _is_watching or not hasattr(loops := sys.modules.get(_LOOPS), "AsyncPregelLoop"):
        return
    _is_watching = True
    _wrap(loops, lambda tasks: _trace(tracer, tasks))


def _wrap(loops: Any, report: Callable[[Any], None]) -> None:
    match = getattr(loops.SyncPregelLoop, "match_cached_writes", None)
    amatch = getattr(loops.AsyncPregelLoop, "amatch_cached_writes", None)
    if match is None or amatch is None:
        warn_once(_LOOPS, "nodes that this version of LangGraph serves from a cache get no span")
        return

    @wraps(match)
    def matching(*args: Any, **kwargs: Any) -> Any:
        if tasks := match(*args, **kwargs):
            report(tasks)
        return tasks

    @wraps(amatch)
    async def amatching(*args: Any, **kwargs: Any) -> Any:
        if tasks := await amatch(*args, **kwargs):
            report(tasks)
        return tasks

    loops.SyncPregelLoop.match_cached_writes = matching
    loops.AsyncPregelLoop.amatch_cached_writes = amatching


def _trace(tracer: BaseCallbackHandler, tasks: Iterable[Any]) -> None:
    try:
        for task in tasks:
            manager, run_id = task.config.get("callbacks"), uuid4()
            if getattr(manager, "parent_run_id", None) not in open_runs:
                continue
            tracer.on_chain_start(
                {},
                task.input,
                run_id=run_id,
                parent_run_id=manager.parent_run_id,
                tags=[*manager.tags, *task.config.get("tags", ())],
                metadata=task.config.get("metadata"),
                name=task.name,
            )
            if (run := open_runs.get(run_id)) and run.owns_step:
                run.step.attributes[keys.CACHED] = True
            tracer.on_chain_end(_update(task.writes), run_id=run_id)
    except Exception as error:
        warn_once(_LOOPS, f"a cached node was not traced: {type(error).__name__}")


def _update(writes: Iterable[tuple[str, Any]]) -> Any:
    """What the node returned when it ran."""
    written = dict(writes)
    whole = (written[key] for key in _WHOLE_VALUE if key in written)
    return next(whole, {k: v for k, v in written.items() if not k.startswith(_PLUMBING)})
