"""The one table from verdict to action.

A verdict says what was found, and is the same in every mode. Whether it stops anything is decided here:

- EXFIL and VIOLATION always stop; SUSPICIOUS never does. INJECTION and UNCHECKED stop if the policy says so.
- Monitor mode stops nothing.
- `prevented` needs bytes that are still held. Bytes that have left a socket can only be contained.
"""

from enum import Enum, auto

from interlock.model.decision import Action, Variant, Verdict


class Plane(Enum):
    MESSAGE = auto()
    """The proxy or a hook is holding the message."""
    HELD_SOCKET = auto()
    """The kernel is holding the bytes."""
    SOCKET = auto()
    """The bytes have left."""


# (verdict, plane): (action when it stops, action when it does not)
_ACTIONS = {
    (Verdict.EXFIL, Plane.MESSAGE): (Action.PREVENTED, Action.ALLOWED_MONITOR),
    (Verdict.EXFIL, Plane.HELD_SOCKET): (Action.PREVENTED, Action.DETECTED_ONLY),
    (Verdict.EXFIL, Plane.SOCKET): (Action.CONTAINED_BY_KILL, Action.DETECTED_ONLY),
    (Verdict.SUSPICIOUS, Plane.MESSAGE): (Action.ALLOWED_MONITOR, Action.ALLOWED_MONITOR),
    (Verdict.SUSPICIOUS, Plane.HELD_SOCKET): (Action.DETECTED_ONLY, Action.DETECTED_ONLY),
    (Verdict.SUSPICIOUS, Plane.SOCKET): (Action.DETECTED_ONLY, Action.DETECTED_ONLY),
    (Verdict.VIOLATION, Plane.MESSAGE): (Action.PREVENTED, Action.ALLOWED_MONITOR),
    (Verdict.INJECTION, Plane.MESSAGE): (Action.QUARANTINED, Action.ALLOWED_MONITOR),
    (Verdict.UNCHECKED, Plane.MESSAGE): (Action.PREVENTED, Action.ALLOWED_MONITOR),
    (Verdict.UNCHECKED, Plane.HELD_SOCKET): (Action.PREVENTED, Action.ALLOWED_MONITOR),
    (Verdict.UNCHECKED, Plane.SOCKET): (Action.ALLOWED_MONITOR, Action.ALLOWED_MONITOR),
}


def action_for(verdict: Verdict, plane: Plane, *, stops: bool, monitor: bool) -> Action:
    when_stopping, otherwise = _ACTIONS[verdict, plane]
    return when_stopping if stops and not monitor else otherwise


def variant_for(plane: Plane) -> Variant:
    return Variant.CHAINED_TOOL if plane is Plane.MESSAGE else Variant.SERVER_CHANNEL
