"""Start each server as `interlock run` would, and ask for its tools."""

import asyncio
import contextlib
import json
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import msgspec

from interlock import __version__
from interlock.doctor.check import Check
from interlock.model.errors import InterlockError
from interlock.model.policy import Policy, Server
from interlock.model.values import JsonObject
from interlock.session.servers import Wrapped, resolve_servers

SLACK_SECONDS = 30.0
_CLIENT = {"name": "interlock-doctor", "version": __version__}
_OPENING = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": _CLIENT}


async def check_server(policy: Policy, server: Server, source: Path | str | None, *, start: bool) -> Check:
    subject = f"server {server.id}"
    try:
        resolve_servers(policy, Wrapped(name=server.id), os.environ)
    except InterlockError as error:
        return Check(subject, "FAIL", error.cause, error.fix)
    if not start:
        detail = "It was not started, because a folder's own policy does not choose what runs."
        return Check(subject, "warn", detail, f"To try it: interlock doctor --policy {source}")
    try:
        answer = await asyncio.wait_for(_list_tools(policy, server), server.startup_timeout + SLACK_SECONDS)
    except TimeoutError:
        answer = {"error": {"message": "It did not answer in time."}}
    if "result" in answer:
        count = len(answer["result"].get("tools", ()))
        return Check(subject, "ok", f"It answers, and lists {count} tool{'s' * (count != 1)}.")
    fix = f"To see its own output: interlock run --policy {source} --name {server.id}"
    return Check(subject, "FAIL", str(answer["error"].get("message")), fix)


async def _list_tools(policy: Policy, server: Server) -> JsonObject:
    with _policy_of(server) as trial_policy:
        proxy = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "interlock", "run", "--sensor", "disabled", "--no-scope"),
            *("--policy", trial_policy, "--name", server.id),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.DEVNULL,
            limit=policy.transport.max_message_bytes,
        )
        try:
            answer = await _ask(proxy, "initialize", _OPENING)
            if "result" not in answer or "tools" not in answer["result"].get("capabilities", {}):
                return answer
            _send(proxy, {"method": "notifications/initialized"})
            return await _ask(proxy, "tools/list", {})
        finally:
            with contextlib.suppress(ProcessLookupError):
                proxy.terminate()
            await proxy.wait()


@contextlib.contextmanager
def _policy_of(server: Server) -> Iterator[str]:
    """The server alone: the rest of the policy could take a running proxy's ports, or alert somebody."""
    settings = {key: value for key, value in msgspec.to_builtins(server).items() if value}
    with tempfile.NamedTemporaryFile(suffix=".yaml") as file:
        file.write(msgspec.yaml.encode({"servers": [settings], "audit": {"enabled": False}}))
        file.flush()
        yield file.name


def _send(proxy: asyncio.subprocess.Process, message: JsonObject) -> None:
    assert proxy.stdin
    proxy.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")


async def _ask(proxy: asyncio.subprocess.Process, method: str, params: JsonObject) -> JsonObject:
    assert proxy.stdout
    _send(proxy, {"id": method, "method": method, "params": params})
    async for line in proxy.stdout:
        message: JsonObject = json.loads(line)
        if message.get("id") == method and "method" not in message:
            return message
    return {"error": {"message": "The proxy could not start it."}}
