"""`replay`: runs stored records through a changed agent, with its tools answered from them."""

import asyncio
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Unpack

from langchain_core.callbacks import BaseCallbackHandler
from langgraph.types import Interrupt

from otel_agent_eval.conventions import keys
from otel_agent_eval.conventions.payloads import to_text
from otel_agent_eval.experiments import persistence
from otel_agent_eval.experiments.cases import RESUMES, TRACE_ID, Case, case_fields, is_simulation
from otel_agent_eval.experiments.datasets import Dataset
from otel_agent_eval.experiments.evaluation import Options, aevaluate, evaluate
from otel_agent_eval.experiments.inputs import RecordedInput, recorded_input
from otel_agent_eval.experiments.playback import patches, scope
from otel_agent_eval.experiments.playback.player import Player, ReplayError, is_masked
from otel_agent_eval.experiments.report import Report
from otel_agent_eval.experiments.resumed_turns import whole_turn
from otel_agent_eval.experiments.running.attempts import Attempt, RunSettings
from otel_agent_eval.experiments.running.recorded_turn import RecordedTurn
from otel_agent_eval.experiments.running.targets import Agent, Target, note_output
from otel_agent_eval.experiments.runs import Run, missing_feedbacks
from otel_agent_eval.feedback.definition import Feedback, as_feedbacks
from otel_agent_eval.instrumentation.pipeline import pipeline
from otel_agent_eval.model import InputError, Trace
from otel_agent_eval.model.conversation import parsed_json
from otel_agent_eval.scoring.batch import score_records
from otel_agent_eval.store import Store
from otel_agent_eval.tabular.terminal import one_line

Records = Iterable[Trace | str | Case] | Trace | str


def replay(
    target: Any, records: Records, *, live: Collection[str] = (), **options: Unpack[Options]
) -> Report:
    """Runs stored records through a changed agent, with the same input and history.

    Models run for real, and so does all code in plain nodes, with its side effects. Tools and
    retrievers answer from the record. A call that was not recorded is not made, and fails the run.

    Args:
        target: A compiled graph or a function.
        records: Traces, their ids, or cases that were made from them.
        live: The names of the tools and retrievers that run for real.
        **options: Any option of `evaluate`. The feedbacks also score the original runs.

    Returns:
        The report of the new runs. Its `original` is the report of the recorded ones.

    Raises:
        InputError: An id is unknown, or an option is invalid.

    Example:
        report = oae.replay(graph, [trace_id], feedbacks=[feedback.groundedness()], version="v3")
        print(oae.compare(report.original, report))
    """
    replayed, cases, options = _prepared(target, records, live, options)
    return _with_originals_scored(evaluate(replayed, cases, **options), cases, options)


async def areplay(
    target: Any, records: Records, *, live: Collection[str] = (), **options: Unpack[Options]
) -> Report:
    """Like `replay`, but runs the agent's coroutines on the running event loop.

    Args:
        target: A compiled graph or a function.
        records: Traces, their ids, or cases that were made from them.
        live: The names of the tools and retrievers that run for real.
        **options: Any option of `evaluate`.

    Returns:
        The report of the new runs.

    Raises:
        InputError: As for `replay`.

    Example:
        report = await oae.areplay(graph, traces, version="v3", concurrency=8)
    """
    replayed, cases, options = await asyncio.to_thread(_prepared, target, records, live, options)
    report = await aevaluate(replayed, cases, **options)
    return await asyncio.to_thread(_with_originals_scored, report, cases, options)


@dataclass(frozen=True)
class _Record:
    parts: list[Trace]  # several, if the run paused for an approval
    given: RecordedInput | None
    problem: str | None = None  # why it cannot be replayed

    @property
    def questions(self) -> set[str]:
        outputs = (parsed_json(s.output) for part in self.parts for s in part.spans if s.paused)
        asked = (each.get("interrupt", ()) for each in outputs if isinstance(each, dict))
        return {to_text(question) for questions in asked for question in questions}


