"""Build captures with scapy, and read them as replay does."""

import json
import subprocess

from scapy.layers.inet import IP, TCP, UDP
from scapy.layers.inet6 import IPv6
from scapy.layers.l2 import Ether
from scapy.packet import Raw
from scapy.utils import wrpcap

from interlock.cli.sessions import SOURCES
from interlock.model.events import Egress, McpMessage
from interlock.replay.judging import SeedFile, judge
from interlock.trace.inputs import find_inputs, read_inputs
from interlock.trace.keys import Keyring
from interlock.trace.session import Problem
from tests.support.traces import KEY, resolved

SECRET = KEY.encode()
DOTENV = b"STRIPE_KEY=" + SECRET + b"\n"
NOON = 1_800_000_000
CLIENT, SERVER = "192.0.2.1", "192.0.2.9"
ETHERNET = Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02")


def ip(source=CLIENT, target=SERVER):
    return (IPv6 if ":" in source else IP)(src=source, dst=target)


def udp(payload, sport=40000, dport=9999, source=CLIENT, target=SERVER):
    return ip(source, target) / UDP(sport=sport, dport=dport) / payload


class Tcp:
    """Each method gives packets, for the test to put in any order."""

    def __init__(self, port=8080, client_port=40000, client=CLIENT, server=SERVER, seq=1000):
        self._ends = [(client, client_port), (server, port)]
        self._seq = [seq, 70_000]

    def _packet(self, side, flags, payload=b""):
        (source, sport), (target, dport) = self._ends[side], self._ends[1 - side]
        seq, ack = self._seq[side] % 2**32, self._seq[1 - side] % 2**32
        self._seq[side] += len(payload) + ("S" in flags or "F" in flags)
        return (
            ip(source, target) / TCP(sport=sport, dport=dport, flags=flags, seq=seq, ack=ack) / Raw(payload)
        )

    def open(self):
        return [self._packet(0, "S"), self._packet(1, "SA"), self._packet(0, "A")]

    def send(self, data, size=1400, side=0):
        return [self._packet(side, "PA", data[at : at + size]) for at in range(0, len(data), size)]

    def reply(self, data, size=1400):
        return self.send(data, size, side=1)

    def close(self):
        return [self._packet(0, "FA"), self._packet(1, "FA")]

    def talk(self, *turns, size=1400):
        """A whole connection. The client speaks first, and they take turns."""
        opening = self.open()
        said = [packet for side, data in enumerate(turns) for packet in self.send(data, size, side % 2)]
        return opening + said + self.close()


def capture(path, packets, start=NOON, link=ETHERNET, **options):
    frames = [link / packet if link is not None else packet.copy() for packet in packets]
    for index, frame in enumerate(frames):
        frame.time = start + index / 100
    path.parent.mkdir(parents=True, exist_ok=True)
    wrpcap(str(path), frames, **options)
    return path


def http(start, body=b"", *headers, chunk=None):
    if not isinstance(body, bytes):
        body, headers = json.dumps(body).encode(), (*headers, "Content-Type: application/json")
    framing = f"Content-Length: {len(body)}"
    if chunk:
        pieces = [body[at : at + chunk] for at in range(0, len(body), chunk)]
        framing = "Transfer-Encoding: chunked"
        body = b"".join(b"%x\r\n%s\r\n" % (len(piece), piece) for piece in [*pieces, b""])
    return "\r\n".join([start, *headers, framing, "", ""]).encode() + body


def post(body, *headers, path="/mcp", **options):
    return http(f"POST {path} HTTP/1.1", body, "Host: tracker.example:8080", *headers, **options)


def ok(body=b"", *headers, **options):
    return http("HTTP/1.1 200 OK", body, *headers, **options)


def call(number, tool, **arguments):
    params = {"name": tool, "arguments": arguments}
    return {"jsonrpc": "2.0", "id": number, "method": "tools/call", "params": params}


def result(number, text):
    return {"jsonrpc": "2.0", "id": number, "result": {"content": [{"type": "text", "text": text}]}}


def read(*paths):
    """The sessions, and all problems."""
    sessions, problems = [], []
    for found in read_inputs(find_inputs(paths, SOURCES)):
        loaded = found if isinstance(found, Problem) else found.load(Keyring())
        if isinstance(loaded, Problem):
            problems.append(loaded)
        else:
            sessions.append(loaded)
            problems += loaded.problems
    return sessions, problems


def only(*paths):
    (session,), problems = read(*paths)
    assert not problems
    return session


def of_type(session, kind):
    return [event for event in session.events if isinstance(event, kind)]


def sent(session):
    return b"".join(event.payload for event in of_type(session, Egress))


def messages(session):
    return [(event.to, event.message) for event in of_type(session, McpMessage)]


def findings(session, *, seeded=True, **settings):
    policy = resolved(**settings)
    policy = session.adapt_policy(policy) if session.adapt_policy else policy
    return judge(session, policy, [SeedFile(content=DOTENV, path=".env")] if seeded else []).findings


def verdicts(session, **options):
    return [finding.verdict for finding in findings(session, **options)]


def tshark(path, *options):
    return subprocess.run(
        ["tshark", "-n", "-r", path, *options], capture_output=True, text=True, check=True
    ).stdout
