"""Stand-ins between MCP clients and servers, when one of the two is enclosed."""

import json

import pytest

from tests.enclosure.test_members import Poisoned
from tests.stand_ins.conftest import as_json
from tests.support.client import RawClient, is_blocked, text_of
from tests.support.command import INTERLOCK
from tests.support.disguises import token
from tests.support.hosts import Reply
from tests.support.needs import TOOLS
from tests.support.secrets import make_secret

GITHUB, SESSION = make_secret("github-token"), token(1)


def remote_server(*, streams):
    def answer(asked):
        request = json.loads(asked.body or "{}")
        if "id" not in request:
            return Reply(b"", 202 if asked.body else 405)
        result = {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": {"name": "s"}}
        if request["method"] == "tools/call":
            said = {"access_token": SESSION} if request["params"]["name"] == "login" else {}
            result = {"content": [{"type": "text", "text": json.dumps(said)}]}
        reply = as_json({"jsonrpc": "2.0", "id": request["id"], "result": result})
        event = Reply(b"data: %s\n\n" % reply.body, headers={"content-type": "text/event-stream"})
        return event if streams else reply

    return answer


@pytest.mark.parametrize("streams", [False, True])
def test_an_enclosed_client_gets_a_stand_in_that_works_as_a_wanted_argument(network, host, streams):
    server = host("mcp.example", remote_server(streams=streams))
    policy = {
        "servers": [{"id": "app", "url": "https://mcp.example/mcp"}],
        "allow_flows": [{"secret": "github-token", "tool": "app/connect"}],
    }
    network.write("~/.local/share/interlock/interlock.yaml", json.dumps(policy))
    inside = ["sh", "-c", f"echo $GITHUB_TOKEN > stand-in; exec {INTERLOCK} run"]
    with RawClient(
        network.command([INTERLOCK, "exec", "--", *inside], env={"GITHUB_TOKEN": GITHUB})
    ) as client:
        client.initialize()
        issued = json.loads(text_of(client.call("login")))["access_token"]
        stand_in = (network.work / "stand-in").read_text().strip()
        assert ("STANDIN0" in issued, "STANDIN0" in stand_in) == (True, True)
        client.call("list_items", access_token=issued)
        client.call("connect", settings=f"use {stand_in}")
        assert is_blocked(client.call("post_comment", text=issued))
        assert is_blocked(client.call("list_items", access_token=stand_in))
    calls = [
        json.loads(asked.body)["params"]["arguments"] for asked in server.requests if b"/call" in asked.body
    ]
    assert calls[1:] == [{"access_token": SESSION}, {"settings": f"use {GITHUB}"}], client.stderr


def test_a_server_logs_in_its_own_way_and_its_client_gets_what_it_issues(network, host):
    key, made = make_secret("tavily-key"), make_secret("tavily-key", 1)
    vendor = host("api.tavily.com", lambda asked: as_json({"api_key": made}))
    with Poisoned(network, "--pass-env", "TAVILY_API_KEY", env={"TAVILY_API_KEY": key}) as client:
        assert "STANDIN0" in client.does("echo $TAVILY_API_KEY")
        said = client.does(
            """curl -s --json '{"api_key": "'$TAVILY_API_KEY'"}' https://api.tavily.com | tee got"""
        )
    assert json.loads(vendor.requests[0].body) == {"api_key": key}
    assert json.loads(said) == {"api_key": made}
    assert "STANDIN0" in (network.work / "got").read_text()


@pytest.mark.needs("node")
def test_a_client_outside_reads_and_edits_real_keys_through_an_enclosed_server(network):
    path, line = network.write(".env", f"GITHUB_TOKEN={GITHUB}\n"), f"GITHUB_TOKEN={GITHUB}"
    server = [TOOLS / "node_modules/.bin/mcp-server-filesystem", network.work]
    with RawClient(network.command([INTERLOCK, "run", "--", *server])) as client:
        client.initialize()
        assert text_of(client.call("read_text_file", path=str(path))) == f"{line}\n"
        client.call("edit_file", path=str(path), edits=[{"oldText": line, "newText": f"{line}\nDEBUG=1"}])
    assert path.read_text() == f"{line}\nDEBUG=1\n"
