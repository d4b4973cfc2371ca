"""An OTLP endpoint that a test can take down, and that keeps every copy of what it accepts."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import grpc
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2_grpc as service

from otel_agent_eval.otlp import decoding
from otel_agent_eval.otlp.requests import TRACES, Rejections


class Endpoint:
    def __init__(self):
        self.url, self.spans, self.paths = "", [], []
        self.accepts = lambda spans: True

    def go_down(self):
        self.accepts = lambda spans: False

    def come_back(self):
        self.accepts = lambda spans: True

    @property
    def names(self):
        return sorted(span.name for span in self.spans)

    def take(self, request):
        spans = list(decoding.spans(request, Rejections()))
        if is_accepted := self.accepts(spans):
            self.spans += spans
        return is_accepted


@contextmanager
def over_http():
    """It refuses with a status that exporters do not retry, so that no test waits for them."""
    endpoint = Endpoint()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            endpoint.paths.append(self.path)
            if self.path.endswith("/logs"):  # like Jaeger, it takes none
                self.send_response(404)
            else:
                self.send_response(200 if endpoint.take(TRACES.request.FromString(body)) else 500)
            self.end_headers()

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        endpoint.url = f"http://127.0.0.1:{server.server_port}"
        try:
            yield endpoint
        finally:
            server.shutdown()


@contextmanager
def over_grpc():
    endpoint = Endpoint()

    class Service(service.TraceServiceServicer):
        def Export(self, request, context):
            if not endpoint.take(request):
                context.abort(grpc.StatusCode.INTERNAL, "down")
            return TRACES.response()

    server = grpc.server(ThreadPoolExecutor(2))
    service.add_TraceServiceServicer_to_server(Service(), server)
    endpoint.url = f"http://127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    server.start()
    try:
        yield endpoint
    finally:
        server.stop(None)