class _Replay(Target):
    kind = "replay"

    def __init__(self, agent: Agent, records: dict[str, _Record], live: frozenset[str]) -> None:
        # A replayed thread must not reach the user's own checkpointer.
        has_checkpointer = agent.graph is not None and agent.graph.checkpointer
        super().__init__(agent.in_memory() if has_checkpointer else agent)
        self._records, self._live = records, live

    def check(self, case: Case, run_settings: RunSettings) -> None:
        """A record that does not fit fails its own run, and the others go on."""

    def run(self, attempt: Attempt) -> None:
        record = self._records[attempt.case.id]
        if record.problem:
            attempt.root.set_payload(keys.RECORD_INPUT, record.parts[-1].input)
            raise ReplayError(record.problem)
        player = Player(record.parts, self._live, attempt)
        attempt.notes += self._notes_on_input(record)
        attempt.add_callback(_StopAfterRefusal(player))
        value = self.begin(attempt)
        try:
            with scope.playing(player, attempt.thread_id):
                if self.agent.graph is None:
                    result = self.agent.call(value, attempt)
                else:
                    result = _ReplayedTurn(self.agent, attempt, record, player).run(value)
        except Exception:
            if player.failure is None:
                raise
        if player.failure is not None:
            raise player.failure
        note_output(attempt.root, result)

    def _notes_on_input(self, record: _Record) -> Iterator[str]:
        given = record.given
        assert given is not None
        if any(is_masked(span, keys.INPUT) for span in given.spans):
            yield "the input is masked in the record, and was used so"
        if given.starts_at_pause:
            yield "the record of the part before the approval was not found"
        if given.resumes and self.agent.graph is None:
            yield "the recorded approval can be given only to a graph, and the target is a function"


class _ReplayedTurn(RecordedTurn):
    def __init__(self, agent: Agent, attempt: Attempt, record: _Record, player: Player) -> None:
        super().__init__(agent, attempt)
        self._record, self._player, self._root = record, player, attempt.root

    def run(self, value: Any) -> Any:
        result = super().run(value)
        is_paused, was_paused = keys.PAUSED in self._root.attributes, self._record.parts[-1].paused
        if is_paused and not was_paused:
            self._player.note("it stopped at an interrupt that the record has no answer to")
        elif not is_paused and (self.unused_answers or (was_paused and self._record.questions)):
            self._player.note("it did not ask for an approval that the recorded run asked for")
        return result

    def may_answer(self, interrupts: list[Interrupt], answers: list[Any]) -> bool:
        known = self._record.questions
        if known and (new := [q for each in interrupts if (q := to_text(each.value)) not in known]):
            if self._player.live:  # a real tool must not run on an approval that nobody gave
                return False
            self._player.note(
                f'the recorded approval answered another question: "{one_line(new[0])}"'
            )
        if any(answer != answers[0] for answer in answers):
            self._player.note("unlike answers to parallel interrupts were given in recorded order")
        return True


class _StopAfterRefusal(BaseCallbackHandler):
    """An agent that catches the error would go on calling its model, for a run that has failed."""

    run_inline = raise_error = True

    def __init__(self, player: Player) -> None:
        self._player = player

    def _stop(self, *args: Any, **details: Any) -> None:
        if self._player.failure is not None:
            raise ReplayError(str(self._player.failure))

    on_chain_start = on_chat_model_start = on_llm_start = on_tool_start = _stop


