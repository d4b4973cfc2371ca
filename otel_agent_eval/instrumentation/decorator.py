"""`@instrument`: says what kind of step a function is."""

import functools
import inspect
import sys
from collections.abc import Callable, Mapping
from typing import Any, TypeVar, overload

from otel_agent_eval.conventions.record_text import Picker
from otel_agent_eval.instrumentation.decorator_options import Attributes, DecoratorOptions
from otel_agent_eval.instrumentation.pipeline import pipeline
from otel_agent_eval.instrumentation.settings import check_picker
from otel_agent_eval.instrumentation.threads import follow_threads
from otel_agent_eval.instrumentation.wrappers import wrapper_for
from otel_agent_eval.model import SPAN_TYPES

Decorated = TypeVar("Decorated")


@overload
def instrument(function: Decorated, /) -> Decorated: ...
@overload
def instrument(
    *,
    span_type: str | None = None,
    query_text: Picker | None = None,
    retrieved_context: Picker | None = None,
    attributes: Attributes | None = None,
    name: str | None = None,
) -> Callable[[Decorated], Decorated]: ...
def instrument(
    function: Any = None,
    /,
    *,
    span_type: str | None = None,
    query_text: Picker | None = None,
    retrieved_context: Picker | None = None,
    attributes: Attributes | None = None,
    name: str | None = None,
) -> Any:
    """Traces a function, or labels its span if it is a node, a tool or a retriever.

    Args:
        function: The function, when the decorator is used without options.
        span_type: `"retrieval"`, `"tool"`, `"generation"`, `"planning"`, `"routing"`, `"parser"`,
            `"agent"` or `"other"`.
        query_text: Where a retrieval's query is: an argument's name, a key of the state, or a
            function of the first argument.
        retrieved_context: Where its passages are: a key of the result, or a function of it.
        attributes: A function of `(result, exception, *args, **kwargs)` that returns a dict of
            attributes for the span.
        name: The name of the function's own span. A node or a tool keeps the name that it has.

    Returns:
        The traced function, or a decorator if only options were given.

    Raises:
        ValueError: The span type is unknown.
        TypeError: It is put on something other than a function, or an option has the wrong type.

    Example:
        @instrument(span_type="retrieval", query_text="question", retrieved_context="passages")
        def research(state):
            return {"passages": search(state["question"])}
    """
    span_type = getattr(span_type, "value", span_type)  # TruLens has an enum of the same words
    if span_type is not None and span_type not in SPAN_TYPES:
        raise ValueError(f"span_type={span_type!r} is not one of {', '.join(SPAN_TYPES)}")
    check_picker("query_text", query_text)
    check_picker("retrieved_context", retrieved_context)
    if not (attributes is None or callable(attributes) or isinstance(attributes, Mapping)):
        raise TypeError(f"attributes= must be a function that returns a dict, not {attributes!r}")
    if not isinstance(name, str | None):
        raise TypeError(f"name= must be a string, not {name!r}")

    def decorate(target: Any) -> Any:
        if isinstance(target, staticmethod | classmethod):
            return type(target)(decorate(target.__func__))
        if hasattr(target, "args_schema") and hasattr(target, "func"):  # written above @tool
            bodies = {"func": target.func, "coroutine": target.coroutine}
            return target.model_copy(update={k: decorate(v) for k, v in bodies.items() if v})
        if not callable(target) or inspect.isclass(target):
            raise TypeError(
                f"@instrument goes on a function, not on {target!r:.60}. Its options are keywords, "
                'as in @instrument(span_type="tool"); graphs and models need no decorator'
            )
        labels = DecoratorOptions(
            target, name, span_type, query_text, retrieved_context, attributes
        )
        _switch_on()
        return _disguised(wrapper_for(target, labels), target, labels.function_name)

    return decorate if function is None else decorate(function)


def _disguised(wrapper: Any, target: Any, name: str) -> Any:
    """LangGraph reads a node's signature for injection, and its hints for `Command` edges."""
    functools.update_wrapper(wrapper, target)
    wrapper.__name__ = name
    wrapper.__signature__ = inspect.signature(target)
    # It looks for subgraphs only one __wrapped__ deep.
    wrapper.__wrapped__ = inspect.unwrap(target) if inspect.isfunction(target) else target
    if not inspect.isroutine(target):
        body = getattr(target, "func", None) or type(target).__call__
        wrapper.__wrapped__, wrapper.__annotations__ = body, getattr(body, "__annotations__", {})
    return wrapper


def _switch_on() -> None:
    pipeline.has_decorated = True
    follow_threads()
    if "langchain_core.runnables" in sys.modules:  # otherwise not worth its second of import
        from otel_agent_eval.instrumentation.callbacks import listen

        listen()
