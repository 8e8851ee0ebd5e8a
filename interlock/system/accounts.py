"""Which user runs the servers when Interlock is root."""

import contextlib
import os
import pwd

from interlock.model.errors import InterlockError
from interlock.model.policy import Policy

STAYS_ROOT = (
    "WARNING: {} will run as root, and root can step out of the sensor's sight. "
    "Start Interlock through sudo, or set sensor.user."
)


def default_user(policy: Policy) -> str:
    """Empty for the user that Interlock runs as."""
    if os.geteuid() != 0:
        return ""
    if policy.sensor.user:
        return account_of(policy.sensor.user).pw_name
    invoker = os.environ.get("SUDO_UID") or os.environ.get("SUDO_USER", "")
    return account_of(invoker).pw_name if invoker else ""


def homes_of(policy: Policy) -> list[str]:
    """What `~` is to Interlock, and to each user that it runs a server as."""
    homes = [os.path.expanduser("~")]
    for user in (server.user for server in policy.servers):
        with contextlib.suppress(InterlockError):
            homes.append(account_of(user).pw_dir)
    with contextlib.suppress(InterlockError):
        homes.append(account_of(default_user(policy)).pw_dir)
    return list(dict.fromkeys(homes))


def account_of(user: str) -> pwd.struct_passwd:
    try:
        return pwd.getpwuid(int(user)) if user.isdecimal() else pwd.getpwnam(user)
    except (KeyError, OverflowError):
        raise InterlockError(f"There is no user {user!r}.", "Name one that exists in sensor.user.") from None


def stays_root(user: str) -> bool:
    return os.geteuid() == 0 and user in ("", "0", "root")
