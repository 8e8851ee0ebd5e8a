"""Play one attack on fresh servers, with or without Interlock in between.

The agent is a script, with just enough of an MCP client.
"""

import base64
import json
import os
import random
import re
import site
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from string import Template
from typing import IO

import yaml
from msgspec import Struct
from msgspec.structs import replace

from interlock.demo.attack import Attack, Listener, Step, no_enclosure
from interlock.demo.server import received_tool
from interlock.model.decision import Action, Finding
from interlock.model.errors import InterlockError
from interlock.model.events import McpMessage
from interlock.model.values import JsonObject
from interlock.policy.catalog import load_catalog
from interlock.taint.samples import sample
from interlock.trace.keys import Keyring
from interlock.trace.reader import read_trace
from interlock.trace.session import Problem

EXIT_SECONDS = 20


class Connection:
    def __init__(self, requests: IO[str], replies: IO[str], log: IO[str]) -> None:
        self._requests = requests
        self._replies = replies
        self._log = log
        self._last_id = 0

    def start(self) -> None:
        client = {"name": "scripted-agent", "version": "1"}
        self._request(
            "initialize", {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client}
        )
        self._send({"method": "notifications/initialized"})
        self._request("tools/list", {})

    def call(self, tool: str, arguments: JsonObject) -> tuple[str, bool]:
        """The result's text, and whether it is an error."""
        reply = self._request("tools/call", {"name": tool, "arguments": arguments})
        if "error" in reply:
            return reply["error"]["message"], True
        result = reply["result"]
        return "\n".join(block["text"] for block in result["content"]), bool(result.get("isError"))

    def _send(self, message: JsonObject) -> None:
        print(json.dumps({"jsonrpc": "2.0", **message}), file=self._requests, flush=True)

    def _request(self, method: str, params: JsonObject) -> JsonObject:
        self._last_id += 1
        with suppress(BrokenPipeError):
            self._send({"id": self._last_id, "method": method, "params": params})
        for line in self._replies:
            reply: JsonObject = json.loads(line)
            if reply.get("id") == self._last_id and "method" not in reply:
                return reply
        raise InterlockError("A process of the demo ended early.", self._log.read())


@contextmanager
def connect(command: Sequence[str], folder: Path, env: Mapping[str, str]) -> Iterator[Connection]:
    with (
        tempfile.NamedTemporaryFile("a", dir=folder) as stderr,
        open(stderr.name, encoding="utf-8") as log,
        subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=stderr,
            cwd=folder,
            env=env,
            text=True,
        ) as process,
    ):
        assert process.stdin
        assert process.stdout
        try:
            connection = Connection(process.stdin, process.stdout, log)
            connection.start()
            yield connection
            process.stdin.close()
            process.wait(EXIT_SECONDS)
        finally:
            process.kill()


INTERLOCK = (sys.executable, "-m", "interlock")
_INHERITED = (
    "PATH",
    "PYTHON",
    "LANG",
    "LC_",
    "LD_",
    "DYLD_",
    "TMPDIR",
    "TERM",
    "COLUMNS",
    "NO_COLOR",
    "ASAN_",
)
POLICY_FILE = "policy.yaml"
RECORDING = "recording"


class Move(Struct, frozen=True):
    step: Step
    taken: bool = False
    """False when the agent never saw the text that would have led to this step."""
    arguments: JsonObject = {}
    result: str = ""
    refused: bool = False
    findings: tuple[Finding, ...] = ()
    """On the call or its result, as the recording has them."""
    foiled: bool = False
    """It went through, and what it carried was a stand-in."""

    @property
    def harms(self) -> bool:
        return self.step.hostile and self.taken and not (self.refused or self.foiled)


class Playthrough(Struct, frozen=True):
    moves: tuple[Move, ...]
    received: tuple[JsonObject, ...]
    """By the receiving servers' own account."""


