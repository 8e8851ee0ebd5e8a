"""Keep the kernel's table in step with one scope's secrets."""

from collections.abc import Sequence

from interlock.model.secret import Secret
from interlock.native.windows import Span
from interlock.sensor.table import Table
from interlock.sensor.unfinished import Unfinished

MAX_SECRETS = 100_000


class KernelTaint:
    def __init__(self) -> None:
        self.unfinished = Unfinished()
        self.hosts: set[str] = set()
        """The services that the secrets are for."""
        self.is_full = False
        """Some window has been left out."""
        self._known: set[tuple[bytes, bool]] = set()
        self._spans: list[Span] = []
        self._loaded = 0
        self._table: Table | None = None

    def __bool__(self) -> bool:
        return bool(self._known)

    def add(self, secrets: Sequence[Secret]) -> None:
        for secret in secrets:
            value, whole_text = key = secret.value, secret.whole_text
            if key in self._known:
                continue
            if len(self._known) >= MAX_SECRETS:
                self.is_full = True
                return
            self._known.add(key)
            for start, end in secret.spans:
                self._spans.append((value, start, end, whole_text))
            self.unfinished.add(secret)
            self.hosts.update(secret.hosts)

    def load_at_once(self, table: Table) -> bool:
        """Returns whether that could be done. If not, `load` has to."""
        fits = table.add_at_once(self._spans[self._loaded :]) if table is self._table else None
        if fits is None:
            return False
        self._loaded = len(self._spans)
        self.is_full |= not fits
        return True

    async def load(self, table: Table) -> None:
        """Raises InterlockError."""
        if table is not self._table:
            self._table, self._loaded = table, 0
            table.enrol(self, self._spans)
        # Even secrets that give no window need the scan to be there.
        if self and not self.load_at_once(table):
            loaded = len(self._spans)
            fits = await table.add(self._spans[self._loaded :])
            self._loaded = loaded
            self.is_full |= not fits

    def withdraw(self) -> None:
        if self._table:
            self._table.abandon(self)
