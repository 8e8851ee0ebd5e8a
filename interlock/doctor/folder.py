"""The per-user folder, and the keys and the audit log in it."""

import os
import shlex
import tempfile
from pathlib import Path

from interlock.audit.files import log_path
from interlock.doctor.check import Check
from interlock.model.errors import InterlockError
from interlock.model.policy import Policy
from interlock.system.home import home, keys_folder, local_key, make_private_folder, open_private
from interlock.trace.keys import KEY_VARIABLE, Keyring, key_id, recording_key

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
