"""Try the per-user folder, the keys and the audit log, and start each server as `interlock run` would."""

import asyncio
import contextlib
import json
import os
import shlex
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from interlock import __version__, native
from interlock.audit.log import log_path
from interlock.model.errors import InterlockError
from interlock.model.policy import Policy, Server
from interlock.model.values import JsonObject
from interlock.session.servers import Wrapped, resolve_servers
from interlock.system.home import home, keys_folder, local_key, make_private_folder, open_private
from interlock.trace.keys import KEY_VARIABLE, Keyring, key_id, recording_key


class Check(Struct, frozen=True):
    subject: str
    state: Literal["ok", "warn", "FAIL"]
    """`warn` is for what Interlock can run without."""
    detail: str
    fix: str = ""


_FOR_OTHERS = 0o077


def check_folder() -> Check:
    try:
        with tempfile.TemporaryFile(dir=make_private_folder(home()), buffering=0) as trial:
            trial.write(b"\n")
        exposed = [path for path in keys_folder().glob("*.key") if path.stat().st_mode & _FOR_OTHERS]
    except InterlockError as error:
        return Check("folder", "FAIL", error.cause, "Set INTERLOCK_HOME to a folder that you can write to.")
    except OSError as error:
        fix = "Free some space, fix its permissions, or set INTERLOCK_HOME."
        return Check("folder", "FAIL", f"Cannot write in {home()}: {error.strerror}.", fix)
    if exposed:
        fix = "chmod 600 " + shlex.join(map(str, exposed))
        return Check("folder", "FAIL", f"Other users can read keys in {keys_folder()}.", fix)
    return Check("folder", "ok", str(home()))


def check_keys() -> Check:
    try:
        local_key("fingerprint")
        if not os.environ.get(KEY_VARIABLE) and not any(keys_folder().glob("trace*")):
            return Check("keys", "ok", "The first recording will make a key pair.")
        name = key_id(recording_key())
        if Keyring().find(name):
            return Check("keys", "ok", f"Recordings are sealed for the key {name}, and open here.")
    except InterlockError as error:
        return Check("keys", "FAIL", error.cause, error.fix)
    return Check("keys", "ok", f"Recordings are sealed for the key {name}, whose private half is elsewhere.")


def check_audit_log(policy: Policy) -> Check:
    if not policy.audit.enabled:
        return Check("audit log", "warn", "It is turned off.", "Set audit.enabled to true.")
    path = Path(log_path(policy))
    try:
        make_private_folder(path.parent)
        if path.exists():
            os.close(open_private(path, os.O_WRONLY | os.O_APPEND))
        else:
            tempfile.TemporaryFile(dir=path.parent).close()
    except InterlockError as error:
        return Check("audit log", "FAIL", error.cause, error.fix)
    except OSError as error:
        fix = "Fix its permissions, or set audit.path."
        return Check("audit log", "FAIL", f"Cannot write {path}: {error.strerror}.", fix)
    return Check("audit log", "ok", str(path))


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


def check_speed() -> Check:
    """pip hides a failed build of an optional extension."""
    if native.IS_COMPILED:
        return Check("speed", "ok", "The C loops are built.")
    return Check("speed", "warn", native.FALLBACK_PROBLEM, native.FALLBACK_FIX)
