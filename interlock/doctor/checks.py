"""Try the per-user folder, the keys and the audit log, and start each server as `interlock run` would."""

import contextlib
import os
import shlex
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from interlock import native
from interlock.audit.log import log_path
from interlock.clients.probe import NoToolListError, tools_through_run
from interlock.model.errors import InterlockError
from interlock.model.policy import Policy, Server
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
        with _policy_of(server) as trial_policy:
            arguments = ["--policy", trial_policy, "--name", server.id]
            count = len(await tools_through_run(arguments, server.startup_timeout + SLACK_SECONDS))
    except NoToolListError as error:
        fix = f"To see its own output: interlock run --policy {source} --name {server.id}"
        return Check(subject, "FAIL", error.answer or f"It lists no tools, because {error}.", fix)
    return Check(subject, "ok", f"It answers, and lists {count} tool{'s' * (count != 1)}.")


@contextlib.contextmanager
def _policy_of(server: Server) -> Iterator[str]:
    """The server alone: the rest of the policy could take a running proxy's ports, or alert somebody."""
    settings = {key: value for key, value in msgspec.to_builtins(server).items() if value}
    with tempfile.NamedTemporaryFile(suffix=".yaml") as file:
        file.write(msgspec.yaml.encode({"servers": [settings], "audit": {"enabled": False}}))
        file.flush()
        yield file.name


def check_speed() -> Check:
    """pip hides a failed build of an optional extension."""
    if native.IS_COMPILED:
        return Check("speed", "ok", "The C loops are built.")
    return Check("speed", "warn", native.FALLBACK_PROBLEM, native.FALLBACK_FIX)
