"""OTLP over gRPC: https://opentelemetry.io/docs/specs/otlp/#otlpgrpc"""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial
from typing import Any, cast

import grpc
from google.rpc.error_details_pb2 import RetryInfo

from otel_agent_eval.otlp.requests import LOGS, TRACES, Signal
from otel_agent_eval.server import limits
from otel_agent_eval.server.access import key_in
from otel_agent_eval.server.otlp_http import status_of
from otel_agent_eval.server.receiver import PendingRequest, Receiver
from otel_agent_eval.service import Refusal
from otel_agent_eval.service.keys import Keyring

SERVICES = {
    "opentelemetry.proto.collector.trace.v1.TraceService": TRACES,
    "opentelemetry.proto.collector.logs.v1.LogsService": LOGS,
}
_STATUS_CODES = {code.value[0]: code for code in grpc.StatusCode}
_GRACE_SECONDS = 10.0
_TURN_SECONDS = 1.0


@asynccontextmanager
async def serving(receiver: Receiver, address: str, keyring: Keyring) -> AsyncIterator[int]:
    """Gives the port that it listens on."""
    options = {
        "grpc.max_receive_message_length": limits.MAX_BODY_BYTES,  # it counts after decompression
        "grpc.http2.bdp_probe": 0,  # or a message would flow in before its turn
        "grpc.so_reuseport": 0,  # or a second receiver would quietly take half of the requests
    }
    server = grpc.aio.server(options=list(options.items()))
    turn = asyncio.Lock()
    for name, signal in SERVICES.items():
        # Served as a stream, so that the key is checked before the message is taken in.
        handler = partial(_export, receiver, signal, keyring, turn)
        export = grpc.stream_unary_rpc_method_handler(handler)
        server.add_generic_rpc_handlers(
            [grpc.method_handlers_generic_handler(name, {"Export": export})]
        )
    port = server.add_insecure_port(address)
    await server.start()
    try:
        yield port
    finally:
        await server.stop(_GRACE_SECONDS)


async def _export(
    receiver: Receiver,
    signal: Signal,
    keyring: Keyring,
    turn: asyncio.Lock,
    _messages: Any,
    context: Any,
) -> bytes:
    try:
        caller = keyring.identify(key_in(dict(context.invocation_metadata()).get("authorization")))
        caller.require("ingest")
        with receiver.room() as claim:
            pending = PendingRequest(signal, await _message(context, turn, claim), sender=caller)
            response = await asyncio.wrap_future(receiver.submit(pending))
            return bytes(response.SerializeToString())
    except Refusal as refusal:
        status, trailers = status_of(refusal), []
        if refusal.status == 503:
            retry = RetryInfo(retry_delay={"seconds": limits.RETRY_SECONDS})
            status.details.add().Pack(retry)
            trailers.append(("google.rpc.retryinfo-bin", retry.SerializeToString()))  # Python's key
        trailers.append(("grpc-status-details-bin", status.SerializeToString()))
        await context.abort(_STATUS_CODES[status.code], status.message, tuple(trailers))
        raise


async def _message(context: Any, turn: asyncio.Lock, claim: Callable[[int], None]) -> bytes:
    """A message's size is known only once it is in memory, so they are read one at a time.

    A slow sender gives up its turn, and its message goes on arriving.
    """

    async def read() -> bytes:
        body = await context.read()
        if body is grpc.aio.EOF:
            raise Refusal(400, "the call held no request")
        try:
            claim(len(body))
        except Refusal:
            del body  # the traceback would keep it
            raise
        return cast(bytes, body)

    async with turn:
        reading = asyncio.create_task(asyncio.wait_for(read(), limits.BODY_SECONDS))
        # If the call is cancelled, nobody awaits the task, and asyncio would log its error.
        reading.add_done_callback(lambda done: done.cancelled() or done.exception())
        await asyncio.wait([reading], timeout=_TURN_SECONDS)
    try:
        return await reading
    except TimeoutError:
        raise limits.too_slow() from None
