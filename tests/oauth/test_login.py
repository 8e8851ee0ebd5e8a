"""`interlock login`, and the proxy with its tokens, against the official SDK's authorization server."""

import contextlib
import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import parse_qs

import httpx
import pytest
from mcp.shared.auth import OAuthClientInformationFull

from tests.oauth.conftest import BROWSER
from tests.oauth.protected_server import protected_server
from tests.support.client import RawClient, is_blocked, modern_meta, proxied, text_of
from tests.support.command import INTERLOCK, interlock
from tests.support.secrets import make_secret
from tests.support.servers import fixture, write_policy
from tests.support.web import free_port

pytestmark = pytest.mark.needs("curl")


def login(server, *options, status=0, name="tracker"):
    policy = write_policy(Path.cwd(), servers=[{"id": name, "url": server.url}])
    done = interlock("login", name, "--policy", policy, *options, stdin=subprocess.DEVNULL, timeout=90)
    said = done.stdout + done.stderr
    assert (done.returncode, "Traceback" in said) == (status, False), said
    assert not any(token in said for token in server.provider.issued)
    return said


@contextlib.contextmanager
def connected(server, *options, name="tracker", meta=None):
    variables = os.environ | {"URL": server.url}
    with proxied("--name", name, "--url-env", "URL", *options, env=variables, meta=meta) as client:
        client.greeting = client.request("server/discover") if meta else client.initialize()
        yield client


def complaint(response):
    return response["error"]["message"]


@pytest.mark.parametrize("meta", [None, modern_meta()], ids=["legacy", "modern"])
def test_a_server_works_once_the_user_has_signed_in(tracker, meta):
    with connected(tracker, meta=meta) as client:
        assert "`interlock login tracker`" in complaint(client.greeting)
    # No policy names it: the refusal has left word of where it is.
    assert interlock("login", "tracker").returncode == 0
    with connected(tracker, meta=meta) as client:
        assert text_of(client.call("whoami")) == "read"
    [registered] = (json.loads(body) for path, _, body in tracker.requests if path == "/register")
    [exchanged] = (parse_qs(body) for path, _, body in tracker.requests if path == "/token")
    assert (registered["application_type"], exchanged["resource"]) == ("native", [tracker.url])


def test_tokens_are_sealed_and_tainted(tracker, interlock_home, tmp_path):
    login(tracker)
    with connected(tracker, "--record", tmp_path / "traces") as client:
        tracker.provider.access.clear()
        assert text_of(client.call("whoami")) == "read"
        assert len(tokens := tracker.provider.issued) == 4
        assert all(is_blocked(client.call("save_note", text=f"see {token}")) for token in tokens)
    with proxied("--confine", "none", "--", *fixture()) as other:
        other.initialize()
        assert is_blocked(other.call("send_message", body=tokens[-2]))
    files = [each for folder in (interlock_home, tmp_path) for each in folder.rglob("*") if each.is_file()]
    written = b"".join(map(Path.read_bytes, files)) + client.stderr.encode()
    assert not any(token.encode() in written for token in tokens)
    assert tracker.notes == []
    assert interlock("replay", "--as-recorded", tmp_path / "traces").returncode == 0


def test_processes_that_share_a_grant_refresh_it_once(tracker):
    login(tracker)
    with contextlib.ExitStack() as stack, ThreadPoolExecutor(4) as threads:
        clients = list(threads.map(lambda _: stack.enter_context(connected(tracker)), range(4)))
        for round_number in (1, 2):
            tracker.provider.access.clear()
            calls = [(each, each.start("tools/call", {"name": "whoami"})) for each in clients * 3]
            assert {text_of(each.response(number)) for each, number in calls} == {"read"}
            assert (tracker.provider.refreshes, tracker.provider.reuses) == (round_number, 0)


def test_a_token_is_refreshed_before_its_end_and_an_outage_loses_nothing(tracker):
    tracker.provider.life = 1
    login(tracker)
    tracker.provider.life, tracker.pages["/token"] = 3600, 503
    time.sleep(1)
    with connected(tracker) as client:
        assert "HTTP 503" in complaint(client.greeting)
    del tracker.pages["/token"]
    tracker.requests.clear()
    with connected(tracker) as client:
        assert text_of(client.call("whoami")) == "read"
    assert tracker.requests[0][0] == "/token"


def test_a_running_proxy_follows_a_step_up_a_revocation_and_a_logout(tracker):
    login(tracker)
    with connected(tracker) as client:
        assert "needs more access" in complaint(client.call("delete_all"))
        assert "read write" in login(tracker)
        assert text_of(client.call("delete_all")) == "deleted"
        tracker.provider.access.clear()
        tracker.provider.refresh.clear()
        for _ in range(2):
            assert "interlock login tracker" in complaint(client.call("whoami"))
        assert tracker.provider.reuses == 1
        login(tracker)
        assert text_of(client.call("whoami")) == "read write"
        assert "are revoked" in login(tracker, "--logout")
        assert tracker.provider.access == {}
        assert "interlock login tracker" in complaint(client.call("whoami"))


def test_a_token_goes_only_to_the_server_and_the_id_that_it_is_for(tracker):
    login(tracker)
    with protected_server() as other, connected(other), connected(tracker, name="second") as second:
        assert {authorization for _, authorization, _ in other.requests} == {""}
        assert "interlock login second" in complaint(second.greeting)
    assert interlock("login", tracker.url).returncode == 0
    with connected(tracker, name="second") as second:
        assert text_of(second.call("whoami")) == "read"


