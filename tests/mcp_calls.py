"""Calls the MCP tools: in this process, or with the official client."""

import json

from cli_runner import COMMAND, environment
from mcp import Client, StdioServerParameters, stdio_client

from graphknow.integrations.mcp.calls import call
from graphknow.integrations.mcp.tool import Session


def parsed(text):
    """Only the texts of recall and about are not JSON."""
    return json.loads(text) if text.startswith("{") else text


class Model:
    """`model.add(text=...)` gives the reply, and `model.refused("add", ...)` the error's message."""

    def __init__(self, kg, agent, **limits):
        self.session = Session(kg.as_agent(agent), **limits)

    def __getattr__(self, tool):
        def ask(**arguments):
            reply = call(self.session, tool, arguments)
            assert not reply.is_error, reply.text
            return parsed(reply.text)

        return ask

    def refused(self, tool, /, **arguments):
        reply = call(self.session, tool, arguments)
        assert reply.is_error and parsed(reply.text)["error"] != "InternalError", reply.text
        return parsed(reply.text)["message"]

    def pages(self, tool, /, **arguments):
        """Follows "more" as a model would."""
        while True:
            yield (reply := getattr(self, tool)(**arguments))
            if "more" not in reply:
                return
            arguments["offset"] = reply["more"].partition("offset=")[2].split(",")[0].rstrip(".")


def started(store, agent, *options, **settings):
    """The official client, with a server process of its own."""
    words = [*COMMAND[1:], "mcp", "--store", str(store), "--agent", agent, *options]
    server = StdioServerParameters(command=COMMAND[0], args=words, env=environment())
    return Client(stdio_client(server), read_timeout_seconds=180, **settings)


async def use(client, tool, /, **arguments):
    result = await client.call_tool(tool, arguments)
    (content,) = result.content
    assert not result.is_error, content.text
    return parsed(content.text)
