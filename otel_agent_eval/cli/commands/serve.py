"""`serve`: receives OTLP into the store."""

import logging
from contextlib import AbstractContextManager, closing, nullcontext
from typing import Annotated

import typer

from otel_agent_eval.cli.options import (
    DEFAULT_DATABASE,
    DatabaseOption,
    FeedbackOption,
    JudgeOption,
)
from otel_agent_eval.model import InputError
from otel_agent_eval.server import TOKEN_VARIABLE


def command(
    database: DatabaseOption = DEFAULT_DATABASE,
    host: Annotated[
        str, typer.Option(help="The address to listen on. Any but loopback needs a token.")
    ] = "127.0.0.1",
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="For OTLP/HTTP and the dashboard; 0 picks one.")
    ] = 4318,
    grpc_port: Annotated[
        int, typer.Option(min=0, max=65535, help="For OTLP/gRPC; 0 picks one.")
    ] = 4317,
    token: Annotated[
        str | None, typer.Option(envvar=TOKEN_VARIABLE, help="What every request must present.")
    ] = None,
    feedback: FeedbackOption = None,
    judge: JudgeOption = "local",
    feedback_sampling: Annotated[
        float, typer.Option(min=0, max=1, help="The share of records that --feedback scores.")
    ] = 1.0,
    send_scores: Annotated[
        str | None,
        typer.Option(metavar="URL", help="Also send those scores here as OTLP, such as to Jaeger."),
    ] = None,
) -> None:
    """Receive OTLP over HTTP and gRPC, show the dashboard, and with --feedback score records."""
    from otel_agent_eval.scoring.named import feedbacks_named
    from otel_agent_eval.scoring.online import OnlineScorer
    from otel_agent_eval.server.running import Listening, serve
    from otel_agent_eval.store import Store

    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    store = Store(database)
    if send_scores is not None and not feedback:
        raise InputError("--send-scores sends the scores of --feedback: name a feedback too")
    feedbacks = feedbacks_named(feedback, judge=judge) if feedback else []
    if send_scores is not None:
        _send_scores_to(send_scores)

    scorer = OnlineScorer(store.path, feedbacks, feedback_sampling) if feedbacks else None

    def scoring() -> AbstractContextManager[object]:
        return closing(scorer.start()) if scorer else nullcontext()

    def announce(url: str, grpc_address: str) -> None:
        print(f"Store:      {store.path}\nDashboard:  {url}")
        print(f"OTLP/HTTP:  {url}/v1/traces\nOTLP/gRPC:  {grpc_address}", flush=True)

    where = Listening(host=host, port=port, grpc_port=grpc_port, token=(token or "").strip())
    serve(store, where, announce=announce, beside=scoring, scorer=scorer)


def _send_scores_to(url: str) -> None:
    """Less than `configure` does, which would also trace a feedback's own calls."""
    from otel_agent_eval.conventions.redaction import Redactor
    from otel_agent_eval.instrumentation.exporting import endpoint_destination
    from otel_agent_eval.instrumentation.pipeline import pipeline

    try:
        destination = endpoint_destination(url, Redactor())
    except ValueError as error:
        raise InputError(str(error).replace("endpoint=", "--send-scores")) from error
    pipeline.replace(None, Redactor(), [destination])
