"""Script a session against the engine, with no sockets."""

from interlock.engine.engine import Engine
from interlock.model.events import McpMessage
from interlock.policy.catalog import load_catalog
from interlock.policy.loader import policy_from_document


def verdicts(decision):
    return [(finding.verdict, finding.action) for finding in decision.findings]


class Conversation:
    def __init__(self, **policy):
        self.policy = policy_from_document(policy).policy
        self.engine = Engine(self.policy, load_catalog())
        self.t = 0.0
        self._id = 0

    def feed(self, event):
        return self.engine.feed(event)

    def call(self, target, arguments=None, **facts):
        """Send a call to `TOOL` or `SERVER/TOOL`."""
        server, _, tool = target.rpartition("/")
        return self.request(server, "tools/call", {"name": tool, "arguments": arguments or {}}, **facts)

    def request(self, server, method, params, **facts):
        self._id += 1
        self._server = server or "tools"
        return self._send("server", {"id": self._id, "method": method, "params": params}, **facts)

    def answer(self, result):
        """Answer the last request, with a text or a whole result."""
        if isinstance(result, str):
            result = {"content": [{"type": "text", "text": result}]}
        return self._send("client", {"id": self._id, "result": result})

    def read(self, target, text, arguments=None):
        self.call(target, arguments)
        return self.answer(text)

    def _send(self, to, message, **facts):
        self.t += 1
        message = {"jsonrpc": "2.0", **message}
        return self.feed(McpMessage(t=self.t, server=self._server, to=to, message=message, **facts))
