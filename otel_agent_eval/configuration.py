"""`configure`: switches tracing on, and says where the spans go."""

import atexit
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any
from uuid import UUID

from opentelemetry import trace
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SpanExporter

from otel_agent_eval.conventions import keys
from otel_agent_eval.conventions.environment import default_database, local_path
from otel_agent_eval.conventions.open_steps import HUNG_AFTER_SECONDS
from otel_agent_eval.conventions.prices import (
    checked_prices,
    prices_in_environment,
    set_configured_prices,
)
from otel_agent_eval.conventions.record_text import Picker
from otel_agent_eval.conventions.redaction import Redactor
from otel_agent_eval.instrumentation.exporting import (
    endpoint_destination,
    endpoint_in_environment,
    exporter_destination,
)
from otel_agent_eval.instrumentation.pipeline import pipeline
from otel_agent_eval.instrumentation.sampling import default_sampler
from otel_agent_eval.instrumentation.settings import (
    DEFAULT_MAX_PAYLOAD,
    DEFAULT_SHOW_OPEN_AFTER,
    Settings,
    checked_attribution,
)
from otel_agent_eval.model import InputError

if TYPE_CHECKING:
    from otel_agent_eval.scoring.online import OnlineScorer

_SCORING_AT_EXIT_SECONDS = 10

_scorers: dict[int, "OnlineScorer"] = {}  # by process: a forked child leaves scoring to its parent


def configure(
    *,
    app: str | None = None,
    version: str | None = None,
    environment: str | None = None,
    user_id: str | int | UUID | None = None,
    tags: Sequence[str] | None = None,
    metadata: Mapping[str, Any] | None = None,
    database: str | os.PathLike[str] | None = None,
    endpoint: str | None = None,
    exporters: Iterable[SpanExporter] | None = None,
    input: Picker | None = None,
    output: Picker | None = None,
    run_name: str | None = None,
    mask: Callable[[str], str] | None = None,
    capture_content: bool = True,
    max_payload: int = DEFAULT_MAX_PAYLOAD,
    show_open_after: float | None = DEFAULT_SHOW_OPEN_AFTER,
    hung_after: float = HUNG_AFTER_SECONDS,
    feedbacks: Iterable[Callable[..., Any]] | None = None,
    feedback_sampling: float = 1.0,
    detectors: Iterable[Callable[..., Any]] | None = None,
    prices: Mapping[str, Mapping[str, float]] | None = None,
) -> None:
    """Traces every graph in this process from now on. A second call replaces the first.

    Spans go to each of `database`, `endpoint` and `exporters` that is given. With none of them,
    they go to `OTEL_EXPORTER_OTLP_ENDPOINT` if that is set, and otherwise to `traces.duckdb`.

    Args:
        app: The agent's name.
        version: Its version. The leaderboard has a row for each version of an app.
        environment: A label such as `"prod"`.
        user_id: The user of every record. `record()` or a graph's config can name another.
        tags: Tags for every record. `record()` and a graph's config add to them.
        metadata: Metadata for every record. `record()` and a graph's config add to it.
        database: The path of a store to write to.
        endpoint: An OTLP address to send to.
        exporters: OpenTelemetry span exporters to send to.
        input: Where the question is: a key of the state, or a function of the state.
        output: Where the answer is: a key of the state, or a function of the state.
        run_name: The graph or function that a record is about, if a request runs several.
        mask: A function that rewrites each captured text, after secrets have been masked.
        capture_content: With False, no text is kept: only names, timings and tokens.
        max_payload: The most characters kept of each field.
        show_open_after: The seconds after which a step that has not ended shows in its record.
            With None, a step shows only once it has ended.
        hung_after: The seconds with no progress after which a run gets the cause `hung`.
        feedbacks: Feedbacks that score the app's stored records in the background.
        feedback_sampling: The share of the records that they score.
        detectors: Your own detectors, which examine the app's stored records in the background.
        prices: Dollars for a million tokens of your own models, such as `{"my-model": {"input":
            0.5, "output": 1.5}}`.

    Raises:
        InputError: The store's path or a price is invalid, or there are `feedbacks` or
            `detectors` but no store.
        TypeError: An option has the wrong type.

    Example:
        oae.configure(app="shop", version="v2", database="traces.duckdb")
    """
    from otel_agent_eval.instrumentation.callbacks import listen  # LangChain is slow to import

    settings = Settings(
        app=app,
        version=version,
        attribution=checked_attribution(user_id, environment, tags, metadata),
        input=input,
        output=output,
        run_name=run_name,
        capture_content=capture_content,
        max_payload=max_payload,
        show_open_after=show_open_after,
        hung_after=hung_after,
    )
    own_prices = prices_in_environment() | checked_prices({} if prices is None else prices)
    if not (mask is None or callable(mask)):
        raise TypeError(f"mask= must be a function from text to text, not {mask!r}")
    if isinstance(exporters, SpanExporter):
        raise TypeError("exporters= is a list: exporters=[exporter]")

    def redactor() -> Redactor:  # one each, since they run on different threads
        return Redactor(mask, capture_content=capture_content)

    destinations = [exporter_destination(exporter, redactor()) for exporter in exporters or ()]
    is_unnamed = database is None and endpoint is None and exporters is None
    if endpoint is not None or (is_unnamed and endpoint_in_environment()):
        destinations.append(endpoint_destination(endpoint, redactor()))
    elif is_unnamed:
        database = default_database()
    # Made absolute, since the agent may change its working directory.
    path = None if database is None else local_path(database)
    scorer = _scorer(path, feedbacks, detectors, feedback_sampling, app)
    if path is not None:
        from otel_agent_eval.scoring.store_destination import store_destination

        destinations.insert(0, store_destination(path, redactor()))

    _install_provider(app, version)
    listen()
    pipeline.replace(settings, redactor(), destinations)
    set_configured_prices(own_prices)  # now that the spans of earlier settings are stored
    if replaced := _scorers.pop(os.getpid(), None):
        replaced.close()
    if scorer:
        _scorers[os.getpid()] = scorer.start()


def _scorer(
    path: Path | None,
    feedbacks: Iterable[Callable[..., Any]] | None,
    detectors: Iterable[Callable[..., Any]] | None,
    sampling: float,
    app: str | None,
) -> "OnlineScorer | None":
    if feedbacks is None and detectors is None:
        return None
    from otel_agent_eval.scoring.online import OnlineScorer

    if path is None:
        kind, work = ("detector", "examine") if feedbacks is None else ("feedback", "score")
        raise InputError(
            f"{kind}s= {work}s the records of a store: pass database= too, "
            f"or {work} where the spans arrive, with `otel-agent-eval serve --{kind} NAME`"
        )
    return OnlineScorer(path, feedbacks or (), sampling, app=app, detectors=detectors or ())


@atexit.register
def _finish_scoring() -> None:
    """A short script gets its scores. What takes longer waits in the store for the next start."""
    if scorer := _scorers.pop(os.getpid(), None):
        scorer.close()
        pipeline.finish()
        scorer.catch_up(_SCORING_AT_EXIT_SECONDS)


def _install_provider(app: str | None, version: str | None) -> None:
    if not isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):
        return
    labels: dict[str, Any] = {keys.SERVICE_NAME: app, keys.SERVICE_VERSION: version}
    if os.environ.get("OTEL_SERVICE_NAME"):
        del labels[keys.SERVICE_NAME]
    resource = Resource.create({key: value for key, value in labels.items() if value})
    trace.set_tracer_provider(TracerProvider(default_sampler(), resource))
