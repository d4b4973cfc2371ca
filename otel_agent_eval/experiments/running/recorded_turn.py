"""Runs a graph on a case from a record: with its thread's state, and through its approvals."""

from typing import TYPE_CHECKING, Any

from langgraph.types import Command, Interrupt

from otel_agent_eval.conventions import keys
from otel_agent_eval.conventions.payloads import fields_of
from otel_agent_eval.experiments.cases import RESUMES
from otel_agent_eval.experiments.running import graphs
from otel_agent_eval.experiments.running.attempts import Attempt

if TYPE_CHECKING:
    from otel_agent_eval.experiments.running.targets import Agent


class RecordedTurn:
    def __init__(self, agent: "Agent", attempt: Attempt) -> None:
        self._agent, self._attempt = agent, attempt
        self._resumes: list[list[Any]] = attempt.case.metadata.get(RESUMES, [])
        self.unused_answers = 0

    def run(self, value: Any) -> Any:
        graph = self._agent.graph
        assert graph is not None
        agent = self._agent.calling(graphs.taking(graph, value))
        if self._resumes and not hasattr(graph.checkpointer, "put"):
            agent = agent.in_memory()
        result = agent.call(value, self._attempt)
        self.unused_answers = len(self._resumes)
        for answers in self._resumes:
            assert agent.graph is not None
            interrupts = list((fields_of(result) or {}).get("__interrupt__", ()))
            is_paused = interrupts or agent.graph.get_state(self._attempt.config).next
            if not is_paused or (
                interrupts and not (answers and self.may_answer(interrupts, answers))
            ):
                break
            self.unused_answers -= 1
            self._forget_the_pause()
            by_id = {each.id: answer for each, answer in zip(interrupts, answers, strict=False)}
            result = agent.call(Command(resume=by_id) if by_id else None, self._attempt)
        return result

    def may_answer(self, interrupts: list[Interrupt], answers: list[Any]) -> bool:
        return True

    def _forget_the_pause(self) -> None:
        for key in (keys.PAUSED, keys.RECORD_OUTPUT):
            self._attempt.root.attributes.pop(key, None)
