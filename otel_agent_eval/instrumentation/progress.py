"""Reports the steps that have been open for a while, so that a slow or hung run can be seen.

A thread looks at the open spans now and then, so a quick run pays nothing.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any

from opentelemetry.sdk.trace import ReadableSpan

from otel_agent_eval.background import Repeating
from otel_agent_eval.conventions import keys, open_steps
from otel_agent_eval.conventions.redaction import sdk_attributes
from otel_agent_eval.instrumentation.span_log import Reported, SpanLog

Logs = Mapping[int, tuple[SpanLog, ...]]  # by open span: the logs that hold it, outermost first

_LOOK_SECONDS = (0.01, 1.0)  # the least and the most between looks
# So that the notice of a run's end gives its record no other label, and is pruned with it.
_LABELS = (keys.SPAN_TYPE, keys.IS_ENTRY, keys.APP, keys.VERSION, keys.SESSION_ID, keys.USER_ID)


class Reporter:
    def __init__(
        self,
        logs: Logs,
        send: Callable[[ReadableSpan], None],
        show_after: float,
        hung_after: float,
    ) -> None:
        self._logs, self._send = logs, send
        self._show_after, self._hung_after = show_after, hung_after
        seconds = min(max(show_after / 3, _LOOK_SECONDS[0]), _LOOK_SECONDS[1])
        self._loop = Repeating(
            self._look, seconds=seconds, failure="open steps are not being shown", longest_rest=5
        ).start(after=seconds)

    def close(self) -> None:
        self._loop.close(0)

    def report_end(self, log: SpanLog) -> None:
        """A Collector may sample a run's spans out, and its reports would then stand for ever."""
        if log.reported and (entry := log.reported.entry):
            given = entry.attributes or {}
            labels = {key: given[key] for key in _LABELS if key in given}
            self._send(_report(entry, labels | {keys.OPEN_STATE: open_steps.ENDED}, time.time_ns()))

    def report_death(self) -> None:
        """When the process is about to end, every open step counts, however young."""
        self._loop.closed.set()
        for run, steps in self._runs(time.time_ns()).items():
            self._report(run, steps, open_steps.WAITING if _is_waiting(run) else open_steps.KILLED)

    def _look(self) -> None:
        now = time.monotonic()
        for run, steps in self._runs(time.time_ns() - self._show_after * 1e9).items():
            last = run.reported = run.reported or Reported()
            progress = len(run.open), sum(log.progress for log in set(steps.values()))
            if progress != last.progress:
                last.progress, last.progress_at = progress, now
            is_stalled = now - last.progress_at > self._hung_after
            state = open_steps.STALLED if is_stalled else open_steps.RUNNING
            state = open_steps.WAITING if _is_waiting(run) else state
            # A heartbeat repeats every step, in case an earlier report was lost.
            is_due = state == open_steps.RUNNING and now - last.at >= open_steps.HEARTBEAT_SECONDS
            if is_due or state != last.state or not last.span_ids.issuperset(steps):
                last.at, last.state, last.span_ids = now, state, set(steps)
                self._report(run, steps, state)

    def _runs(self, began_by_ns: float) -> dict[SpanLog, dict[int, SpanLog]]:
        """The open steps of each outermost run, each with the log that describes it."""
        runs: dict[SpanLog, dict[int, SpanLog]] = defaultdict(dict)
        for span_id, logs in dict(self._logs).items():
            span = logs[-1].open.get(span_id)
            if span and span.context.trace_flags.sampled and (span.start_time or 0) <= began_by_ns:
                runs[logs[0]][span_id] = logs[-1]
        return runs

    def _report(self, run: SpanLog, steps: dict[int, SpanLog], state: str) -> None:
        """It takes no lock, since the agent may be stopped while it holds one."""
        now, marks = time.time_ns(), {keys.OPEN_STATE: state}
        if process := open_steps.this_process():
            marks[keys.PROCESS] = process
        for span_id, log in steps.items():
            span, pending = log.open.get(span_id), dict(log.pending.get(span_id, ()))
            labels = log.labels() if keys.IS_ENTRY in pending else {}
            if span and span.end_time is None:
                report = _report(span, labels | sdk_attributes(span) | pending | marks, now)
                if run.reported and log is run and keys.IS_ENTRY in pending:
                    run.reported.entry = run.reported.entry or span
                self._send(report)


def _is_waiting(run: SpanLog) -> bool:
    """The caller may keep a paused graph's stream open until someone answers."""
    described = list(run.pending.values())
    is_paused = any(keys.PAUSED in each for each in described)
    return is_paused and not any(keys.IS_NODE in each for each in described)


def _report(span: ReadableSpan, attributes: dict[str, Any], now: int) -> ReadableSpan:
    return ReadableSpan(
        name=span.name,
        context=span.context,
        parent=span.parent,
        resource=span.resource,
        attributes=attributes,
        kind=span.kind,
        start_time=span.start_time,
        end_time=span.end_time or max(now, span.start_time or 0),
        instrumentation_scope=span.instrumentation_scope,
    )