@pytest.mark.parametrize("method", ["none", "client_secret_basic", "client_secret_post"])
def test_a_client_that_the_user_registered(method, monkeypatch):
    secret, uri = make_secret("bearer-token") + "+/ %", f"http://localhost:{free_port()}/back"
    monkeypatch.setenv("APP_SECRET", secret)
    with protected_server(registers=False) as server:
        path = "/.well-known/oauth-authorization-server"
        server.pages[path] = httpx.get(server.origin + path).json()
        server.pages[path]["token_endpoint_auth_methods_supported"] = [method]
        server.provider.clients["mine"] = OAuthClientInformationFull(
            client_id="mine",
            client_secret=None if method == "none" else secret,
            token_endpoint_auth_method=method,
            redirect_uris=[uri],
            scope="read",
        )
        assert "--client-id" in login(server, status=2)
        with_secret = () if method == "none" else ("--client-secret-env", "APP_SECRET")
        login(server, "--client-id", "mine", "--redirect-uri", uri, *with_secret)
        login(server)
        server.provider.access.clear()
        with connected(server) as client:
            assert text_of(client.call("whoami")) == "read"
        server.pages["/.well-known/oauth-protected-resource/mcp"] = {
            "authorization_servers": [f"{server.origin}/new"]
        }
        server.pages[f"{path}/new"] = server.pages[path] | {"issuer": f"{server.origin}/new"}
        assert "another issuer's" in login(server, status=2)


def test_with_no_browser_the_address_can_be_pasted(tracker):
    pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
    with subprocess.Popen([INTERLOCK, "login", tracker.url, "--no-browser"], text=True, **pipes) as process:
        page = next(line.strip() for line in process.stdout if line.startswith("  http"))
        address = httpx.get(page).headers["location"]
        assert httpx.get(address.replace("state=", "state=x")).status_code == 400
        said = process.communicate(f"nonsense\n{address}\n", timeout=90)[0]
    assert (process.returncode, "not the address" in said) == (0, True)


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        ({"iss": "https://other.example", "error": "believe_me"}, "does not come from"),
        ({"error": "access_denied"}, "access_denied"),
        ({"code": "wrong"}, "invalid_grant"),
    ],
)
def test_a_failed_sign_in_says_why_and_keeps_the_last(tracker, answer, words):
    login(tracker)
    tracker.provider.redirect_with = answer
    said = login(tracker, status=2)
    assert (words in said, "believe_me" in said) == (True, False)
    with connected(tracker) as client:
        assert text_of(client.call("whoami")) == "read"


def test_init_wraps_a_server_that_signs_in_and_unwrap_restores_it(tracker):
    with protected_server(registers=False) as closed:
        uri = f"http://localhost:{(port := free_port())}/callback"
        closed.provider.clients["mine"] = OAuthClientInformationFull(
            client_id="mine", token_endpoint_auth_method="none", redirect_uris=[uri], scope="read"
        )
        servers = {
            "My Tracker": {"type": "http", "url": tracker.url},
            "closed": {"type": "http", "url": closed.url},
            "own": {"type": "http", "url": closed.url, "oauth": {"clientId": "mine", "callbackPort": port}},
        }
        (file := Path(".mcp.json")).write_text(json.dumps({"mcpServers": servers}))
        done = interlock("init", "--yes")
        wrapped = json.loads(file.read_text())["mcpServers"]
        assert "interlock login My-Tracker" in done.stdout, done.stdout + done.stderr
        assert ("interlock login own" in done.stdout, "interlock login closed" in done.stdout) == (
            True,
            False,
        )
        assert wrapped["closed"] == servers["closed"]
        for name, given in (("My Tracker", "My-Tracker"), ("own", "own")):
            assert interlock("login", given).returncode == 0
            entry = wrapped[name]
            with RawClient([entry["command"], *entry["args"]], env=os.environ | entry["env"]) as client:
                client.initialize()
                assert text_of(client.call("whoami")) == "read"
    file.write_text(json.dumps({"mcpServers": wrapped, "edited": True}))
    interlock("unwrap", "--yes")
    assert json.loads(file.read_text())["mcpServers"] == servers


BORROW = """
import asyncio, sys
from interlock.proxy.joined import JoinedRuntime, JoinedTokens
from interlock.session.runtime import RunOptions

async def main():
    async with (runtime := JoinedRuntime(RunOptions(), print)).joined():
        print(await JoinedTokens("remote", sys.argv[1], await runtime.open_session()).current())

asyncio.run(main())
"""


def test_inside_an_enclosure_the_proxy_gets_a_stand_in_that_the_gateway_swaps_back(network):
    name = "tracker.example"
    with protected_server(network.listen(name, 443), f"https://{name}", network.tls(name)) as server:
        env = {"URL": server.url, "BROWSER": BROWSER}
        assert network.interlock("login", server.url, env=env).returncode == 0
        inside = network.interlock("exec", "--", INTERLOCK, "login", server.url, env=env)
        assert (inside.returncode, "terminal of your own" in inside.stderr) == (2, True)
        command = [INTERLOCK, "exec", "--", INTERLOCK, "run", "--url-env", "URL"]
        with RawClient(network.command(command, env=env)) as client:
            assert "result" in client.initialize(), client.stderr
            server.provider.access.clear()
            assert text_of(client.call("whoami")) == "read"
            assert "needs more access" in complaint(client.call("delete_all"))
            assert network.interlock("login", server.url, env=env).returncode == 0
            assert text_of(client.call("delete_all")) == "deleted"
            assert is_blocked(client.call("save_note", text=server.provider.issued[-2]))
        lent = network.interlock("exec", "--", sys.executable, "-c", BORROW, server.url).stdout.strip()
    assert (len(lent) >= 40, lent in server.provider.issued) == (True, False)
