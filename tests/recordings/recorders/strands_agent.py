"""Strands with a scripted model: pip install strands-agents opentelemetry-exporter-otlp."""

import json
import os

from strands import Agent, tool
from strands.models import Model
from strands.telemetry import StrandsTelemetry

StrandsTelemetry().setup_otlp_exporter()

REPLIES = [
    [("timetable", {"route": "harbour"})],
    "The morning ferry leaves at 07:40.",
    [("timetable", {"route": "island"}), ("timetable", {"route": "moon"})],
    [("expert", {"request": "Is there a ferry to the moon?"})],
    "There is none.",
    "Die Fähre zur Insel fährt um **07:40**.",
    [("book", {"route": "island"})],
]


class Scripted(Model):
    config = property(lambda self: {"model_id": "gpt-4o"})
    update_config = structured_output = None

    def get_config(self):
        return self.config

    async def stream(self, *given, **options):
        reply = REPLIES.pop(0)
        is_text = isinstance(reply, str)
        yield {"messageStart": {"role": "assistant"}}
        if is_text:
            yield {"contentBlockDelta": {"delta": {"text": reply}}}
            yield {"contentBlockStop": {}}
        for number, (name, args) in enumerate([] if is_text else reply):
            call = {"name": name, "toolUseId": f"call_{len(REPLIES)}_{number}"}
            yield {"contentBlockStart": {"start": {"toolUse": call}}}
            yield {"contentBlockDelta": {"delta": {"toolUse": {"input": json.dumps(args)}}}}
            yield {"contentBlockStop": {}}
        yield {"messageStop": {"stopReason": "end_turn" if is_text else "tool_use"}}
        read, wrote = (150, 20) if is_text else (100, 10)
        usage = {"inputTokens": read, "outputTokens": wrote, "totalTokens": read + wrote}
        yield {"metadata": {"usage": usage, "metrics": {"latencyMs": 1}}}


@tool
def timetable(route: str) -> str:
    """Look up the timetable."""
    if route == "moon":
        raise LookupError("no such route")
    return f"The morning ferry leaves the {route} at 07:40."


@tool
def expert(request: str) -> str:
    """Knows the routes."""
    return str(Agent(Scripted(), callback_handler=None)(request)).strip()


@tool(context=True)
def book(route: str, tool_context) -> str:
    """Book a crossing."""
    return tool_context.interrupt("approval", reason="Book the 07:40?")


agent = Agent(
    Scripted(),
    tools=[timetable, expert, book],
    system_prompt="You answer ferry questions.",
    callback_handler=None,
)
agent("When does the morning ferry leave?")
if os.environ["SCENE"] == "shapes":
    agent("Und zur Insel oder zum Mond?")
    agent("Book it.")
