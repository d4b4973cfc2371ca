"""Talks to the help desk over HTTP, scores what was stored, and sets it beside what was planted."""

import json
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from typing import Any
from uuid import uuid4

from otel_agent_eval.demo.helpdesk_agent import production, week
from otel_agent_eval.demo.helpdesk_agent.script import Turn, conversations
from otel_agent_eval.demo.narration import Narrator
from otel_agent_eval.diagnosis import diagnose
from otel_agent_eval.model import InputError
from otel_agent_eval.scoring.batch import score_records
from otel_agent_eval.scoring.loader import feedbacks_named
from otel_agent_eval.store import Store
from otel_agent_eval.tabular.terminal import one_line, text_table

_PATIENCE_SECONDS = 60
_HEALTH_CHECKS = 3  # before each conversation
_USERS = (("u1", "gold"), ("u2", "free"), ("u3", "gold"), ("u4", "free"))  # with their plans
_RECORDS = "SELECT trace_id FROM records WHERE starts_with(session_id, ?) ORDER BY start_time"
_HUNG = "FROM findings WHERE trace_id = ? AND cause = 'hung' AND span_name = ?"
_NEXT_QUERY = "SELECT cause, span_name, reason FROM diagnoses WHERE app = 'help-desk'"


def run(narrator: Narrator, *, judge: str) -> list[dict[str, Any]]:
    """Returns a row for each record of the conversations."""
    feedbacks = feedbacks_named(None, judge=judge)
    store, visit = Store(narrator.database).create(), uuid4().hex[:8]
    narrator.say(
        "A help desk runs behind a web app. Each request passes a moderator, the agent and a "
        "title writer. Its model follows a script, in which faults are planted."
    )
    narrator.say(f"Its server, its tools, its traces and the scores of the {judge} judge are real.")
    with _server(store) as port:
        _hold_conversations(port, visit)
        trace_ids = _wait_for_the_hung_run(store, visit)
    score_records(store, dict.fromkeys(trace_ids, feedbacks))

    # An approval makes two records of one turn: the paused run, then the resumed one.
    turns = [turn for thread in conversations() for turn in thread for _ in range(1 + turn.approve)]
    rows = [_row(store, *pair) for pair in zip(trace_ids, turns, strict=True)]
    n_checks = _HEALTH_CHECKS * len(conversations())
    narrator.heading(f"{len(rows)} records. The {n_checks} health checks made none")
    columns = ("question", "planted", "status", "groundedness", "cause", "at")
    narrator.show(text_table(columns, [[row[name] for name in columns] for row in rows]))
    faulty = [(row, turn) for row, turn in zip(rows, turns, strict=True) if turn.cause]
    found = sum((row["cause"], row["at"]) == (turn.cause, turn.at) for row, turn in faulty)
    accused = sum(bool(row["cause"]) for row in rows) - sum(bool(r["cause"]) for r, _ in faulty)
    narrator.say(
        f"{found} of {len(faulty)} planted faults got the right cause and span. "
        f"{accused} of the other {len(rows) - len(faulty)} records got a cause."
    )
    planted = week.add(store, feedbacks, visit)
    production.show(narrator, store)
    commands = week.show(narrator, store, planted)
    narrator.suggest(*commands, f"show {faulty[1][0]['trace_id'][:12]}", f'sql "{_NEXT_QUERY}"')
    narrator.point_to_dashboard()
    return rows


@contextmanager
def _server(store: Store) -> Iterator[int]:
    command = [sys.executable, "-m", f"{__package__}.server", str(store.path)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout is not None
            if not (port := process.stdout.readline()):
                raise InputError("the help desk's server did not start; its error is above")
            yield int(port)
        finally:
            process.kill()


def _hold_conversations(port: int, visit: str) -> None:
    def request(path: str, body: Any = None, *, waits: bool = True) -> Any:
        with closing(HTTPConnection("127.0.0.1", port, _PATIENCE_SECONDS)) as connection:
            connection.request("POST" if body else "GET", path, body and json.dumps(body))
            if not waits:
                return None
            if (answer := connection.getresponse()).status != 200:
                raise InputError(f"the help desk's server answered {path} with {answer.status}")
            return json.load(answer)

    for number, turns in enumerate(conversations(), 1):
        for _ in range(_HEALTH_CHECKS):
            request("/health")
        user, plan = _USERS[number % len(_USERS)]
        tags = ["beta"] if any(turn.draft for turn in turns) else []
        visitor = {"thread": f"{visit}-{number}", "user": user, "plan": plan, "tags": tags}
        for turn in turns:
            reply = request("/chat", visitor | {"message": turn.user}, waits=not turn.hangs)
            if turn.approve:
                request("/approve", visitor)
            if turn.thumb:
                rating = {"user": user, "rating": turn.thumb, "note": turn.note}
                request("/thumb", rating | {"trace_id": reply["trace_id"]})


def _wait_for_the_hung_run(store: Store, visit: str) -> list[str]:
    """The last turn never ends. Once its first steps are stored, so is all that came before."""
    expected = sum(1 + turn.approve for turns in conversations() for turn in turns)
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while len(rows := store.query(_RECORDS, [visit]).rows) < expected:
        if time.monotonic() > deadline:
            raise InputError(f"only {len(rows)} of {expected} records reached {store.path}")
        time.sleep(0.2)
    stuck = [rows[-1][0], conversations()[-1][-1].at]
    while not store.sql(_HUNG, stuck) and time.monotonic() < deadline:
        time.sleep(0.5)
    return [trace_id for (trace_id,) in rows]


def _row(store: Store, trace_id: str, turn: Turn) -> dict[str, Any]:
    trace, scores = store.trace(trace_id), store.scores(trace_id)
    found = diagnose(trace, scores)
    span = trace.span(found.span_id) if found and found.span_id else None
    return {
        "trace_id": trace_id,
        "question": one_line(trace.input, 60),
        "planted": turn.about,
        "status": "paused" if trace.paused else trace.status,
        **{score.feedback: score.value for score in scores},
        "cause": found and found.cause,
        # A model call is known by its node.
        "at": span and (span.node if span.span_type == "generation" else span.name),
    }
