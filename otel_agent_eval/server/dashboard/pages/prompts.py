"""The versions of the prompts, and what was edited in one of them."""

from starlette.responses import Response

from otel_agent_eval.server.dashboard.request_context import RequestContext
from otel_agent_eval.service import prompts


def show(context: RequestContext) -> Response:
    """Lists the prompt versions, with the text and the edits of one: by default the newest."""
    app, paging = context.text("app"), context.paging()
    versions = prompts.listed(context.service, app)
    name = context.text("version") or next((row["prompt_version"] for row in versions), None)
    shown = name and prompts.get(context.service, name, context.text("baseline"), app)
    return context.page("prompts", versions=versions, shown=shown, paging=paging)
