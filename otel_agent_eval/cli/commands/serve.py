"""`serve`: receives OTLP into the store."""

import logging
import os
import re
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Annotated

import typer

from otel_agent_eval.cli.options import (
    DEFAULT_DATABASE,
    DatabaseOption,
    DetectorOption,
    FeedbackOption,
    JudgeOption,
)
from otel_agent_eval.conventions.environment import SECRET_VARIABLE, TOKEN_VARIABLE
from otel_agent_eval.model import InputError
from otel_agent_eval.monitoring.alerts.rules import DEFAULT_WINDOW, parse

WEBHOOK_VARIABLE = "OTEL_AGENT_EVAL_ALERT_WEBHOOK"


def command(
    database: DatabaseOption = DEFAULT_DATABASE,
    host: Annotated[
        str, typer.Option(help="The address to listen on. Any but loopback needs a key.")
    ] = "127.0.0.1",
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="For OTLP/HTTP and the dashboard; 0 picks one.")
    ] = 4318,
    grpc_port: Annotated[
        int, typer.Option(min=0, max=65535, help="For OTLP/gRPC; 0 picks one.")
    ] = 4317,
    token: Annotated[
        str | None,
        typer.Option(envvar=TOKEN_VARIABLE, help="An admin key, beside those of `keys create`."),
    ] = None,
    oidc_issuer: Annotated[
        str | None,
        typer.Option(metavar="URL", help="Have people sign in at this OpenID Connect provider."),
    ] = None,
    oidc_client_id: Annotated[
        str | None,
        typer.Option(
            metavar="ID", help=f"This server's id there. Its secret is {SECRET_VARIABLE}."
        ),
    ] = None,
    people: Annotated[
        Path | None,
        typer.Option(help="A file of who may sign in: an address or a domain, then a role."),
    ] = None,
    feedback: FeedbackOption = None,
    detector: DetectorOption = None,
    judge: JudgeOption = "local",
    feedback_sampling: Annotated[
        float, typer.Option(min=0, max=1, help="The share of records that --feedback scores.")
    ] = 1.0,
    send_scores: Annotated[
        str | None,
        typer.Option(metavar="URL", help="Also send those scores here as OTLP, such as to Jaeger."),
    ] = None,
    alert: Annotated[
        list[str] | None,
        typer.Option(
            metavar="RULE",
            help="Trouble to watch for, such as 'groundedness<0.8', 'error_rate>5% over 15m', "
            "'false_success>2%', 'thumbs<0.7', 'latency_p95_ms>8000' or 'cost_usd>0.02'. "
            "May be repeated.",
        ),
    ] = None,
    alert_window: Annotated[
        str, typer.Option(metavar="TIME", help="The window of a rule that has no `over`.")
    ] = DEFAULT_WINDOW,
    alert_webhook: Annotated[
        str | None,
        typer.Option(
            metavar="URL",
            envvar=WEBHOOK_VARIABLE,
            help="Post alerts here: Slack, Discord, Teams or your own.",
        ),
    ] = None,
    alert_problems: Annotated[
        bool, typer.Option("--alert-problems", help="Also post each new or regressed problem.")
    ] = False,
    alert_with_text: Annotated[
        bool,
        typer.Option("--alert-with-text", help="Post the worst questions and answers too."),
    ] = False,
    dashboard_url: Annotated[
        str | None,
        typer.Option(metavar="URL", help="Where people reach this server, for sign-in and alerts."),
    ] = None,
    topics: Annotated[
        bool, typer.Option("--topics", help="Give new records their topics as they come.")
    ] = False,
) -> None:
    """Receive OTLP over HTTP and gRPC, show the dashboard, and score and watch records."""
    from otel_agent_eval.monitoring.alerts.watcher import Watcher
    from otel_agent_eval.monitoring.alerts.webhook import Webhook, checked_url
    from otel_agent_eval.monitoring.problems.notices import Notifier
    from otel_agent_eval.monitoring.topics.updating import in_background
    from otel_agent_eval.scoring.loader import detectors_named, feedbacks_named
    from otel_agent_eval.scoring.online import OnlineScorer
    from otel_agent_eval.server.runner import Listening, SignIn, serve
    from otel_agent_eval.service import local

    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    store = local(database).store
    if send_scores is not None and not feedback:
        raise InputError("--send-scores sends the scores of --feedback: name a feedback too")
    wants_posts = alert_with_text or alert_webhook not in (None, os.getenv(WEBHOOK_VARIABLE))
    if wants_posts and not (alert or alert_problems):
        raise InputError("there is no alert to post: give a rule with --alert, or --alert-problems")
    if alert_problems and alert_webhook is None:
        raise InputError(f"--alert-problems needs a webhook: set {WEBHOOK_VARIABLE}")
    rules = [parse(text, alert_window) for text in alert or ()]
    webhook = None if alert_webhook is None else Webhook(alert_webhook, with_text=alert_with_text)
    watcher = Watcher(store, rules, webhook)
    notices = None
    if alert_problems and webhook:
        notices = Notifier(store, webhook, lambda: watcher.dashboard).job
    public_url = dashboard_url and checked_url(dashboard_url, "--dashboard-url").rstrip("/")
    sign_in = None
    if oidc_issuer and oidc_client_id and people:
        secret = os.getenv(SECRET_VARIABLE, "").strip()
        sign_in = SignIn(oidc_issuer, oidc_client_id, secret, people, public_url or None)
    elif (oidc_issuer, oidc_client_id, people) != (None, None, None):
        raise InputError("sign-in needs all of --oidc-issuer, --oidc-client-id and --people")
    grouping = in_background(store) if topics else None
    feedbacks = feedbacks_named(feedback, judge=judge) if feedback else []
    for rule in rules:
        if rule.is_floor and any(
            f.name == rule.feedback and not f.higher_is_better for f in feedbacks
        ):
            raise InputError(
                f"--alert '{rule}' would fire when all is well, since lower is better. "
                f"Write the trouble: '{rule.name}>{rule.bound:g}'"
            )
    if send_scores is not None:
        _send_scores_to(send_scores)

    scorer = None
    if feedbacks or detector:
        detectors = detectors_named(detector)
        scorer = OnlineScorer(store.path, feedbacks, feedback_sampling, detectors=detectors)

    @contextmanager
    def background() -> Iterator[None]:
        with ExitStack() as stack:
            if rules:
                scored = [each.name for each in feedbacks]
                watcher.warn_of_unknown_names(scored, has_detectors=bool(detector))
            stack.enter_context(watcher.running())
            for job in (scorer, grouping, notices):
                if job:
                    stack.callback(job.start().close)
            yield

    def announce(url: str, grpc_address: str) -> None:
        print(f"Store:      {store.path}\nDashboard:  {url}")
        # A link cannot point to 0.0.0.0.
        named = re.sub(r"//(0\.0\.0\.0|\[::\]):", f"//{socket.gethostname()}:", url)
        watcher.dashboard = public_url or named
        if rules:
            print(f"Alerts:     {', '.join(watcher.rules)}")
        print(f"OTLP/HTTP:  {url}/v1/traces\nOTLP/gRPC:  {grpc_address}", flush=True)

    where = Listening(
        host=host, port=port, grpc_port=grpc_port, token=(token or "").strip(), sign_in=sign_in
    )
    serve(
        store,
        where,
        announce=announce,
        beside=background,
        scorer=scorer,
        watcher=watcher,
        jobs=(grouping, notices),
    )


def _send_scores_to(url: str) -> None:
    """Does not call `configure`, which would also trace a feedback's own calls."""
    from otel_agent_eval.conventions.redaction import Redactor
    from otel_agent_eval.instrumentation.exporting import endpoint_destination
    from otel_agent_eval.instrumentation.pipeline import pipeline

    try:
        destination = endpoint_destination(url, Redactor())
    except ValueError as error:
        raise InputError(str(error).replace("endpoint=", "--send-scores")) from error
    pipeline.replace(None, Redactor(), [destination])
