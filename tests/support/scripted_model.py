"""A chat model that stands in for a hosted one."""

import json
import re
from collections.abc import Callable

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.utils.function_calling import convert_to_openai_tool

USAGE = {"input_tokens": 100, "output_tokens": 20, "total_tokens": 120}


def calls(*named_arguments):
    """A reply that asks for tools: calls(("price", {"route": "harbour"}))."""
    tool_calls = [
        {"name": name, "args": arguments, "id": f"call_{index}"}
        for index, (name, arguments) in enumerate(named_arguments)
    ]
    return AIMessage("", tool_calls=tool_calls)


class ScriptedModel(BaseChatModel):
    """Replies with `reply(messages)`, a text or a message. Stateless, so runs can share it."""

    reply: Callable
    model_name: str = "gpt-4o-mini"
    usage: dict | None = USAGE

    @property
    def _llm_type(self):
        return "scripted"

    def _get_ls_params(self, stop=None, **kwargs):
        return {"ls_provider": "openai", "ls_model_name": self.model_name, "ls_model_type": "chat"}

    def bind_tools(self, tools, **kwargs):
        return self.bind(tools=[convert_to_openai_tool(tool) for tool in tools])

    def _message(self, messages):
        reply = self.reply(messages)
        message = AIMessage(reply) if isinstance(reply, str) else reply
        return message.model_copy(update={"usage_metadata": self.usage})

    def _generate(self, messages, stop=None, run_manager=None, **kwargs):
        return ChatResult(generations=[ChatGeneration(message=self._message(messages))])

    def _stream(self, messages, stop=None, run_manager=None, **kwargs):
        message = self._message(messages)
        for word in re.findall(r"\S+\s*", message.text):
            yield ChatGenerationChunk(message=AIMessageChunk(word))
        tool_calls = [
            {"name": call["name"], "args": json.dumps(call["args"]), "id": call["id"], "index": i}
            for i, call in enumerate(message.tool_calls)
        ]
        last = AIMessageChunk("", tool_call_chunks=tool_calls, usage_metadata=self.usage)
        yield ChatGenerationChunk(message=last)
