"""Servers under `interlock run`, and what happens when something dies."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

from tests.sensor.rig import (
    PYTHON,
    Listener,
    audit_records,
    cgroup_of,
    file_of,
    guarded,
    is_alive,
    loader_of,
    verdicts,
    write_policy,
)
from tests.support.client import RawClient, text_of, wait_until
from tests.support.command import INTERLOCK
from tests.support.secrets import make_dotenv, make_secret
from tests.support.servers import entry

pytestmark = pytest.mark.needs("root", "bcc")

SERVER = Path(__file__).with_name("server.py").read_text()
DOTENV, SECRETS = make_dotenv(5)
PREVENTED = [("EXFIL", "prevented")]


def proxy(folder, leaky=(), **policy):
    servers = [
        entry("files", [PYTHON, "-Ic", SERVER, "files_"]),
        entry("leaky", [PYTHON, "-Ic", SERVER, ""], **dict(leaky)),
    ]
    policy["tool_tags"] = {"files_read": ["sensitive_source"]}
    client = RawClient(
        [INTERLOCK, "run", "--confine", "none", "--policy", write_policy(folder, servers=servers, **policy)]
    )
    client.initialize()
    client.tool_names()
    return client


def read_dotenv(client, folder):
    path = str(file_of(folder, DOTENV, ".env"))
    assert text_of(client.call("files_read", path=path)) == DOTENV
    return path


def job_for(path):
    return os.fsencode(path).hex()


def failed(response):
    return "error" in response or response["result"].get("isError")


def test_a_leaking_server_is_killed_and_cut_off_while_the_others_carry_on(tmp_path):
    with Listener() as listener, proxy(tmp_path) as client:
        path = read_dotenv(client, tmp_path)
        cgroup = cgroup_of(text_of(client.call("pid")))
        assert failed(client.call("send", port=listener.port, job=job_for(path), stay=True))
        assert verdicts() == PREVENTED
        assert text_of(client.call("files_send", port=listener.port, text="still here")) == "sent"
        wait_until(lambda: not failed(client.call("pid")))
        assert text_of(client.call("send", port=listener.port, text="hello")) == "PermissionError"

        client.process.send_signal(signal.SIGHUP)
        wait_until(lambda: text_of(client.call("send", port=listener.port, text="!")) == "sent")
    assert listener.received == b"still here!"
    assert "its connections are denied" in client.stderr
    assert not cgroup.exists()


def test_a_later_secret_is_held_as_soon_as_it_is_seen_with_no_help_from_the_loader(tmp_path):
    later = str(file_of(tmp_path, make_secret("github-token", 11), "later"))
    with Listener() as listener, proxy(tmp_path) as client:
        read_dotenv(client, tmp_path)
        loader = loader_of(client.process.pid)
        os.kill(loader, signal.SIGSTOP)
        assert text_of(client.call("files_read", path=later)) == Path(later).read_text()
        assert text_of(client.call("send", port=listener.port, job=job_for(later))) == "sent"
        os.kill(loader, signal.SIGCONT)
    assert (verdicts(), listener.received) == (PREVENTED, b"")


def test_a_server_may_send_on_what_the_policy_let_through_to_it(tmp_path):
    token = SECRETS["GITHUB_TOKEN"]
    with (
        Listener() as listener,
        proxy(tmp_path, allow_flows=[{"secret": "GITHUB_TOKEN", "tool": "send"}]) as client,
    ):
        read_dotenv(client, tmp_path)
        assert text_of(client.call("send", port=listener.port, text=token)) == "sent"
    assert (listener.received, verdicts()) == (token.encode(), [])


@pytest.mark.parametrize(
    ("kind", "hosts", "expected"),
    [
        ("github-token", ["127.0.0.1"], []),
        ("github-token", [], PREVENTED),
        ("bearer-token", [], [("SUSPICIOUS", "detected_only")]),
    ],
)
def test_a_servers_own_credential(tmp_path, kind, hosts, expected):
    token = make_secret(kind, 6)
    with Listener() as listener, proxy(tmp_path, {"env": {"API_TOKEN": token}, "hosts": hosts}) as client:
        client.call("send", port=listener.port, variable="API_TOKEN")
    assert verdicts() == expected
    assert listener.received == (b"" if expected == PREVENTED else token.encode())


def test_servers_run_as_the_user_that_the_policy_names(tmp_path):
    with proxy(tmp_path, {"user": "daemon", "cwd": "/"}, sensor={"user": "nobody"}) as client:
        uids = [text_of(client.call(tool)) for tool in ("files_uid", "uid")]
    assert (
        uids
        == subprocess.run(["id", "-u", "nobody", "daemon"], capture_output=True, text=True).stdout.split()
    )
    assert "will run as root" not in client.stderr


def test_a_reload_switches_from_monitoring_to_holding(tmp_path):
    with Listener() as listener, proxy(tmp_path, enforcement="monitor") as client:
        path, policy = read_dotenv(client, tmp_path), tmp_path / "policy.yaml"
        cgroup = cgroup_of(text_of(client.call("pid")))
        policy.write_text(policy.read_text().replace("monitor", "block"))
        client.process.send_signal(signal.SIGHUP)
        wait_until(lambda: os.getxattr(cgroup, "trusted.interlock.spared") == b"0")
        assert failed(client.call("send", port=listener.port, job=job_for(path), stay=True))
    assert (verdicts(), listener.received) == (PREVENTED, b"")


def hold_a_secret(client, folder, listener):
    """Leaves a secret held in the kernel with nobody to judge it. Returns the server and the loader."""
    path = read_dotenv(client, folder)
    server, loader = int(text_of(client.call("pid"))), loader_of(client.process.pid)
    os.kill(loader, signal.SIGSTOP)
    assert text_of(client.call("send", port=listener.port, job=job_for(path))) == "sent"
    return server, loader


def outlast_retries(listener):
    """A held socket tries again after 0.2, 0.6 and 1.4 seconds; nothing announces that it did."""
    subprocess.run(["sleep", "1.6"])
    assert listener.received == b""


def test_when_the_sensor_dies_nothing_is_released_and_the_servers_come_back_watched(tmp_path):
    with proxy(tmp_path) as client:
        listener = Listener()
        server, loader = hold_a_secret(client, tmp_path, listener)
        cgroup = cgroup_of(server)
        os.kill(loader, signal.SIGKILL)
        wait_until(lambda: not is_alive(server) and not cgroup.exists())
        outlast_retries(listener)
        assert set(verdicts()) == {("UNCHECKED", "prevented")}
        wait_until(lambda: not failed(client.call("pid")))
        assert failed(client.call("send", port=listener.port, job=job_for(tmp_path / ".env"), stay=True))
    assert (verdicts()[-1:], listener.received) == (PREVENTED, b"")


def test_when_the_proxy_is_killed_the_sensor_cleans_up_and_releases_nothing(tmp_path):
    with proxy(tmp_path) as client:
        listener = Listener()
        server, loader = hold_a_secret(client, tmp_path, listener)
        cgroup = cgroup_of(server)
        client.process.kill()
        os.kill(loader, signal.SIGCONT)
        wait_until(lambda: not (is_alive(server) or is_alive(loader) or cgroup.exists()))
        outlast_retries(listener)


def test_when_both_are_killed_the_next_start_cleans_up(tmp_path):
    with proxy(tmp_path) as client:
        listener = Listener()
        server, loader = hold_a_secret(client, tmp_path, listener)
        cgroup = cgroup_of(server)
        client.process.kill()
        client.process.wait()
        os.kill(loader, signal.SIGKILL)
        wait_until(lambda: not is_alive(loader))
    assert guarded(tmp_path, "true").returncode == 0
    assert not cgroup.exists()
    outlast_retries(listener)
    assert audit_records("outcome") == []
