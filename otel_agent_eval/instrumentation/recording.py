"""Gives a run's trace back to the code that ran it."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import Any
from uuid import UUID

from otel_agent_eval.conventions.reading import read_spans
from otel_agent_eval.conventions.record_text import Picker
from otel_agent_eval.conventions.redaction import configured_redactor
from otel_agent_eval.conventions.sdk import from_sdk
from otel_agent_eval.instrumentation.pipeline import Capture, captures, pipeline
from otel_agent_eval.instrumentation.settings import Settings, checked_attribution
from otel_agent_eval.model import Span, Trace


class Recording:
    """The runs of one `record()` block, masked as they are for any destination."""

    def __init__(self, capture: Capture) -> None:
        self._capture = capture
        self._redactor = configured_redactor()
        self._read: list[list[Span]] = []  # for each span of the capture

    @property
    def traces(self) -> list[Trace]:
        """All the runs, in the order in which they started."""
        for ended in self._capture.spans[len(self._read) :]:
            self._read.append(read_spans(self._redactor.span(from_sdk(ended))))
        by_trace = defaultdict(list)
        for span in chain.from_iterable(self._read):
            by_trace[span.trace_id].append(span)
        return sorted(map(Trace, by_trace.values()), key=lambda trace: trace.spans[0].start_ns)

    @property
    def trace(self) -> Trace:
        """The one run that was recorded. Raises LookupError if there was none, or several."""
        traces = self.traces
        if not traces:
            raise LookupError(
                "nothing was recorded: no graph or @instrument function ended inside the "
                "record() block, or OTEL_SDK_DISABLED is set"
            )
        if len(traces) > 1:
            raise LookupError(f"{len(traces)} runs were recorded; use recording.traces")
        return traces[0]


@contextmanager
def record(
    *,
    app: str | None = None,
    version: str | None = None,
    session_id: str | None = None,
    user_id: str | int | UUID | None = None,
    environment: str | None = None,
    tags: Sequence[str] | None = None,
    metadata: Mapping[str, Any] | None = None,
    input: Picker | None = None,
    output: Picker | None = None,
    run_name: str | None = None,
) -> Iterator[Recording]:
    """Keeps the traces of the runs that start in this block, in this thread or task.

    It needs no `configure()`. If there was one, the spans also go to its destinations, and the
    options given here replace its own for the block.

    Args:
        app: The agent's name.
        version: Its version.
        session_id: The conversation's id. By default it is the graph's `thread_id`.
        user_id: Who the runs are for.
        environment: A label such as `"prod"`.
        tags: Tags to add to those of `configure`.
        metadata: Metadata to add to that of `configure`.
        input: Where the question is: a key of the state, or a function of the state.
        output: Where the answer is: a key of the state, or a function of the state.
        run_name: The graph or function that a record is about, if a request runs several.

    Returns:
        A context manager that gives a `Recording`.

    Raises:
        TypeError: An option has the wrong type.

    Example:
        with oae.record() as recording:
            graph.invoke({"question": "When does the ferry leave?"})
        recording.trace.output
    """
    from otel_agent_eval.instrumentation.callbacks import listen  # LangChain is slow to import

    outer = pipeline.recording_settings() or pipeline.configured or Settings()
    options = {
        "app": app,
        "version": version,
        "session_id": session_id,
        "attribution": outer.attribution
        | checked_attribution(user_id, environment, tags, metadata),
        "input": input,
        "output": output,
        "run_name": run_name,
    }
    given = {name: value for name, value in options.items() if value is not None}
    capture = Capture(dataclasses.replace(outer, **given))  # type: ignore[arg-type]
    listen()
    pipeline.join()
    captures.set((*captures.get(), capture))
    try:
        yield Recording(capture)
    finally:
        # Not `reset`: a generator may end in another context, or out of order with another one.
        captures.set(tuple(each for each in captures.get() if each is not capture))
