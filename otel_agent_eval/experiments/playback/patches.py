"""Patches tools, retrievers and marked functions, so that a replay can answer for them.

A callback can watch a call but cannot answer it, so `BaseTool` and `BaseRetriever` are patched.
Only the body is replaced: LangChain still checks the arguments, handles errors and makes its
callbacks. The patch is on attribute access, so it holds for any subclass and any bound method.
"""

import functools
import inspect
import threading
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any

from langchain_core.messages import ToolMessage
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables.config import var_child_runnable_config
from langchain_core.tools import BaseTool

from otel_agent_eval.conventions import keys
from otel_agent_eval.conventions.payloads import fields_of
from otel_agent_eval.experiments.playback import results, scope
from otel_agent_eval.experiments.playback.calls import CallRequest
from otel_agent_eval.experiments.playback.player import Player, ReplayError
from otel_agent_eval.instrumentation.calls import Call, current_run
from otel_agent_eval.instrumentation.contexts import current_context
from otel_agent_eval.instrumentation.decorator_options import DecoratorOptions, first_of
from otel_agent_eval.instrumentation.interception import Function, intercept_with
from otel_agent_eval.instrumentation.open_span import OpenSpan
from otel_agent_eval.model import Span
from otel_agent_eval.model.conversation import parsed_json

Arguments = tuple[tuple[Any, ...], dict[str, Any]]
# From a call's arguments: the request, and how to rebuild its result from a span.
Describe = Callable[[Player | None, Arguments], tuple[CallRequest, Callable[[Span], Any]]]

_BODIES = frozenset(("_run", "_arun", "_get_relevant_documents", "_aget_relevant_documents"))
_ENTRANCES = frozenset(("invoke", "ainvoke", "run", "arun"))
_installing = threading.Lock()

# Inside a call that `live=` names: its span, and the node that it is in.
_live_call: ContextVar[tuple[OpenSpan | None, object] | None] = ContextVar(
    "live_call", default=None
)


def install() -> None:
    """The patches stay, since a run that timed out may call a tool after its replay returned."""
    with _installing:
        _install()


@functools.cache
def _install() -> None:
    scope.follow_threads()
    intercept_with(_for_function)
    for base in (BaseTool, BaseRetriever):
        base.__getattribute__ = _attribute  # type: ignore[method-assign]


def _attribute(owner: Any, name: str) -> Any:
    found = object.__getattribute__(owner, name)
    if name not in _BODIES and name not in _ENTRANCES:
        return found
    if (player := scope.current_player()) is None and not scope.is_stray():
        return found
    if name in _ENTRANCES:
        entrance = _without_override(owner, name, player) or found
        is_stray_tool = player is None and name in ("run", "arun")
        return _refusing_by_message(entrance, owner.name) if is_stray_tool else entrance
    describe = _tool_call if isinstance(owner, BaseTool) else _retrieval
    make = _coroutine if name.startswith("_a") else _function
    # LangChain reads the body's signature, to see what it should pass.
    return functools.wraps(found)(make(found, player, functools.partial(describe, owner)))


def _refusing_by_message(run: Function, name: str) -> Function:
    """A model's call gets an error message. An exception could end a worker that a node awaits."""

    def refusal(error: ReplayError, call_id: str | None) -> ToolMessage:
        if call_id is None:
            raise error
        return ToolMessage(str(error), tool_call_id=call_id, name=name, status="error")

    def called(*args: Any, **kwargs: Any) -> Any:
        try:
            return run(*args, **kwargs)
        except ReplayError as error:
            return refusal(error, kwargs.get("tool_call_id"))

    async def awaited(*args: Any, **kwargs: Any) -> Any:
        try:
            return await run(*args, **kwargs)
        except ReplayError as error:
            return refusal(error, kwargs.get("tool_call_id"))

    return awaited if inspect.iscoroutinefunction(run) else called


