"""Saves evalsets as ADK does, in ../platforms: pip install google-adk, and run this file.

"events" is a session of a scripted agent, added as `adk web` adds one. "tool_uses" is the same
conversation in the other form of intermediate data.
"""

import asyncio
import shutil
import tempfile
from pathlib import Path

from google.adk.agents import Agent
from google.adk.evaluation.eval_case import EvalCase, IntermediateData, get_all_tool_calls
from google.adk.evaluation.evaluation_generator import EvaluationGenerator
from google.adk.evaluation.local_eval_sets_manager import LocalEvalSetsManager
from google.adk.models import BaseLlm, LlmResponse
from google.adk.runners import InMemoryRunner
from google.genai import types

FOLDER = Path(__file__).parent.parent / "platforms"
QUESTIONS = ["When does the morning ferry leave?", "And to the island or the moon?", "Thanks."]
REPLIES = [
    [("timetable", {"route": "harbour"})],
    "The morning ferry leaves at 07:40.",
    [("timetable", {"route": "island"}), ("notices", {})],
    "Only to the island, at 07:40.",
    "You are welcome.",
]


class Scripted(BaseLlm):
    async def generate_content_async(self, llm_request, stream=False):
        reply = REPLIES.pop(0)
        calls = (types.Part.from_function_call(name=name, args=args) for name, args in reply)
        parts = [types.Part(text=reply)] if isinstance(reply, str) else list(calls)
        yield LlmResponse(content=types.Content(role="model", parts=parts))


def timetable(route: str):
    """Look up the timetable."""
    return f"The morning ferry leaves the {route} at 07:40."


def notices():
    """List today's notices."""
    return "There is no ferry to the moon."


async def main(scratch):
    agent = Agent(name="ferry", model=Scripted(model="scripted"), tools=[timetable, notices])
    runner = InMemoryRunner(agent, app_name="ferry")
    await runner.run_debug(QUESTIONS, user_id="ines", session_id="one", quiet=True)
    session = await runner.session_service.get_session(
        app_name="ferry", user_id="ines", session_id="one"
    )
    turns = EvaluationGenerator.convert_events_to_eval_invocations(session.events)
    uses = [IntermediateData(tool_uses=get_all_tool_calls(t.intermediate_data)) for t in turns]
    older = [
        turn.model_copy(update={"intermediate_data": used})
        for turn, used in zip(turns, uses, strict=True)
    ]
    Path(scratch, "ferry").mkdir()
    manager = LocalEvalSetsManager(scratch)
    for name, conversation in (("events", turns), ("tool_uses", older)):
        manager.create_eval_set("ferry", name)
        manager.add_eval_case("ferry", name, EvalCase(eval_id="trip", conversation=conversation))
        shutil.copy(Path(scratch, "ferry", f"{name}.evalset.json"), FOLDER)


with tempfile.TemporaryDirectory() as folder:
    asyncio.run(main(folder))
