"""What the kernel plane tells the operator."""

from interlock.model.decision import Notice
from interlock.session.session import Gate


class Notices:
    def __init__(self, gate: Gate) -> None:
        self.told: set[str] = set()
        self._gate = gate

    async def tell_once(self, message: str) -> None:
        if message not in self.told:
            self.told.add(message)
            await self._gate.notify(Notice("sensor", message))
