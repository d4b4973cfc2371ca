"""What an experiment can be run on: a graph or any callable, as it is."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from copy import copy, deepcopy
from typing import Any

from langchain_core.runnables import Runnable
from langgraph.graph import StateGraph
from langgraph.pregel import Pregel

from otel_agent_eval.conventions import keys
from otel_agent_eval.experiments.cases import Case
from otel_agent_eval.experiments.running import graphs
from otel_agent_eval.experiments.running.attempts import Attempt, Conditions
from otel_agent_eval.instrumentation.steps import Step
from otel_agent_eval.model import InputError


class Agent:
    """Calls a graph, another runnable or a function in the way that it needs."""

    def __init__(self, given: Any) -> None:
        if isinstance(given, StateGraph):
            raise InputError("the graph is not compiled: pass builder.compile()")
        if not (isinstance(given, Runnable) or callable(given)):
            raise InputError(f"the target is a compiled graph or a function, not {given!r:.80}")
        self.given = given
        self.graph = given if isinstance(given, Pregel) else None
        if isinstance(given, Runnable):
            self.name = given.get_name()
            self._awaits = {each: graphs.awaits(given, preferred=each) for each in (False, True)}
        else:
            named = getattr(given, "func", given)  # a functools.partial
            self.name = str(getattr(named, "__name__", type(named).__name__)).strip("<>")
            self._takes_config = _takes_config(given, self.name)

    def calling(self, graph: Pregel[Any, Any, Any, Any]) -> "Agent":
        """The same agent, with a copy of its graph."""
        twin = copy(self)
        twin.given = twin.graph = graph
        return twin

    def input_for(self, value: Any, conditions: Conditions) -> Any:
        if self.graph is None:
            return value
        return graphs.graph_input(self.graph, value, conditions.input)

    def call(self, value: Any, attempt: Attempt) -> Any:
        given, conditions = self.given, attempt.conditions
        if not isinstance(given, Runnable):
            options = {"config": attempt.config} if self._takes_config else {}
            return attempt.call(given, value, **options)
        invoke = given.ainvoke if self._awaits[conditions.loop is not None] else given.invoke
        options = {} if conditions.context is None else {"context": conditions.context}
        return attempt.call(invoke, value, **options)


class Target:
    """A whole agent. Single steps and simulations change what a run does."""

    kind = "agent"

    def __init__(self, agent: Agent) -> None:
        self.agent = agent
        self.name = agent.name

    def __repr__(self) -> str:
        return f"<{self.kind} {self.name}: a target for evaluate()>"

    def check(self, case: Case, conditions: Conditions) -> None:
        """Raises InputError if the case cannot be put to this target."""
        self.agent.input_for(case.input, conditions)

    def run(self, attempt: Attempt) -> None:
        note_output(attempt.root, self.agent.call(self.begin(attempt), attempt))

    def begin(self, attempt: Attempt) -> Any:
        value = attempt.case.input
        with suppress(Exception):  # it may hold a client or a lock
            value = deepcopy(value)  # agents change their input, and the case is used again
        value = self.agent.input_for(value, attempt.conditions)
        note_input(attempt.root, value)
        return value


def as_target(given: Any) -> Target:
    return given if isinstance(given, Target) else Target(Agent(given))


def note_input(step: Step, value: Any) -> None:
    step.set_payload(keys.INPUT, value)
    step.set_record_input(value)


def note_output(step: Step, value: Any, *, any_key: bool = True) -> None:
    step.set_payload(keys.OUTPUT, value)
    step.set_record_output(value, any_key=any_key)


def _takes_config(function: Callable[..., Any], name: str) -> bool:
    try:
        signature = inspect.signature(function)
    except ValueError:  # a built-in
        return False
    takes = "config" in list(signature.parameters)[1:]
    try:
        signature.bind(None, **({"config": None} if takes else {}))
    except TypeError:
        raise InputError(
            f"{name}{signature} must take one argument, the case's input. "
            "If it builds the agent, pass what it returns"
        ) from None
    return takes
