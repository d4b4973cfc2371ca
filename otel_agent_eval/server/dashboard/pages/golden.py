"""The form that saves a record as a golden case, and the download of its dataset."""

from starlette.responses import FileResponse, RedirectResponse, Response

from otel_agent_eval.server.dashboard.request_context import RequestContext
from otel_agent_eval.server.parameters import url
from otel_agent_eval.service import golden


def save(context: RequestContext) -> Response:
    """Saves a record as a golden case."""
    saved = golden.save(context.service, context.form)
    return RedirectResponse(url(f"/records/{saved.trace_id}", saved=saved.dataset) + "#golden", 303)


def download(context: RequestContext) -> Response:
    """Downloads a dataset of golden cases."""
    path = golden.file(context.service, context.request.path_params["name"])
    return FileResponse(path, media_type="application/jsonl", filename=path.name)
