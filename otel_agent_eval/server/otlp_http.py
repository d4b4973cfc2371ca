"""OTLP over HTTP: https://opentelemetry.io/docs/specs/otlp/#otlphttp"""

import asyncio
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from google.protobuf import json_format
from google.rpc import code_pb2, status_pb2
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from otel_agent_eval.otlp.requests import LOGS, TRACES, Signal
from otel_agent_eval.server import limits
from otel_agent_eval.server.receiver import PendingRequest, Receiver
from otel_agent_eval.service import Refusal

_PROTOBUF, _JSON = "application/x-protobuf", "application/json"
_CODES = {
    401: code_pb2.UNAUTHENTICATED,
    403: code_pb2.PERMISSION_DENIED,
    413: code_pb2.RESOURCE_EXHAUSTED,
    500: code_pb2.INTERNAL,
    503: code_pb2.UNAVAILABLE,
}


def routes(receiver: Receiver) -> list[Route]:
    return [
        Route("/v1/traces", partial(_export, receiver, TRACES), methods=["POST"]),
        Route("/v1/logs", partial(_export, receiver, LOGS), methods=["POST"]),
    ]


def status_of(refusal: Refusal) -> Any:
    code = _CODES.get(refusal.status, code_pb2.INVALID_ARGUMENT)
    return status_pb2.Status(code=code, message=str(refusal))


def refuse(headers: Mapping[str, str], refusal: Refusal) -> Response:
    """In the encoding that the request had, and else as plain text."""
    if (media_type := _media_type(headers)) in (_PROTOBUF, _JSON):
        response = _reply(status_of(refusal), media_type, refusal.status)
    else:
        response = Response(f"{refusal}\n", refusal.status, media_type="text/plain")
    if refusal.status == 503:
        response.headers["Retry-After"] = str(limits.RETRY_SECONDS)
    return response


async def _export(receiver: Receiver, signal: Signal, request: Request) -> Response:
    """Stores an OTLP request, in protobuf or JSON, and answers once it is on disk."""
    media_type = _media_type(request.headers)
    encoding = request.headers.get("content-encoding", "").strip().lower()
    request.user.require("ingest")  # before the body is taken in
    if media_type not in (_PROTOBUF, _JSON):
        raise Refusal(415, f"Content-Type must be {_PROTOBUF} or {_JSON}")
    with receiver.room() as claim:
        pending = PendingRequest(
            signal, await _body(request, claim), media_type == _JSON, encoding, sender=request.user
        )
        claim(pending.weight - len(pending.body))
        return _reply(await asyncio.wrap_future(receiver.submit(pending)), media_type, 200)


async def _body(request: Request, claim: Callable[[int], None]) -> bytes:
    if int(request.headers.get("content-length", 0)) > limits.MAX_BODY_BYTES:
        raise limits.too_large(limits.MAX_BODY_BYTES, "as sent")
    chunks, size = [], 0
    try:
        async with asyncio.timeout(limits.BODY_SECONDS):
            async for chunk in request.stream():
                if (size := size + len(chunk)) > limits.MAX_BODY_BYTES:
                    raise limits.too_large(limits.MAX_BODY_BYTES, "as sent")
                claim(len(chunk))
                chunks.append(chunk)
    except (TimeoutError, ClientDisconnect):
        raise limits.too_slow() from None
    return b"".join(chunks)


def _media_type(headers: Mapping[str, str]) -> str:
    return headers.get("content-type", "").partition(";")[0].strip().lower()


def _reply(message: Any, media_type: str, status: int) -> Response:
    is_json = media_type == _JSON
    body = (
        json_format.MessageToJson(message, indent=None) if is_json else message.SerializeToString()
    )
    return Response(body, status, media_type=media_type)
