"""Conversations: the list of them, and one as a transcript."""

from starlette.responses import Response

from otel_agent_eval.server.dashboard.pages import annotations, records
from otel_agent_eval.server.dashboard.request_context import RequestContext
from otel_agent_eval.server.dashboard.view_models.transcripts import Transcript
from otel_agent_eval.service import Refusal
from otel_agent_eval.store.queries import SessionFilter

CHOICES = {
    "kind": {
        "conversations": "Real and simulated",
        "live": "Real",
        "simulation": "Simulated",
        "experiment": "Experiments' cases",
        "all": "All",
    },
    "sort": {
        "newest": "Newest first",
        "oldest": "Oldest first",
        "turns": "Most turns first",
        "trouble": "Most trouble first",
    },
}


def show_all(context: RequestContext) -> Response:
    """Lists the conversations."""
    given = {name: context.choice(name, choices) for name, choices in CHOICES.items()}
    given |= {name: context.text(name) for name in ("app", "version")}
    given["q"] = (context.text("q") or "").strip()
    given["kind"] = given["kind"] or "conversations"  # each case of an experiment has a session
    filters = SessionFilter(**{name: value for name, value in given.items() if value})
    paging = context.paging()
    return context.page(
        "sessions",
        sessions=context.queries.sessions(filters, **paging),
        choices=CHOICES | records.stored_choices(context, filters.app),
        filters=filters,
        paging=paging,
    )


def show(context: RequestContext) -> Response:
    """Shows the conversation `id` as a transcript."""
    # The id is a parameter because it may be any text, `..` and slashes included.
    session_id, paging = context.text("id") or "", context.paging()
    apps = context.queries.apps_of_session(session_id)
    app = context.text("app") or next(iter(apps), None)
    turns = context.rows("turns", session_id=session_id, app=app, **paging)
    if not turns:
        raise Refusal(404, f"there is no session {session_id!r:.80}")
    # A simulation is one record, whose turns are spans.
    simulated = [turn["trace_id"] for turn in turns if turn["kind"] == "simulation"]
    played = {
        trace.trace_id: Transcript.of(trace, context.store.scores(trace.trace_id))
        for trace in context.store.traces(simulated)
    }
    return context.page(
        "session",
        played=played,
        n_turns=sum(len(each.turns) for each in played.values()) or turns[0]["total"],
        session_id=session_id,
        other_apps=[each for each in apps if each != app],
        turns=turns,
        marks=records.marks(context, turns),
        paging=paging,
        rating=annotations.panel(context, session_id=session_id, app=app),
    )
