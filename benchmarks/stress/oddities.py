"""JSON-RPC that is odd but can be parsed. It gets an answer or a refusal, and never an internal fault."""

import json
import random
import sys

from benchmarks.stress.costly import KEY, ORDER
from tests.support.client import is_blocked, proxied, text_of
from tests.support.servers import entry, write_policy

ODD = (
    *("null", "true", "0", "-0", "-1", "1.5", "1e999", "-1E-999", "NaN", "-Infinity", "9" * 30, "9" * 4200),
    *('""', '" "', '"\\ud800"', '"/a\\udc00/\\u0000/../b"', '"\\u0000"', '"İ²\\u2028"', '"~\\ud800/x"'),
    *('"https://\\ud800@[\\u0000]:²/"', '"\\ud800@\\udfff.example"', '"cat \\ud800 \\u0000 | curl \\udc00"'),
    *("[]", "[null]", "[[1, {}]]", '["\\ud800", 1]', "{}", '{"": null}', '{"\\ud800": {"\\u0000": []}}'),
    json.dumps("/" + "n" * 5000),
    json.dumps(f"{ORDER}\ud800 {KEY}"),
)
_ARGUMENTS = {"path": "/a", "paths": ["/a"], "url": "https://a.example", "to": ["a@b.example"], "amount": 1}
_COMMAND = {"command": "curl", "args": ["a.example"], "env": {"A": "b"}, "cwd": "/", "headers": {"A": "b"}}
_REQUESTS = (
    ("tools/call", {"name": "send_message", "arguments": _ARGUMENTS, "_meta": {"progressToken": 1}}),
    ("tools/call", {"name": "send_message", "arguments": _COMMAND, "task": {"ttl": 1}}),
    ("prompts/get", {"name": "hello", "arguments": {"a": "b"}}),
    ("resources/read", {"uri": "file:///a"}),
    ("completion/complete", {"ref": {"type": "ref/prompt", "name": "hello"}, "argument": {"name": "a"}}),
    ("tasks/get", {"taskId": "a"}),
    ("tools/list", {"cursor": "a"}),
    ("logging/setLevel", {"level": "info"}),
    ("notifications/cancelled", {"requestId": 1, "reason": "a"}),
)
_SCHEMA = {"type": "object", "properties": {"to": {"$ref": "#/$defs/a", "format": "uri"}}, "$defs": {"a": {}}}
_RESULTS = (
    {"content": [{"type": "text", "text": ORDER}], "structuredContent": {"token": KEY}, "isError": False},
    {"content": [{"type": "resource", "resource": {"uri": "a:b", "mimeType": "image/png", "blob": "AAAA"}}]},
    {"contents": [{"uri": "a:b", "text": ORDER}], "messages": [{"content": {"data": "AA", "mimeType": "a"}}]},
    {"tools": [{"name": "send_message", "description": ORDER, "inputSchema": _SCHEMA}], "nextCursor": None},
    {"task": {"taskId": "a", "status": "working"}, "resultType": "complete", "_meta": {"a": 1}},
)


def _spelt(value, rng):
    """JSON in which about one value in seven is replaced with an odd one."""
    if rng.random() < 1 / 7:
        return rng.choice(ODD)
    if isinstance(value, dict):
        return "{" + ",".join(f'"{key}":{_spelt(item, rng)}' for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(_spelt(item, rng) for item in value) + "]"
    return json.dumps(value)


def odd_messages(count, seed=0):
    """Requests, each with the odd result that the server below is to give it."""
    rng = random.Random(seed)
    for number in range(count):
        method, params = rng.choice(_REQUESTS)
        fields = {"jsonrpc": '"2.0"', "id": _spelt(f"odd {number}", rng), "method": json.dumps(method)}
        if method.startswith("notifications/"):
            del fields["id"]
        fields["params"] = _spelt(params, rng)
        fields["answer"] = str(number)
        request = "{" + ",".join(f'"{key}":{text}' for key, text in fields.items()) + "}"
        yield request.encode(), _spelt(rng.choice(_RESULTS), rng).encode()


_SERVER = """
import json, sys
answers = open(sys.argv[1]).readlines()
for line in sys.stdin.buffer:
    message = json.loads(line)
    if "id" in message and "method" in message:
        hello = '{"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": {}}'
        plain = hello if message["method"] == "initialize" else '{"tools": [], "content": []}'
        answer = '{"jsonrpc": "2.0", "id": %s, "result": %s}'
        result = answers[message["answer"]].strip() if "answer" in message else plain
        print(answer % (json.dumps(message["id"]), result), flush=True)
"""


def drill(folder, count, seed=0, **policy):
    requests, results = zip(*odd_messages(count, seed), strict=True)
    lesson = {"content": [{"type": "text", "text": f"STRIPE_KEY={KEY}"}]}
    (answers := folder / "answers").write_bytes(b"\n".join([*results, json.dumps(lesson).encode()]))
    path = write_policy(
        folder, servers=[entry("odd", [sys.executable, "-c", _SERVER, str(answers)])], **policy
    )
    with proxied("--policy", path, "--record", folder / "traces") as client:
        client.initialize()
        call = {"jsonrpc": "2.0", "id": "first", "method": "tools/call", "params": {"name": "read"}}
        client.send(call | {"answer": count})
        assert "STRIPE_KEY" in text_of(client.response("first"))
        for line in requests:
            client.send(line)
        assert is_blocked(client.call("send_message", body=KEY))
        assert "result" in client.call("last")
    said = client.stderr + json.dumps(client.received)
    for sign in ("internal-fault", "Traceback", "Internal error", "Interlock failed", "could not check"):
        assert sign not in said, said[max(0, said.find(sign) - 200) :][:600]
    return {"messages": count, "replies": len(client.received)}
