"""Keep the kernel's windows in step with one scope's secrets."""

import asyncio
import itertools
from collections.abc import Sequence

from interlock.live.kernel.link import Link
from interlock.live.kernel.windows import Unfinished, windows_of
from interlock.model.secret import Secret

MAX_SECRETS = 100_000
MAX_REQUEST_BYTES = 1024 * 1024
SLOW_TO_CUT_BYTES = 16 * 1024
"""More than this is cut on a worker thread, so that other sessions keep running."""

_owners = itertools.count()


class KernelTaint:
    def __init__(self) -> None:
        self.unfinished = Unfinished()
        self.hosts: set[str] = set()
        """The services that the secrets are for."""
        self._owner = next(_owners)
        self._secrets: dict[tuple[bytes, bool], Secret] = {}
        self._unsent: list[Secret] = []
        self._link: Link | None = None

    def __bool__(self) -> bool:
        return bool(self._secrets)

    def add(self, secrets: Sequence[Secret]) -> int:
        """Returns how many were left out."""
        new = [secret for secret in secrets if (secret.value, secret.whole_text) not in self._secrets]
        taken = new[: MAX_SECRETS - len(self._secrets)]
        self._secrets.update(((secret.value, secret.whole_text), secret) for secret in taken)
        self._unsent += taken
        self.unfinished.add(taken)
        self.hosts.update(host for secret in taken for host in secret.hosts)
        return len(new) - len(taken)

    async def send(self, link: Link) -> int:
        """Returns how many windows did not fit. Raises InterlockError."""
        if link is not self._link:
            self._link, self._unsent = link, list(self._secrets.values())
        secrets, self._unsent, left_out = self._unsent, [], 0
        if sum(len(secret.value) for secret in secrets) > SLOW_TO_CUT_BYTES:
            by_size = await asyncio.to_thread(windows_of, secrets)
        else:
            by_size = windows_of(secrets)
        # Even secrets that give no window need the scan to be there.
        for size, windows in by_size.items() or ([(8, b"")] if secrets else []):
            for start in range(0, len(windows) or 1, MAX_REQUEST_BYTES):
                part = windows[start : start + MAX_REQUEST_BYTES]
                left_out += (await link.ask("taint", part, owner=self._owner, size=size))[0]["left_out"]
        return left_out

    def withdraw(self) -> None:
        if self._link:
            self._link.tell("untaint", owner=self._owner)
