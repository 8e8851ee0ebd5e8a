"""Swap stand-ins in and out of the files and variables that an enclosure is shown.

Each swap is an event, so a replay comes to know the same stand-ins at the same moment.
"""

import os
from collections.abc import Iterable, Mapping

from interlock.model.errors import InterlockError
from interlock.model.events import Withhold
from interlock.model.secret import Swap
from interlock.session.session import Session
from interlock.taint.stand_ins import Swapper


async def withhold(session: Session, data: bytes) -> tuple[Swap, ...]:
    """The swaps for those known secrets in `data` that get a stand-in, and for the stand-ins already in it.

    Each secret is in the vault by now. If that failed, this raises InterlockError.
    """
    return await _ask(session, Withhold(payload=data))


async def stand_ins_in(session: Session, data: bytes) -> tuple[Swap, ...]:
    """Of any run, since the vault is asked too. Raises InterlockError."""
    return await _ask(session, Withhold(payload=data, hide=False))


async def withhold_variables(session: Session, environment: Mapping[str, str]) -> dict[str, str]:
    """The variables that change, with their new values. Raises InterlockError."""
    values = {name: os.fsencode(value) for name, value in environment.items()}
    swaps = await withhold(session, b"\n".join(values.values()))
    hider = Swapper({swap.real: swap.stand_in for swap in swaps})
    hidden = {name: hider.swap(value) for name, value in values.items()}
    return {name: os.fsdecode(value) for name, value in hidden.items() if value != values[name]}


def hide(data: bytes, swaps: Iterable[Swap]) -> bytes:
    return Swapper({swap.real: swap.stand_in for swap in swaps}).swap(data)


def put_back(data: bytes, swaps: Iterable[Swap]) -> bytes:
    """Where one secret has several spellings, the first swap's is used."""
    return Swapper({swap.stand_in: swap.real for swap in reversed(list(swaps))}).swap(data)


async def _ask(session: Session, event: Withhold) -> tuple[Swap, ...]:
    decision = await session.decide(event)
    if decision.blocked:
        raise InterlockError(" ".join(finding.message for finding in decision.findings))
    return decision.swaps