def _prepared(
    target: Any, records: Records, live: Collection[str], options: Options
) -> tuple[_Replay, Dataset, Options]:
    names = [live] if isinstance(live, str) else live
    if not isinstance(names, Iterable) or not all(isinstance(name, str) for name in names):
        raise InputError(f'live= takes the names of tools, such as ["search"], not {live!r:.80}')
    if isinstance(target, Target):
        raise InputError("replay() takes the agent itself: a compiled graph or a function")
    agent, store = Agent(target), persistence.store_at(options.get("database")).create()
    traces, cases = _traces_and_cases(store, records)
    found = {
        trace_id: _record(whole_turn(trace, store), as_state=agent.graph is not None)
        for trace_id, trace in traces.items()
    }
    apps = {trace.app for trace in traces.values()}
    if len(apps) == 1 and options.get("app") is None:
        options = {**options, "app": apps.pop()}
    options = {**options, "feedbacks": as_feedbacks(options.get("feedbacks", ()))}
    patches.install()
    dataset = Dataset(_case(key, record, cases.get(key)) for key, record in found.items())
    return _Replay(agent, found, frozenset(names)), dataset, options


def _traces_and_cases(store: Store, records: Records) -> tuple[dict[str, Trace], dict[str, Any]]:
    """Both by trace id. Traces that the store lacks are added, for `compare` to read."""
    if isinstance(records, Trace | str | Case):
        records = [records]
    if not isinstance(records, Iterable) or not (given := list(records)):
        raise InputError("there is no record to replay: pass traces, their ids, or cases of them")
    pipeline.force_flush()
    ids = list(map(_trace_id, given))
    known = {trace.trace_id: trace for trace in store.traces(ids)}
    traces, cases = {}, {}
    for trace_id, each in zip(ids, given, strict=True):
        trace = each if isinstance(each, Trace) else known.get(trace_id) or store.trace(trace_id)
        traces[trace.trace_id] = trace
        if isinstance(each, Case):
            cases[trace.trace_id] = each
    new = (each for each in given if isinstance(each, Trace) and each.trace_id not in known)
    store.add_spans(span for trace in new for span in trace.spans)
    return traces, persistence.cases_of(store, traces) | cases


def _trace_id(record: object) -> str:
    if isinstance(record, Case):
        if not isinstance(found := record.metadata.get(TRACE_ID), str):
            raise InputError(f"the case {record.id} was not made from a record: it has no trace_id")
        return found
    if not isinstance(found := record.trace_id if isinstance(record, Trace) else record, str):
        raise InputError(f"a record is a Trace, its id, or a case made from it, not {record!r:.60}")
    return found


def _record(parts: list[Trace], *, as_state: bool) -> _Record:
    if is_simulation(parts[0]):
        return _Record(parts, None, "a simulation is run again from Case.from_record(trace)")
    try:
        given, *later = (recorded_input(part, as_state=as_state) for part in parts)
    except InputError:
        return _Record(parts, None, "the record's input was not captured")
    given = replace(given, resumes=[each for part in (given, *later) for each in part.resumes])
    problem = "the record's input or history was cut at max_payload" if given.is_cut else None
    return _Record(parts, given, problem)


def _case(trace_id: str, record: _Record, known: Case | None) -> Case:
    """It has the record's id, and expects only what a case of that record did."""
    given = record.given or RecordedInput(record.parts[-1].input or "", ())
    metadata = {k: v for k, v in (known.metadata if known else {}).items() if k != RESUMES}
    metadata |= {TRACE_ID: trace_id} | ({RESUMES: given.resumes} if given.resumes else {})
    return replace(known or Case(""), input=given.value, metadata=metadata, id=trace_id)


def _with_originals_scored(report: Report, dataset: Dataset, options: Options) -> Report:
    feedbacks, cases = as_feedbacks(options.get("feedbacks", ())), {c.id: c for c in dataset}

    def unscored(run: Run) -> list[Feedback]:
        missing = missing_feedbacks(run, feedbacks)
        if case_fields(cases[run.trace_id]).keys() - {"id", "input", "metadata"}:
            return feedbacks  # a stored score may be against another expectation
        return [f for f in feedbacks if f in missing or run.scores[f.name].status != "ok"]

    if not feedbacks:
        return report
    finished = [run for run in report.original.runs if run.status == "ok"]
    todo = {run.trace_id: missing for run in finished if (missing := unscored(run))}
    score_records(report.store, todo, cases=cases)
    return report
