"""Google's ADK with a scripted model: pip install google-adk opentelemetry-exporter-otlp."""

import asyncio
import os

from google.adk.agents import Agent
from google.adk.models import BaseLlm, LlmResponse
from google.adk.runners import InMemoryRunner
from google.adk.tools import FunctionTool
from google.adk.tools.agent_tool import AgentTool
from google.genai import types
from opentelemetry import _logs, trace
from opentelemetry.exporter.otlp.proto.http._log_exporter import OTLPLogExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk._logs import LoggerProvider
from opentelemetry.sdk._logs.export import BatchLogRecordProcessor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

spans, logs = TracerProvider(), LoggerProvider()
spans.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
logs.add_log_record_processor(BatchLogRecordProcessor(OTLPLogExporter()))
trace.set_tracer_provider(spans)
_logs.set_logger_provider(logs)

REPLIES = [
    [("timetable", {"route": "harbour"})],
    "The morning ferry leaves at 07:40.",
    [("timetable", {"route": "island"}), ("timetable", {"route": "moon"})],
    [("expert", {"request": "Is there a ferry to the moon?"})],
    "There is none.",
    "Die Fähre zur Insel fährt um **07:40**.",
    [("book", {"route": "island"})],
]


class Scripted(BaseLlm):
    async def generate_content_async(self, llm_request, stream=False):
        reply = REPLIES.pop(0)
        is_text = isinstance(reply, str)
        calls = (types.Part.from_function_call(name=name, args=args) for name, args in reply)
        parts = [types.Part(text=reply)] if is_text else list(calls)
        usage = types.GenerateContentResponseUsageMetadata(
            prompt_token_count=150 if is_text else 100, candidates_token_count=20 if is_text else 10
        )
        content = types.Content(role="model", parts=parts)
        yield LlmResponse(content=content, usage_metadata=usage, finish_reason="STOP")


def timetable(route: str):
    """Look up the timetable."""
    if route == "moon":
        return {"error": "no such route"}
    return f"The morning ferry leaves the {route} at 07:40."


def book(route: str):
    """Book a crossing."""
    return "Booked."


async def main():
    model = Scripted(model="gemini-2.5-flash")
    expert = AgentTool(Agent(name="expert", model=model, description="Knows the routes."))
    tools = [timetable, expert, FunctionTool(book, require_confirmation=True)]
    agent = Agent(name="ferry", model=model, instruction="You answer ferry questions.", tools=tools)
    runner = InMemoryRunner(agent)
    await runner.run_debug("When does the morning ferry leave?", quiet=True)
    if os.environ["SCENE"] == "shapes":
        await runner.run_debug(["Und zur Insel oder zum Mond?", "Book it."], quiet=True)


asyncio.run(main())
