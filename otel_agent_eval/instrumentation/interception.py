"""Lets a replay answer for a function that `@instrument` marks."""

from collections.abc import Callable
from typing import Any

from otel_agent_eval.instrumentation.calls import Call
from otel_agent_eval.instrumentation.decorator_options import DecoratorOptions

Function = Callable[..., Any]
Interceptor = Callable[[Function, DecoratorOptions, Call | None], Function]

_interceptor: Interceptor | None = None


def intercept_with(interceptor: Interceptor) -> None:
    global _interceptor
    _interceptor = interceptor


def callee(function: Function, labels: DecoratorOptions, call: Call | None) -> Function:
    """The function itself, unless a replay gives another to call."""
    if _interceptor is None or not (labels.is_tool or labels.retrieves):
        return function
    return _interceptor(function, labels, call)
