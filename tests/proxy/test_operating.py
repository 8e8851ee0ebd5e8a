"""Revoking tokens, and readiness."""

import contextlib
import http.client
import os
import shlex
import signal
import sys
import urllib.error
import urllib.request

import psutil
import pytest

from tests.support.client import wait_until
from tests.support.secrets import make_secret
from tests.support.servers import FOLDER, entry, fixture, write_policy
from tests.support.web import HttpClient, free_port, listening, serving

TOKENS = {name: make_secret("bearer-token", name) for name in ("OLD", "NEW", "OTHER")}
OLD, NEW, OTHER = (
    {"name": caller, "token": f"${{{name}}}"}
    for caller, name in zip(["billing", "billing", "other"], TOKENS, strict=True)
)


def test_a_reload_revokes_tokens_and_cuts_off_their_callers(tmp_path):
    servers, transport = [entry("tools", fixture())], {"tokens": [OLD, NEW, OTHER]}
    with listening(
        tmp_path, "--confine", "none", transport=transport, env=os.environ | TOKENS, servers=servers
    ) as proxy:
        old, new, other = (HttpClient(proxy.url, token) for token in TOKENS.values())

        def reload(*tokens):
            listen, count = proxy.url.split("/")[2], proxy.stderr.count("Reloaded")
            write_policy(
                tmp_path, transport={"mode": "http", "listen": listen, "tokens": tokens}, servers=servers
            )
            proxy.process.send_signal(signal.SIGHUP)
            wait_until(lambda: proxy.stderr.count("Reloaded") > count)
            return [client.send(*client.prepare("tools/list")).status for client in (old, new, other)]

        assert [client.initialize().status for client in (old, new, other)] == [200] * 3
        with old.open("GET") as stream:
            assert reload(NEW, OTHER) == [401, 200, 200]
            with pytest.raises((http.client.IncompleteRead, ConnectionError)):
                stream.read()
        assert reload(NEW, {"name": "late", "token": "${NOT_SET}"}) == [401, 200, 401]
        assert "NOT_SET" in proxy.stderr
        assert reload() == [401] * 3
        assert HttpClient(proxy.url).initialize().status == 401
        wait_until(lambda: not psutil.Process(proxy.process.pid).children())
    assert "only on a restart" not in proxy.stderr


@contextlib.contextmanager
def watched(folder, *servers):
    """Yields a function that gives the status and text of /healthz."""
    address = f"127.0.0.1:{free_port()}"

    def health():
        try:
            response = urllib.request.urlopen(f"http://{address}/healthz")
        except urllib.error.HTTPError as error:
            response = error
        with response:
            return response.status, response.read().decode()

    with listening(folder, servers=list(servers), metrics={"listen": address}) as proxy:
        yield health
    assert "Internal error" not in proxy.stderr


def test_readiness_follows_the_servers_with_no_caller(tmp_path):
    def server(name):
        script = f"test ! -e {tmp_path}/down && echo $$ > {tmp_path}/{name} && exec {shlex.join(fixture())}"
        return entry(name, ["sh", "-c", script])

    with watched(tmp_path, server("a"), server("b")) as health:
        wait_until(lambda: health() == (200, "ok\n"))
        (tmp_path / "down").touch()
        os.kill(int((tmp_path / "a").read_text()), signal.SIGKILL)
        wait_until(lambda: health() == (200, "ok\nthe server 'a' is down\n"))
        os.kill(int((tmp_path / "b").read_text()), signal.SIGKILL)
        wait_until(lambda: health()[0] == 503)
        (tmp_path / "down").unlink()
        wait_until(lambda: health() == (200, "ok\n"))


def test_readiness_fails_when_a_remote_server_goes(tmp_path):
    with contextlib.ExitStack() as remote:
        url = remote.enter_context(serving([sys.executable, FOLDER / "conformance.py"]))
        with watched(tmp_path, {"id": "remote", "url": url}) as health:
            wait_until(lambda: health() == (200, "ok\n"))
            remote.close()
            wait_until(lambda: health() == (503, "failing: the server 'remote' is down\n"))
