"""The help desk as its owner watches it: users, thumbs and the guard, through the JSON API."""

import json
import os
import re
import secrets
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from typing import Any

from otel_agent_eval.demo.narration import Narrator
from otel_agent_eval.model import InputError
from otel_agent_eval.server import TOKEN_VARIABLE
from otel_agent_eval.store import Store
from otel_agent_eval.tabular.terminal import text_table

_BY_PLAN = "/api/leaderboard?app=help-desk&group=metadata.plan"
_DISLIKED = "/api/records?app=help-desk&rated=bad&source=user&limit=3"
_GUARDED = "/api/records?app=help-desk&tag=beta&limit=1"


def show(narrator: Narrator, store: Store) -> None:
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
