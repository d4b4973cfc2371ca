"""Plays a recorded conversation through a real `create_agent`, whose model says what was said."""

import json
from collections import defaultdict, deque

from langchain.agents import create_agent
from langchain_core.documents import Document
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.tools import StructuredTool
from langchain_core.utils.function_calling import convert_to_openai_tool

import otel_agent_eval as oae


class Model(GenericFakeChatModel):
    def bind_tools(self, tools, **_):
        return self.bind(tools=[convert_to_openai_tool(tool) for tool in tools])


def turns_of(conversation):
    """A row for each turn that ends in a reply, with the turns before it."""
    messages = conversation["messages"]
    names = {call["name"] for each in messages for call in each.get("tool_calls") or ()}
    tools = [{"name": name, "description": name.replace("_", " ")} for name in sorted(names)]
    has_user = False
    for end, message in enumerate(messages, 1):
        is_reply = message["role"] == "assistant" and not message.get("tool_calls")
        if has_user and is_reply and message["content"]:
            own = {"id": f"{conversation['id']}:{end}", "messages": messages[:end], "tools": tools}
            yield conversation | own | {"fault": None}
        has_user = message["role"] == "user" or (has_user and not is_reply)


def play(row):
    """The trace of the last turn of a row like those of agent_runs.jsonl."""
    messages = list(_messages(row["messages"]))
    start = max(n for n, each in enumerate(messages) if each.type == "human") + 1
    results = defaultdict(deque)
    calls = {c["id"]: c for each in messages if each.type == "ai" for c in each.tool_calls}
    for each in (each for each in messages[start:] if each.type == "tool"):
        results[_key(each.name, calls[each.tool_call_id]["args"])].append(each)
    model = Model(messages=iter(each for each in messages[start:] if each.type == "ai"))
    tools = [_tool(each, results) for each in row["tools"]]
    agent = create_agent(model, tools, system_prompt=row["system"])
    with oae.record() as recording:
        agent.invoke({"messages": messages[:start]}, {"recursion_limit": 200})
    return recording.trace


def _messages(recorded):
    waiting = deque()
    for number, message in enumerate(recorded):
        content = message["content"] or ""
        if message["role"] == "user":
            yield HumanMessage(content)
        elif message["role"] == "assistant":
            listed = enumerate(message.get("tool_calls") or ())
            waiting = deque(call | {"id": f"call_{number}_{n}"} for n, call in listed)
            yield AIMessage(content, tool_calls=list(waiting))
        else:
            call, is_search = waiting.popleft(), isinstance(message["content"], list)
            yield ToolMessage(
                "\n\n".join(content) if is_search else content,
                artifact=[Document(text) for text in content] if is_search else None,
                tool_call_id=call["id"],
                name=call["name"],
            )


def _tool(definition, results):
    def run(**arguments):
        result = results[_key(definition["name"], arguments)].popleft()
        return result.content, result.artifact

    return StructuredTool(
        name=definition["name"],
        description=definition["description"],
        args_schema={"type": "object", "properties": {}},
        func=run,
        response_format="content_and_artifact",
    )


def _key(name, arguments):
    return name, json.dumps(arguments, sort_keys=True)
