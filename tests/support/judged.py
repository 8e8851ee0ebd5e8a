"""The gateway's judge on a real session, driven as the gateway drives it, with no sockets."""

import asyncio

from interlock.engine.engine import Engine
from interlock.gateway.judge import Edge, Peer, RefusedError, Request, Response
from interlock.gateway.judging import SessionJudge
from interlock.model.decision import Finding
from interlock.model.events import Credentials, Enclosed, KnownFile, ServerStart, SessionStart
from interlock.policy.catalog import load_catalog
from interlock.policy.loader import policy_from_document
from interlock.session.session import Session

STRANGER = Peer(host="drop.example", port=443, tls="verified")
SERVER = "inside"


def https(host, **fields):
    return Peer(host=host, **{"port": 443, "tls": "verified", **fields})


def _fields(headers):
    return [(name.encode(), value.encode()) for name, value in (headers or {}).items()]


class Judged:
    def __init__(self, dotenv="", *, env=None, agent=True, known_hosts=(), trace=None, audit=None, **policy):
        self.told = []
        self.run = (runner := asyncio.Runner()).run
        self.close = runner.close
        resolved = policy_from_document(policy).policy
        self.session = Session("test", Engine(resolved, load_catalog()), self.told.append, trace, audit)
        self.judge = SessionJudge(self.session, SERVER)
        for event in (
            SessionStart(policy=resolved, fingerprint_key=b"k" * 32),
            ServerStart(server=SERVER, env=env or {}),
            Credentials(env=env or {}, files=(KnownFile("/app/.env", dotenv.encode()),)),
            Enclosed(server=SERVER, agent=agent, known_hosts=known_hosts),
        ):
            self.feed(event)

    @property
    def findings(self):
        return [one for one in self.told if isinstance(one, Finding)]

    def feed(self, event):
        return self.run(self.session.decide(event))

    def passes(self, question):
        try:
            self.run(question)
        except RefusedError:
            return False
        return True

    def exchange(self, peer=STRANGER, target="/", headers=None, method="POST"):
        fields = _fields({"Host": peer.host, **(headers or {})})
        return self.judge.exchange(
            peer, Request(method=method.encode(), target=target.encode(), headers=fields)
        )

    def request(self, peer=STRANGER, target="/", headers=None, body="", *, reply=None, reply_headers=None):
        """Whether it passes."""
        body = body.encode() if isinstance(body, str) else body
        exchange = self.exchange(peer, target, headers, "POST" if body else "GET")
        passed = self.passes(exchange.request().feed(body, Edge.END))
        if passed and reply is not None:
            answer = _fields({"Content-Type": "application/json", **(reply_headers or {})})
            if arriving := exchange.response(Response(status=200, headers=answer)):
                reply = reply.encode() if isinstance(reply, str) else reply
                assert self.run(arriving.feed(reply, Edge.END)) == reply
        return passed

    def pump(self, leaving, pieces, *, pause=0.0, end=True):
        """What left, and whether all did. The sender is silent for `pause` seconds after each piece."""

        async def send():
            for piece in pieces:
                left.extend(await leaving.feed(piece, Edge.MORE) or b"")
                silence = pause
                while leaving.patience is not None and (silence := silence - leaving.patience) >= 0:
                    left.extend(await leaving.feed(b"", Edge.IDLE) or b"")
            if end:
                left.extend(await leaving.feed(b"", Edge.END))

        left = bytearray()
        passed = self.passes(send())
        leaving.close()
        return bytes(left), passed

    def upload(self, body, size, headers=None, **pace):
        pieces = [body[at : at + size] for at in range(0, len(body), size)]
        return self.pump(self.exchange(headers=headers).request(), pieces, **pace)
