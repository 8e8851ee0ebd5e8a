"""Calls that wait for a person's answer."""

from collections.abc import Callable

from msgspec.structs import replace

from interlock.engine.capped import CappedMap
from interlock.model.decision import Decision, Finding
from interlock.model.events import Approval

MAX_OPEN_QUESTIONS = 256


class Approvals:
    def __init__(self) -> None:
        self._open: CappedMap[int, tuple[Decision, Callable[[], None]]] = CappedMap(MAX_OPEN_QUESTIONS)

    def expect(self, asked: Decision, let_through: Callable[[], None]) -> None:
        self._open.put(asked.event, (asked, let_through))

    def answer(self, number: int, approval: Approval) -> Decision:
        """The last word on the call. Under a policy that never asked, an answer changes nothing."""
        if approval.event not in self._open:
            return Decision(number)
        asked, let_through = self._open.pop(approval.event)
        if approval.granted:
            let_through()
            return Decision(number, lifts=asked.event, rewritten=asked.rewritten)
        refusals = tuple(_final(finding) for finding in asked.findings if finding.asked)
        return Decision(number, findings=refusals, lifts=asked.event)


def _final(finding: Finding) -> Finding:
    return replace(finding, asked=False, message=f"{finding.message} It was not approved.")
