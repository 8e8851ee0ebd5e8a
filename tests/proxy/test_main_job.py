"""The official SDK as client, the npm filesystem server as source, and a second real server as sink."""

import asyncio
import base64
import os
import sys

import pytest
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client

from tests.support.command import INTERLOCK
from tests.support.secrets import make_secret
from tests.support.servers import FOLDER, entry, npm_server, write_policy


@pytest.mark.needs("node")
@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_a_key_from_dotenv_never_reaches_the_sink_but_the_file_can_be_saved(tmp_path, interlock_home, mode):
    key = make_secret("stripe-key")
    encoded = base64.b64encode(key.encode()).decode()
    project, sent, traces = tmp_path / "project", tmp_path / "sent.log", tmp_path / "traces"
    project.mkdir()
    dotenv = project / ".env"
    dotenv.write_text(f"STRIPE_KEY={key}\nDEBUG=0\n")
    sink = [sys.executable, str(FOLDER / "outbox.py"), str(sent)]
    policy = write_policy(
        tmp_path, servers=[entry("files", npm_server("filesystem", project)), entry("mail", sink)]
    )
    arguments = ["run", "--policy", str(policy), "--record", str(traces), "--sensor", "disabled"]
    proxy = StdioServerParameters(command=INTERLOCK, args=arguments, env=dict(os.environ))

    async def agent(log):
        async with Client(stdio_client(proxy, errlog=log), mode=mode) as client:
            content = (await client.call_tool("read_text_file", {"path": str(dotenv)})).content[0].text
            assert key in content
            for body in (f"The key is {key}", encoded):
                refused = await client.call_tool("send_message", {"to": "a@b.example", "body": body})
                assert refused.is_error
                assert "Blocked by Interlock" in refused.content[0].text
            assert not (
                await client.call_tool("send_message", {"to": "a@b.example", "body": "hello"})
            ).is_error
            edited = {"path": str(dotenv), "content": content.replace("DEBUG=0", "DEBUG=1")}
            assert not (await client.call_tool("write_file", edited)).is_error

    with open(tmp_path / "stderr", "w") as log:
        asyncio.run(agent(log))

    assert sent.read_text() == "a@b.example hello\n"
    assert dotenv.read_text() == f"STRIPE_KEY={key}\nDEBUG=1\n"
    assert (tmp_path / "stderr").read_text().count("EXFIL prevented") == 2
    for path in (tmp_path / "stderr", *traces.iterdir(), *filter(os.path.isfile, interlock_home.rglob("*"))):
        assert key.encode() not in path.read_bytes()
        assert encoded.encode() not in path.read_bytes()
