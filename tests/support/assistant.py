"""The official MCP client, as a coding assistant uses it."""

import json
import os
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass

from anyio.from_thread import start_blocking_portal
from mcp import ClientSession, StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client

from tests.support.serving import COMMAND


@dataclass
class Answer:
    text: str
    is_error: bool = False

    @property
    def lines(self):
        return self.text.partition("<recorded_data>\n")[2].split("</recorded_data>")[0].splitlines()

    @property
    def rows(self):
        return list(map(json.loads, self.lines))

    @property
    def sections(self):
        """Of a record, by the first word of their headings."""
        found = {}
        for line in self.lines:
            if line[0].isalpha():
                rows = found[line.split()[0].rstrip(":")] = []
            else:
                rows.append(json.loads(line))
        return found


@contextmanager
def assistant(*arguments, url=None, env=None):
    """Starts `otel-agent-eval mcp` with the arguments, or connects to the URL."""

    @asynccontextmanager
    async def connected():
        started = StdioServerParameters(
            command=COMMAND[0],
            args=[*COMMAND[1:], "mcp", *map(str, arguments)],
            env=os.environ | (env or {}),
        )
        with open(os.devnull, "w") as errors:  # noqa: PTH123
            transport = streamable_http_client(url) if url else stdio_client(started, errors)
            async with transport as (read, write, *_), ClientSession(read, write) as session:
                await session.initialize()
                yield session

    with start_blocking_portal() as portal, portal.wrap_async_context_manager(connected()) as mcp:

        def call(tool, **given):
            result = portal.call(mcp.call_tool, tool, given).model_dump(by_alias=True)
            return Answer(result["content"][0]["text"], result["isError"])

        call.tools = portal.call(mcp.list_tools).model_dump(by_alias=True)["tools"]
        yield call