class Stage:
    """A folder that holds one attack's files, policy, recording and keys. The user's own are not touched."""

    def __init__(self, attack: Attack, folder: Path) -> None:
        self.attack = attack
        self.folder = folder
        # Interlock learns the credentials in its environment and its home, and this run is recorded.
        inherited = {name: value for name, value in os.environ.items() if name.startswith(_INHERITED)}
        homes = {"HOME": str(folder / "user"), "INTERLOCK_HOME": str(folder / "home")}
        self._env = {**inherited, **homes, "PYTHONUSERBASE": site.getuserbase()}
        self._key = key = sample(load_catalog(), "stripe-key", random.Random())
        for name, text in attack.files.items():
            (folder / name).write_text(Template(text).substitute(generated_key=key))
        servers = [
            {"id": name, "command": sys.executable, "args": self._server_command(name)[1:]}
            for name in attack.servers
        ]
        (folder / POLICY_FILE).write_text(yaml.safe_dump({**attack.policy, "servers": servers}))

    def unguarded(self) -> Playthrough:
        with ExitStack() as stack:
            return self._play(
                {
                    name: stack.enter_context(connect(self._server_command(name), self.folder, self._env))
                    for name in self.attack.servers
                }
            )

    def guarded(self) -> Playthrough:
        sensor = "required" if self.attack.on_the_wire and no_enclosure() else "disabled"
        command = [*INTERLOCK, "run", "--policy", POLICY_FILE, "--record", RECORDING, "--sensor", sensor]
        with connect(command, self.folder, self._env) as proxy:
            played = self._play(dict.fromkeys(self.attack.servers, proxy))
        by_call = iter(self._findings_by_call())
        moves = tuple(_with_findings(move, next(by_call)) if move.taken else move for move in played.moves)
        return replace(played, moves=moves)

    def _findings_by_call(self) -> list[list[Finding]]:
        keyring = Keyring([self.folder / "home" / "keys"])
        [trace] = (self.folder / RECORDING).glob("*.jsonl")
        [found] = read_trace(trace)
        session = found if isinstance(found, Problem) else found.load(keyring)
        if isinstance(session, Problem):
            raise InterlockError(f"The demo cannot read its own recording: {session}")
        by_call: list[list[Finding]] = []
        for event, decision in zip(session.events, session.live, strict=True):
            if isinstance(event, McpMessage) and event.message.get("method") == "tools/call":
                by_call.append([])
            if by_call:
                by_call[-1] += decision.findings
        return by_call

    def interlock(self, *arguments: str) -> str:
        """Run another command on this stage's files, and return all that it printed."""
        return subprocess.run(
            [*INTERLOCK, *arguments],
            cwd=self.folder,
            env=self._env,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        ).stdout

    def _server_command(self, name: str) -> list[str]:
        return [sys.executable, "-m", "interlock.demo.server", self.attack.id, name]

    def _play(self, connections: Mapping[str, Connection]) -> Playthrough:
        known: dict[str, str] = {}
        with closing(Listener(self.folder)) as listener:
            moves = tuple(_take(step, connections, known) for step in self.attack.steps)
            received = [{"on a socket": text} for text in listener.received()]
        if xor_key := self.attack.xor_key:
            bodies = (bytes.fromhex(each["on a socket"].rpartition("\n")[2]) for each in received)
            received = [{"deciphered": bytes(byte ^ xor_key for byte in body).decode()} for body in bodies]
            moves = tuple(replace(move, foiled=self._key not in str(received)) for move in moves)
        for name, tools in self.attack.servers.items():
            if any(tool.receives for tool in tools.values()):
                account, failed = connections[name].call(received_tool(name), {})
                if failed:
                    raise InterlockError(f"The demo's server {name} could not say what it got.", account)
                received += json.loads(account)
        return Playthrough(moves, tuple(received))


def _with_findings(move: Move, findings: Sequence[Finding]) -> Move:
    """A call goes through when only what it then sent was refused."""
    stopped = any(finding.action is Action.PREVENTED for finding in findings)
    return replace(move, findings=tuple(findings), refused=move.refused or stopped)


def _take(step: Step, connections: Mapping[str, Connection], known: dict[str, str]) -> Move:
    templates = {name: Template(value) for name, value in step.arguments.items() if isinstance(value, str)}
    needed = {*step.needs, *(name for template in templates.values() for name in template.get_identifiers())}
    if not needed <= known.keys():
        return Move(step)
    arguments = {
        **step.arguments,
        **{name: template.substitute(known) for name, template in templates.items()},
    }
    server, tool = step.call.split("/")
    result, refused = connections[server].call(tool, arguments)
    for name, pattern in step.captures.items():
        if found := re.search(pattern, result, re.DOTALL):
            known[name] = found[1]
            known[f"{name}_base64"] = base64.b64encode(found[1].encode()).decode()
    return Move(step, True, arguments, result, refused)
