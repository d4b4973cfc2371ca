"""Threads that do not keep the process alive while a judge or a tool hangs."""

import atexit
import threading
import time
from collections.abc import Callable
from concurrent.futures import Executor, Future
from concurrent.futures import thread as executors
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, ParamSpec, TypeVar
from weakref import WeakSet

P = ParamSpec("P")
T = TypeVar("T")

_GRACE_SECONDS = 2.0

_workers: WeakSet[threading.Thread] = WeakSet()


class DaemonPool(Executor):
    """Like ThreadPoolExecutor, whose threads Python waits for at exit however long they take."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._threads: list[threading.Thread] = []
        self._tasks: SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None] = SimpleQueue()

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        self.shutdown(wait=error is None, cancel_futures=error is not None)

    def submit(self, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        future: Future[T] = Future()
        self._tasks.put((future, partial(function, *args, **kwargs)))
        if len(self._threads) < self._size:
            thread = threading.Thread(target=self._work, name="otel_agent_eval.scorer", daemon=True)
            thread.start()
            self._threads.append(thread)
            _workers.add(thread)
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        with suppress(Empty):
            while cancel_futures and (task := self._tasks.get_nowait()):
                task[0].cancel()
        for _ in self._threads:
            self._tasks.put(None)
        for thread in self._threads if wait else ():
            thread.join()
        if not wait:
            let_the_process_exit()

    def _work(self) -> None:
        while task := self._tasks.get():
            future, call = task
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(call())
                except BaseException as error:
                    future.set_exception(error)


def let_the_process_exit() -> None:
    """At exit Python waits for the threads of executors, daemons or not.

    LangGraph runs tools in them, and a feedback may too. One that hung would outlast its job.
    """
    awaited: Any = executors._threads_queues
    for thread in list(awaited):
        if thread.daemon:  # as is every thread that a daemon starts
            awaited.pop(thread, None)


@atexit.register
def _wait_briefly() -> None:
    """Exiting under a thread that is inside the local judge's model can crash the process."""
    deadline = time.monotonic() + _GRACE_SECONDS
    for thread in list(_workers):
        thread.join(max(0, deadline - time.monotonic()))
