"""Recognises a tool result that reports an error, where the tool could have raised one."""

from otel_agent_eval.conventions.payloads import to_text
from otel_agent_eval.model.conversation import parsed_json

_LONGEST = 4000  # characters; a longer result is data, and not worth parsing
_MOST_FIELDS = 5  # a wider object is a row, such as a job with the error that ended it
_HTTP_STATUS_KEYS = ("status", "status_code", "statusCode")


def reported_error(result: str | None) -> str | None:
    """The error in `{"error": ...}`, `{"status": "error"}` or "Error: ...", or else None."""
    if not result or len(result) > _LONGEST:
        return None
    if result[:6].lower() == "error:":  # as LangChain's own tools write it
        return result[6:].strip() or result
    fields = parsed_json(result)
    if not isinstance(fields, dict):
        return None
    is_http_error = any(fields.get(key) in range(400, 600) for key in _HTTP_STATUS_KEYS)
    if len(fields) > _MOST_FIELDS and not is_http_error:
        return None
    match fields:
        case {"error": str() | dict() | list() as error} if error:
            return to_text(error)
        case {"error": True} | {"isError": True} | {"is_error": True} | {"status": "error"}:
            return result
    return None
