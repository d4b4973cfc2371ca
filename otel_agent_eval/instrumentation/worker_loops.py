"""Tells from its source whether a thread is in a worker's loop.

A `SimpleQueue`, a deque or a socket is written in C, so the jobs that it carries cannot be watched.
"""

import ast
import functools
import linecache
import sys
from collections.abc import Iterator
from types import CodeType, FrameType
from typing import NamedTuple

_NOT_THE_USERS = ("langchain", "langgraph", "opentelemetry", "otel_agent_eval")
_TAKES = frozenset(
    ("get_nowait", "pop", "popleft", "recv", "receive", "accept", "poll", "blpop", "brpop")
)


class Loop(NamedTuple):
    """One with no set end: a `while`, or a `for` over `iter(take, sentinel)`."""

    lines: range
    takes_jobs: bool


def running_loops(outermost: CodeType) -> Iterator[Loop]:
    """Those that this thread is in, beneath the call of `outermost`."""
    frame: FrameType | None = sys._getframe(1)
    while frame and frame.f_code is not outermost:
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        if package not in sys.stdlib_module_names and not package.startswith(_NOT_THE_USERS):
            loops = _loops_in(frame.f_code.co_filename)
            yield from (loop for loop in loops if frame.f_lineno in loop.lines)
        frame = frame.f_back


@functools.cache
def _loops_in(filename: str) -> list[Loop]:
    try:
        tree = ast.parse("".join(linecache.getlines(filename)))
    except Exception:  # the file has changed since it was loaded
        return []
    loops = []
    for node in ast.walk(tree):
        match node:
            case ast.While(test=test):
                takes_jobs = any(_takes_job(each, test) for each in ast.walk(node))
            case ast.For(iter=ast.Call(func=ast.Name("iter"), args=[_, _])):
                takes_jobs = True
            case _:
                continue
        loops.append(Loop(range(node.lineno, (node.end_lineno or 0) + 1), takes_jobs))
    return loops


def _takes_job(node: ast.AST, test: ast.expr) -> bool:
    match node:
        case ast.Call(func=ast.Attribute(attr="get"), args=[] | [ast.Constant(True | False), *_]):
            return True  # a dict's `get` has a key
        case ast.Call(func=ast.Attribute(attr=name, value=source), args=args) if name in _TAKES:
            has_key = name == "pop" and [*map(ast.unparse, args)] not in ([], ["0"])
            # `while todo: todo.pop()` waits for nobody.
            return not has_key and ast.dump(source) != ast.dump(test)
    return False
