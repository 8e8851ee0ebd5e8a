"""What the kernel plane tells the operator."""

from interlock.model.decision import Notice
from interlock.session.session import Session


class Notices:
    def __init__(self, session: Session) -> None:
        self.told: set[str] = set()
        self._session = session

    async def tell_once(self, message: str) -> None:
        if message not in self.told:
            self.told.add(message)
            await self._session.notify(Notice("sensor", message))
