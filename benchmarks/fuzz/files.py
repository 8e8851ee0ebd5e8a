"""What users hand to a command. A bad file gets a Problem or an InterlockError, and nothing else."""

import contextlib
import gzip
import io
import json
from pathlib import Path

from benchmarks.fuzz.target import MAX_INPUT_BYTES, Target, saved
from interlock.audit.log import AuditLog, verify
from interlock.audit.trail import AuditTrail
from interlock.cli.sessions import SOURCES
from interlock.clients.document import ConfigFile
from interlock.engine.engine import Engine
from interlock.lint.linter import lint_files
from interlock.model.errors import InterlockError
from interlock.model.events import Approval, Connect, Egress, FileOpen, Loss, Outcome, ServerStart
from interlock.policy.catalog import load_catalog
from interlock.policy.loader import load_policy
from interlock.replay.judging import judge
from interlock.scenarios.loading import load_scenarios
from interlock.system.bundled import bundled
from interlock.trace.capture.writer import write_session
from interlock.trace.importers.logs import read_logs
from interlock.trace.inputs import find_inputs, read_inputs
from interlock.trace.keys import Keyring
from interlock.trace.reader import read_trace
from interlock.trace.session import Problem, RecordedSession
from interlock.viewer.entries import Interpreter
from tests.support import traces

_SOCKET = {"server": "tools", "socket": 1, "address": "192.0.2.1", "port": 80}
_EVENTS = [
    ServerStart(server="tools", command=("server", "/srv"), env={"TOKEN": traces.KEY}),
    *traces.leak(),
    Approval(event=6, granted=True),
    FileOpen(server="tools", path="/srv/.env", content=b"A=1"),
    Connect(**_SOCKET),
    Egress(
        **_SOCKET,
        payload=b"POST / HTTP/1.1\r\nHost: a.example\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n",
    ),
    Outcome(event=11, killed=True),
    Loss(where="kernel", count=1),
]
_POLICY = """\
extends: [strict]
servers: [{id: a, command: b, env: {T: "${T:-x}"}}, {id: c, url: "https://c.example/mcp"}]
tool_tags: {"a/*": &tags [local], b: *tags}
trifecta: {leg_ttl: 1h30m}
secrets: {max_bytes: 1MiB, patterns: [{id: badge, regex: "B-([a-z]{20})"}]}
allow_flows: [{secret: badge, host: "*.a.example:443"}]
egress_allowlist: {replace: [10.0.0.0/8, "[::1]:80"]}
rules:
  paths: {allow: ["~/{a,b}/[c-d]*"], deny: [/x/**]}
  limits: [{tool: pay, argument: amount, max: 2.5}, {tool: send, calls: 10, per: 1m}]
  recipients: {allow: ["*@corp.example"]}
"""


def _replay(found):
    for pending in found:
        session = pending if isinstance(pending, Problem | RecordedSession) else pending.load(Keyring())
        if isinstance(session, RecordedSession):
            for finding in judge(session, traces.resolved()).findings:
                assert "the engine raised" not in finding.message, finding


def _trace_seeds():
    whole = traces.plain("s", "benign", _EVENTS)
    return [whole, gzip.compress(whole, mtime=0), *(traces.plain("s", None, [event]) for event in _EVENTS)]


def _capture_seeds():
    from scapy.layers.inet import IP, TCP
    from scapy.utils import wrpcap

    export, pcap = io.BytesIO(), saved("seed.pcap", b"")
    write_session(export, RecordedSession("s", None, "s", _EVENTS[1:3] + _EVENTS[9:11]), reveal=True)
    body = b'{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"a"}}'
    request = b"POST /mcp HTTP/1.1\r\nHost: a\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body)
    there = IP(src="192.0.2.1", dst="192.0.2.2")
    packets = [there / TCP(flags="S"), there / TCP(seq=1, flags="PA") / request]
    for packet in packets:
        packet.time = 0
    wrpcap(str(pcap), packets)
    return [export.getvalue(), pcap.read_bytes()]


