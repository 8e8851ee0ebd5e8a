"""Take the steps in a plan with whichever Python SDK is installed, and print the answers as JSON."""

import asyncio
import contextlib
import json
import os
import sys

import mcp
from mcp import types
from mcp.client.stdio import stdio_client

PLAN = json.loads(sys.argv[1])


async def sample(context, params):
    return types.CreateMessageResult(
        role="assistant", model="test", content=types.TextContent(type="text", text="Sampled.")
    )


async def elicit(context, params):
    return types.ElicitResult(action="decline")


async def roots(context):
    return types.ListRootsResult(roots=[types.Root(uri=PLAN["root"])])


@contextlib.asynccontextmanager
async def connect(argv):
    server = stdio_client(mcp.StdioServerParameters(command=argv[0], args=argv[1:], env=dict(os.environ)))
    callbacks = {"sampling_callback": sample, "elicitation_callback": elicit, "list_roots_callback": roots}
    callbacks = callbacks if PLAN["interactive"] else {}
    if PLAN["mode"]:
        async with mcp.Client(server, mode=PLAN["mode"], **callbacks) as client:
            yield client
    else:
        async with server as streams, mcp.ClientSession(*streams, **callbacks) as session:
            await session.initialize()
            yield session


async def answers(argv):
    found = []
    try:
        async with connect(argv) as client:
            for action, *arguments in PLAN["steps"]:
                try:
                    result = await getattr(client, action)(*arguments)
                    found.append(result.model_dump(mode="json", by_alias=True))
                except Exception as error:
                    found.append({"raised": str(error)})
    except ExceptionGroup:
        # The 1.x SDK raises if a server speaks while the session is closing.
        if len(found) < len(PLAN["steps"]):
            raise
    return found


print(json.dumps([asyncio.run(answers(argv)) for argv in PLAN["commands"]]))