def _without_override(owner: Any, name: str, player: Player | None) -> Any:
    """A subclass may do its work in `invoke`, and never reach the body."""
    kinds = [kind for kind in type(owner).__mro__ if name in vars(kind)]
    base = next((kind for kind in kinds if kind.__module__.startswith("langchain_core.")), None)
    if base is None or base is kinds[0]:
        return None
    request = CallRequest(
        names=(owner.get_name(),), arguments={}, is_tool=isinstance(owner, BaseTool), step=None
    )
    if _is_live(request, player):
        return None
    if player is not None:
        player.note(f"{request.name} has its own {name}(), which was passed over")
    return vars(base)[name].__get__(owner)


def _for_function(function: Function, labels: DecoratorOptions, call: Call | None) -> Function:
    if (player := scope.current_player()) is None and not scope.is_stray():
        return function
    describe = functools.partial(_function_call, function, labels, call.step if call else None)
    bodies = (function, type(function).__call__)
    for is_kind, make in (
        (inspect.isasyncgenfunction, _async_generator),
        (inspect.iscoroutinefunction, _coroutine),
        (inspect.isgeneratorfunction, _generator),
    ):
        if any(map(is_kind, bodies)):
            return make(function, player, describe)
    return _function(function, player, describe)


def _function(body: Function, player: Player | None, describe: Describe) -> Function:
    def stand_in(*args: Any, **kwargs: Any) -> Any:
        request, rebuild = describe(player, (args, kwargs))
        if not _is_live(request, player):
            return _answer(player, request, rebuild)
        with _running_live(request):
            return body(*args, **kwargs)

    return stand_in


def _coroutine(body: Function, player: Player | None, describe: Describe) -> Function:
    async def stand_in(*args: Any, **kwargs: Any) -> Any:
        request, rebuild = describe(player, (args, kwargs))
        if not _is_live(request, player):
            return _answer(player, request, rebuild)
        with _running_live(request):
            return await body(*args, **kwargs)

    return stand_in


def _generator(body: Function, player: Player | None, describe: Describe) -> Function:
    def stand_in(*args: Any, **kwargs: Any) -> Iterator[Any]:
        request, rebuild = describe(player, (args, kwargs))
        if _is_live(request, player):
            return body(*args, **kwargs)  # type: ignore[no-any-return]
        return (item for item in _items(_answer(player, request, rebuild)))

    return stand_in


def _async_generator(body: Function, player: Player | None, describe: Describe) -> Function:
    async def answered(request: CallRequest, rebuild: Callable[[Span], Any]) -> AsyncIterator[Any]:
        for item in _items(_answer(player, request, rebuild)):
            yield item

    def stand_in(*args: Any, **kwargs: Any) -> Any:
        request, rebuild = describe(player, (args, kwargs))
        return body(*args, **kwargs) if _is_live(request, player) else answered(request, rebuild)

    return stand_in


def _items(result: Any) -> list[Any]:
    """A generator's span holds its texts joined, its only item, or the list of its items."""
    return result if isinstance(result, list) else [result]


def _answer(player: Player | None, request: CallRequest, rebuild: Callable[[Span], Any]) -> Any:
    if player is None:
        raise scope.stray_error(request.name)
    return player.answer(request, rebuild)


def _is_live(request: CallRequest, player: Player | None) -> bool:
    scope.note_call(request.names, player)
    if not set(player.live if player else scope.live_everywhere()).isdisjoint(request.names):
        return True
    if (outer := _live_call.get()) is None:
        return False
    # A live tool's own function and its own retrievers are part of it. A sub-agent's are not.
    step, node = outer
    return (step is not None and request.step is step) or (not request.is_tool and _node() == node)


@contextmanager
def _running_live(request: CallRequest) -> Iterator[None]:
    token = _live_call.set((request.step, _node()))
    try:
        yield
    finally:
        _live_call.reset(token)


def _node() -> object:
    return (
        (var_child_runnable_config.get() or {}).get("metadata", {}).get("langgraph_checkpoint_ns")
    )