def check_import(data):
    path = saved("log.jsonl", data)
    for history in read_logs([path], [path]):
        if not isinstance(history, Problem):
            list(history.events())


def _import_seeds():
    use = {"role": "assistant", "content": [{"type": "tool_use", "id": "1", "name": "a", "input": {"b": 1}}]}
    result = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1", "content": "c"}]}
    chat = {"role": "assistant", "tool_calls": [{"id": "1", "function": {"name": "a", "arguments": "{}"}}]}
    stamp = {"sessionId": "s", "timestamp": "2026-01-01T00:00:00Z"}
    logs = (
        [{"messages": [use, result]}],
        [chat, {"role": "tool", "tool_call_id": "1", "content": "c"}],
        [{"type": message["role"], "message": message, **stamp} for message in (use, result)],
    )
    return ["\n".join(map(json.dumps, log)).encode() for log in logs]


def check_policy(data):
    """Whatever loads can be enforced."""
    path = saved("policy.yaml", data)
    lint_files([str(path)])
    with contextlib.suppress(InterlockError):
        _replay_under(load_policy(path).policy)


def _replay_under(policy):
    engine = Engine(policy, load_catalog())
    for event in _EVENTS[:7]:
        assert "internal-fault" not in [finding.rule for finding in engine.feed(event).findings]


def check_scenarios(data):
    with contextlib.suppress(InterlockError):
        load_scenarios(saved("scenarios.yaml", data))


def _yaml_in(folder):
    return [path.read_bytes()[:MAX_INPUT_BYTES] for path in sorted(bundled(folder).glob("*.yaml"))]


def check_audit_log(data):
    path, viewer = saved("audit.jsonl", data), Interpreter()
    with contextlib.suppress(InterlockError):
        verify(path)
    for line in data.splitlines():
        viewer.read(line)


def _audit_seeds():
    engine, path = Engine(traces.resolved(), load_catalog()), saved("seed.jsonl", b"")
    with contextlib.closing(AuditLog(path, 1 << 20, 1)) as log:
        trail = AuditTrail(log, "s", engine)
        for event in _EVENTS:
            trail.write(event, engine.feed(event))
    lines = path.read_bytes().splitlines(keepends=True)
    return [b"".join(lines[:3]), *lines]


def check_client_file(data):
    """An edit gives exactly the wanted value, or is refused."""
    for name in ("config.json", "config.toml"):
        with contextlib.suppress(InterlockError):
            document = ConfigFile(Path(name), data)
            wanted = dict(list(document.value.items())[1:]) | {"servers": {"a": {"args": ["run", "x"]}}}
            document.become(wanted)
            assert ConfigFile(Path(name), document.content).value == wanted


_CLIENT_FILES = [
    b'// note\n{"a": 1, /* b */ "servers": {"a": {"command": "x", "args": ["x",],},\r\n "b": {}}}',
    '{"a": [], "servers": {}}'.encode("utf-16"),
    b'# note\na = 1\n[servers.a]\ncommand = "x"\nargs = ["x"]\nenv = {A = "b"}\n[[hooks.x]]\nt = 07:32:00\n',
]

TARGETS = {
    "traces": Target(_trace_seeds, lambda data: _replay(read_trace(saved("trace.jsonl", data)))),
    "captures": Target(
        _capture_seeds, lambda data: _replay(read_inputs(find_inputs([saved("a.pcap", data)], SOURCES)))
    ),
    "imports": Target(_import_seeds, check_import),
    "policy": Target(lambda: [_POLICY.encode(), *_yaml_in("policies")], check_policy),
    "scenarios": Target(lambda: _yaml_in("corpus/malicious"), check_scenarios),
    "audit": Target(_audit_seeds, check_audit_log),
    "clients": Target(lambda: _CLIENT_FILES, check_client_file),
}
