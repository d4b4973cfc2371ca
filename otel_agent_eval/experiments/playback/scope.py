"""Tells which replayed run a call belongs to, on whichever thread it is made."""

import functools
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from langchain_core.runnables.config import var_child_runnable_config

from otel_agent_eval.conventions.suppression import SUPPRESSION_KEY
from otel_agent_eval.experiments.playback.player import Player, ReplayError
from otel_agent_eval.instrumentation.contexts import current_context

_player: ContextVar[Player | None] = ContextVar("otel_agent_eval.player", default=None)
_playing: dict[str, Player] = {}  # by thread id


@contextmanager
def playing(player: Player, thread_id: str) -> Iterator[None]:
    """Call it in the run's own context. A task that outlives the run stays under its player."""
    _player.set(player)
    _playing[thread_id] = player
    try:
        yield
    finally:
        del _playing[thread_id]


def current_player() -> Player | None:
    if (player := _player.get()) is not None and not player.is_over:
        return player
    config = var_child_runnable_config.get() or {}
    return _playing.get(str(config.get("configurable", {}).get("thread_id"))) if _playing else None


def is_stray() -> bool:
    """Whether a call outside a replay's context may still belong to one, as on a worker thread."""
    if _player.get() is not None:
        return True
    if not any(not player.is_over for player in list(_playing.values())):
        return False
    # A graph on such a thread is no exception: it may be a sub-agent that a node handed over.
    return not current_context().get(SUPPRESSION_KEY)  # which marks a feedback's call


def stray_error(name: str) -> ReplayError:
    problem = (
        f"{name} was called on a thread or task that belongs to no running replay, so it was not "
        f'run. To run it, pass live=["{name}"] (--live)'
    )
    for player in list(_playing.values()):
        player.fail(problem)
    return ReplayError(problem)


def note_call(names: Iterable[str], player: Player | None) -> None:
    for each in [player] if player else list(_playing.values()):
        each.called.update(names)


def live_everywhere() -> set[str]:
    """The names that all running replays allow to run for real."""
    players = [*filter(None, [_player.get()]), *list(_playing.values())]
    return set.intersection(*(set(player.live) for player in players)) if players else set()


def follow_threads() -> None:
    """Python starts a thread with an empty context, where a tool would run for real."""
    start = threading.Thread.start
    submit: Callable[..., Any] = ThreadPoolExecutor.submit

    @functools.wraps(start)
    def start_under_player(thread: threading.Thread) -> None:
        if (player := _player.get()) is not None:
            thread.run = functools.partial(_under, player, thread.run)  # type: ignore[method-assign]
        start(thread)

    @functools.wraps(submit)
    def submit_under_player(pool: Any, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        if (player := _player.get()) is None:
            return submit(pool, function, *args, **kwargs)
        # The task is the replay's. The worker that this may start goes on to serve others.
        return _under(None, submit, pool, _under, player, function, *args, **kwargs)

    threading.Thread.start = start_under_player  # type: ignore[method-assign,assignment]
    ThreadPoolExecutor.submit = submit_under_player  # type: ignore[method-assign]


def _under(
    player: Player | None, function: Callable[..., Any], /, *args: Any, **kwargs: Any
) -> Any:
    token = _player.set(player)
    try:
        return function(*args, **kwargs)
    finally:
        _player.reset(token)
