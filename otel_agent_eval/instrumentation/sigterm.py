"""Calls a function when SIGTERM comes, and then does what the process would have done.

An ordinary handler would not last: Gunicorn resets a worker's signals, and Uvicorn puts back the
default action and raises the signal again. So once we watch, `signal.signal` stores the
application's choice for SIGTERM, `signal.getsignal` shows it, and our handler carries it out.
"""

import atexit
import faulthandler
import os
import signal
import socket
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from types import FrameType
from typing import Any

# `signal` calls into this module, so this also covers `from signal import signal`.
_builtin: Any = sys.modules["_signal"]
_set, _get = _builtin.signal, _builtin.getsignal
_TERM, _DEFAULT = _builtin.SIGTERM, _builtin.SIG_DFL


class _Watch:
    def __init__(self) -> None:
        self._before: Callable[[bool], None] | None = None
        self._theirs: Any = _DEFAULT
        self._alarm: tuple[socket.socket, socket.socket] | None = None
        self._forking = threading.local()
        self._is_patched = False

    def start(self, before: Callable[[bool], None]) -> None:
        """`before` is told whether the signal is about to end the process."""
        if self._before is not None or sys.platform == "win32":  # where nothing can catch it
            return
        self._before = before
        if not self._is_patched:
            self._is_patched = True
            _builtin.signal, _builtin.getsignal = self._signal, self._getsignal
            atexit.register(self._listen, socket.MSG_DONTWAIT)
            os.register_at_fork(
                before=self._block, after_in_parent=self._unblock, after_in_child=self._in_child
            )
        if (current := self._getsignal(_TERM)) is None:  # a C library's handler
            return
        try:
            self._signal(_TERM, current)
        except ValueError:  # only the main thread can set a handler
            if _get(_TERM) == _DEFAULT:
                self._watch_from_thread()

    def _getsignal(self, number: int) -> Any:
        handler = _get(number)
        return self._theirs if handler == self._handle else handler

    def _signal(self, number: int, handler: Any) -> Any:
        previous = self._getsignal(number)
        if number == _TERM and threading.current_thread() is threading.main_thread():
            self._stop_watching_from_thread()
        if number == _TERM and self._before and (callable(handler) or handler == _DEFAULT):
            _set(_TERM, self._handle)
            self._theirs = handler
        else:
            _set(number, handler)
        return previous

    def _handle(self, number: int, frame: FrameType | None) -> None:
        gevent = sys.modules.get("gevent")
        if callable(theirs := self._theirs):
            self._prepare(is_fatal=False)
            theirs(number, frame)
        elif gevent and isinstance(gevent.getcurrent(), gevent.hub.Hub):
            gevent.spawn(self._end)  # its event loop cannot wait for the spans to be sent
        else:
            self._end()

    def _end(self) -> None:
        self._prepare(is_fatal=True)
        _set(_TERM, _DEFAULT)
        os.kill(os.getpid(), _TERM)

    def _prepare(self, *, is_fatal: bool) -> None:
        with suppress(Exception):
            if self._before:
                self._before(is_fatal)

    def _watch_from_thread(self) -> None:
        """Any thread can have `faulthandler` write a stack when a signal comes. That wakes ours."""
        self._alarm = socket.socketpair()
        faulthandler.register(_TERM, self._alarm[1].fileno(), all_threads=False)
        threading.Thread(target=self._listen, name="otel_agent_eval.sigterm", daemon=True).start()

    def _listen(self, flags: int = 0) -> None:
        """Also at exit, since the main thread goes on after the signal, and may get there first."""
        with suppress(OSError):
            if (alarm := self._alarm) and alarm[0].recv(1, socket.MSG_PEEK | flags):
                self._prepare(is_fatal=True)
                faulthandler.unregister(_TERM)
                os.kill(os.getpid(), _TERM)

    def _stop_watching_from_thread(self) -> None:
        alarm, self._alarm = self._alarm, None
        if alarm:
            faulthandler.unregister(_TERM)
            for end in alarm:
                end.close()

    def _block(self) -> None:
        """Python forgets a signal that reaches a child before it is back from `fork`."""
        self._forking.mask = signal.pthread_sigmask(signal.SIG_BLOCK, [_TERM])

    def _unblock(self) -> None:
        if (mask := vars(self._forking).pop("mask", None)) is not None:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def _in_child(self) -> None:
        """It has nothing to lose until it has spans of its own."""
        self._before = None
        self._stop_watching_from_thread()
        if _get(_TERM) == self._handle:
            _set(_TERM, self._theirs)
        self._unblock()


before_sigterm = _Watch().start
