"""The help desk as its owner watches it: users, thumbs, the guard, alerts and topics."""

import json
import os
import re
import secrets
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from http.client import HTTPConnection
from typing import Any

from otel_agent_eval.conventions.environment import TOKEN_VARIABLE
from otel_agent_eval.demo.narration import Narrator
from otel_agent_eval.model import InputError
from otel_agent_eval.monitoring.alerts import measurements, rules
from otel_agent_eval.monitoring.topics import updating
from otel_agent_eval.store import Store
from otel_agent_eval.store.queries import Queries
from otel_agent_eval.tabular.terminal import text_table

_APP = "help-desk"
_RULES = ("groundedness<0.99", "groundedness<0.8")
_BY_PLAN = f"/api/leaderboard?app={_APP}&group=metadata.plan"
_DISLIKED = f"/api/records?app={_APP}&rated=bad&source=user&limit=3"
_GUARDED = f"/api/records?app={_APP}&tag=beta&limit=1"


def show(narrator: Narrator, store: Store) -> None:
    _show_through_the_api(narrator, store)
    _show_alerts(narrator, store)
    _show_topics(narrator, store)


def _show_alerts(narrator: Narrator, store: Store) -> None:
    """Only measures the rules, so that the store's real alerts stay as they are."""
    narrator.heading("With `serve --alert RULE`, an alert fires once its whole interval is bad")
    rows = [
        [str(rule), str(found), found.is_breach]
        for rule in map(rules.parse, _RULES)
        for subject, found in measurements.read(Queries(store), rule, datetime.now(UTC)).items()
        if subject.app == _APP
    ]
    narrator.show(text_table(("rule", "now", "fires"), rows))


def _show_topics(narrator: Narrator, store: Store) -> None:
    narrator.heading("The topics with most failures. The first run downloads a model of 480 MB")
    try:
        updating.update(store)
    except InputError as error:  # the extra is not installed
        narrator.say(f"Left out, since {error}")
        return
    topics = Queries(store).rows(
        "ranked_topics", app=_APP, version=None, since=None, size=3, skip=0
    )
    rows = [[each["name"], each["n_records"], each["n_failures"]] for each in topics]
    narrator.show(text_table(("topic", "records", "failures"), rows))


def _show_through_the_api(narrator: Narrator, store: Store) -> None:
    with _api(store) as get:
        narrator.heading(f"Each plan's scores and thumbs: GET {_BY_PLAN}")
        columns = ("group", "feedback", "mean", "ci_low", "ci_high", "n_ok")
        rows = [
            r for r in get(_BY_PLAN)["leaderboard"] if r["feedback"] in ("groundedness", "thumbs")
        ]
        narrator.show(text_table(columns, [[row[name] for name in columns] for row in rows]))

        narrator.heading(f"What users disliked: GET {_DISLIKED}")
        disliked = [
            [record["user_id"], record["output"], each["note"]]
            for record in get(_DISLIKED)["records"]
            for each in record["annotations"]
        ]
        narrator.show(text_table(("user", "answer", "note"), disliked))

        narrator.heading("For the users tagged beta, a guard checks each draft before it is sent")
        (guarded,) = get(_GUARDED)["records"]
        spans = get(f"/api/records/{guarded['trace_id']}")["spans"]
        checks = [
            [span["input"], json.loads(span["output"])["value"], span["input"] == guarded["output"]]
            for span in spans
            if span["name"] == "check groundedness"
        ]
        narrator.show(text_table(("draft", "groundedness", "sent"), checks))


@contextmanager
def _api(store: Store) -> Iterator[Callable[[str], Any]]:
    """Runs `serve` on free ports, and gives a function that asks it."""
    token, ports = secrets.token_hex(), ["--port", "0", "--grpc-port", "0"]
    command = [sys.executable, "-m", "otel_agent_eval", "serve", "--database", str(store.path)]
    with subprocess.Popen(
        [*command, *ports],
        stdout=subprocess.PIPE,
        text=True,
        env=os.environ | {TOKEN_VARIABLE: token},
    ) as process:
        try:
            found = (re.search(r"OTLP/HTTP:.*:(\d+)", line) for line in process.stdout or ())
            if (address := next(filter(None, found), None)) is None:
                raise InputError("`serve` did not start; its error is above")

            def get(path: str) -> Any:
                with closing(HTTPConnection("127.0.0.1", int(address[1]), 120)) as connection:
                    connection.request("GET", path, headers={"Authorization": f"Bearer {token}"})
                    return json.load(connection.getresponse())

            yield get
        finally:
            process.terminate()
