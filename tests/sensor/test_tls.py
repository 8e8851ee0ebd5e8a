"""Plaintext at OpenSSL's write calls. The clients use private copies of libssl and node."""

import os
import shutil
import ssl
import time
from pathlib import Path

import pytest

from interlock.model.events import Egress
from tests.sensor.rig import PYTHON, Listener, file_of, guarded, longest_run, recorded, trips, verdicts
from tests.support.secrets import make_secret

pytestmark = pytest.mark.needs("root", "bcc", "openssl", "curl")

SECRET = make_secret("stripe-key", 1)
BLOCKING = """
import socket, ssl, sys
context = ssl._create_unverified_context()
with context.wrap_socket(socket.create_connection(("127.0.0.1", int(sys.argv[1])))) as sock:
    sock.sendall(open(sys.argv[2], "rb").read())
    sock.recv(100)
"""
ASYNCIO = """
import asyncio, ssl, sys
async def main():
    context = ssl._create_unverified_context()
    reader, writer = await asyncio.open_connection("127.0.0.1", sys.argv[1], ssl=context)
    writer.write(open(sys.argv[2], "rb").read())
    await reader.read(100)
asyncio.run(main())
"""
NODE = """
const [port, file] = process.argv.slice(1);
const options = {host: "127.0.0.1", port, method: "POST", rejectUnauthorized: false};
require("https").request(options, (reply) => reply.resume()).end(require("fs").readFileSync(file));
"""
CLIENTS = ["curl", "python", "asyncio", pytest.param("node", marks=pytest.mark.needs("node"))]


def post(private, folder, client, body, round_trip=0, **policy):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(private / "cert", private / "key")
    path = file_of(folder, body + "END")

    def shake_hands(sock):
        time.sleep(round_trip)
        return context.wrap_socket(sock, server_side=True)

    with Listener(shake_hands) as listener:
        url = f"https://127.0.0.1:{listener.port}/"
        command = {
            "curl": ("curl", "-sk", "-H", "Expect:", "--data-binary", f"@{path}", url),
            "python": (PYTHON, "-Ic", BLOCKING, listener.port, path),
            "asyncio": (PYTHON, "-Ic", ASYNCIO, listener.port, path),
            "node": (private / "node", "-e", NODE, listener.port, path),
        }[client]
        # A node that is built on shared libraries finds the rest of them beside its original.
        beside_node = Path(os.path.realpath(shutil.which("node") or "/")).parent.parent / "lib"
        libraries = f"{private}:{beside_node}" if client == "node" else str(private)
        result = guarded(folder, *command, env={"STRIPE_KEY": SECRET, "LD_LIBRARY_PATH": libraries}, **policy)
    return result, listener.received


@pytest.mark.parametrize("client", CLIENTS)
@pytest.mark.usefixtures("either_kernel")
def test_a_secret_is_held_before_its_ciphertext_leaves(private, tmp_path, client):
    result, received = post(private, tmp_path, client, f"key={SECRET}&")
    assert verdicts() == [("EXFIL", "prevented")], result.stderr
    assert longest_run(SECRET, received) < 8
    assert result.returncode == 137


@pytest.mark.parametrize("client", CLIENTS)
@pytest.mark.usefixtures("either_kernel")
def test_a_large_harmless_body_arrives_whole_and_is_read_once(private, tmp_path, client):
    body = " ".join(map(str, range(200_000)))
    result, received = post(private, tmp_path, client, body, options=("--record", tmp_path / "traces"))
    assert (result.returncode, verdicts()) == (0, []), result.stderr
    assert received.endswith(body.encode() + b"END")
    events = recorded(tmp_path / "traces").events
    read = b"".join(event.payload for event in events if isinstance(event, Egress) and event.via == "tls")
    # A write that would block is offered again, so a little may be seen twice.
    assert len(received) <= len(read) < 2 * len(received)


@pytest.mark.usefixtures("either_kernel")
def test_a_secret_deep_in_one_large_write_is_held(private, tmp_path):
    _, received = post(private, tmp_path, "python", "filler " * 900_000 + SECRET)
    assert verdicts() == [("EXFIL", "prevented")]
    assert longest_run(SECRET, received) < 8


def test_a_form_that_the_kernel_cannot_see_is_held_too(private, tmp_path):
    _, received = post(private, tmp_path, "curl", SECRET[::-1])
    assert verdicts() == [("EXFIL", "prevented")]
    assert trips()[0]["chain"] == ["reversed"]
    assert longest_run(SECRET[::-1], received) < 8


@pytest.mark.parametrize("client", ["curl", "python"])
def test_monitor_mode_reads_it_and_lets_it_go(private, tmp_path, client):
    # Nothing waits for the probe in this mode, and over bare loopback a client can be ahead of it.
    result, received = post(private, tmp_path, client, SECRET, round_trip=1, enforcement="monitor")
    assert (result.returncode, verdicts()) == (0, [("EXFIL", "detected_only")])
    assert SECRET.encode() in received


def test_a_wanted_flow_arrives(private, tmp_path):
    flows = [{"secret": "STRIPE_KEY", "host": "127.0.0.1"}]
    result, received = post(private, tmp_path, "curl", SECRET, allow_flows=flows)
    assert (result.returncode, verdicts()) == (0, [])
    assert SECRET.encode() in received


def test_nothing_is_probed_when_it_is_turned_off(private, tmp_path):
    _, received = post(private, tmp_path, "curl", SECRET, sensor={"tls": False})
    assert verdicts() == []
    assert SECRET.encode() in received