def _tool_call(
    tool: BaseTool, player: Player | None, arguments: Arguments
) -> tuple[CallRequest, Callable[[Span], Any]]:
    args, kwargs = arguments
    run = current_run(current_context())
    step = run.step if run and run.step.attributes.get(keys.TOOL_NAME) == tool.name else None
    schema: Mapping[str, Any] = {}
    with suppress(Exception):  # an argument's type may have no JSON schema
        schema = tool.args
    # The body gets its arguments checked and injected. The span has them as the model wrote them.
    given = (
        run.given
        if run and step
        else args[0]
        if args
        else {k: v for k, v in kwargs.items() if k in schema}
    )
    request = CallRequest(
        names=(tool.name,),
        arguments=given if isinstance(given, Mapping) else {next(iter(schema), "input"): given},
        defaults={
            k: v["default"] for k, v in schema.items() if isinstance(v, dict) and "default" in v
        },
        is_tool=True,
        step=step,
    )

    def rebuild(span: Span) -> Any:
        call_id = step.attributes.get(keys.TOOL_CALL_ID) if step else None
        function = getattr(tool, "func", None) or getattr(tool, "coroutine", None)
        if call_id is None:
            result = results.result_of(span, function or type(tool)._run)
        elif span.attributes.get(keys.ERROR_TYPE) == "ToolError":  # it handled its own exception
            result = ToolMessage(
                results.content_of(span), tool_call_id=call_id, name=tool.name, status="error"
            )
        elif not isinstance(result := results.content_of(span, function), str):
            result = results.for_this_call(result, span.tool_call_id, call_id, _messages_in(kwargs))
        if tool.response_format != "content_and_artifact":
            if player is not None and keys.HAS_ARTIFACT in span.attributes:
                player.note(f"the artifact of {tool.name} was not captured, so it is None")
            return result
        if span.retrieved_context is not None:
            return result, results.documents_from(span)
        if player is not None and call_id is not None:
            player.note(f"the artifact of {tool.name} was not captured, so it is None")
        return result, None

    return request, rebuild


def _messages_in(injected: Mapping[str, Any]) -> list[Any] | None:
    """The state's messages, if the tool is given the state, its messages or the runtime."""
    for value in injected.values():
        messages = (fields_of(getattr(value, "state", value)) or {}).get("messages", value)
        if isinstance(messages, list) and messages and hasattr(messages[-1], "tool_calls"):
            return messages
    return None


def _retrieval(
    retriever: BaseRetriever, player: Player | None, arguments: Arguments
) -> tuple[CallRequest, Callable[[Span], Any]]:
    args, kwargs = arguments
    query, run = args[0] if args else kwargs.get("query"), current_run(current_context())
    manager = kwargs.get("run_manager")
    is_own = run is not None and (
        run.id == manager.run_id
        if manager
        else run.step.attributes[keys.SPAN_TYPE] == "retrieval" and not run.is_labelled
    )
    step = run.step if run and is_own else None
    names = (step.name if step else retriever.get_name(), retriever.get_name())
    request = CallRequest(names=names, arguments={"query": query}, is_tool=False, step=step)
    return request, results.documents_from


def _function_call(
    function: Function,
    labels: DecoratorOptions,
    step: OpenSpan | None,
    player: Player | None,
    arguments: Arguments,
) -> tuple[CallRequest, Callable[[Span], Any]]:
    named = labels.arguments(*arguments)
    name = step.attributes.get(keys.TOOL_NAME, step.name) if step else labels.name
    request = CallRequest(
        names=(name, labels.name, labels.function_name),
        arguments=named,
        defaults=labels.defaults,
        is_tool=labels.is_tool,
        step=step,
    )

    def rebuild(span: Span) -> Any:
        result = results.result_of(span, function)
        if not span.is_node:
            return result
        return results.on_this_state(result, parsed_json(span.input), first_of(named))

    return request, rebuild
