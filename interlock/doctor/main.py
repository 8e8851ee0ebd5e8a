"""Try everything, in the order in which a run would need it."""

import asyncio
from collections.abc import AsyncIterator, Callable
from pathlib import Path

from interlock.clients.coverage import Coverage, coverage
from interlock.doctor.checks import (
    Check,
    check_audit_log,
    check_folder,
    check_keys,
    check_server,
    check_speed,
)
from interlock.doctor.enclosure import check_enclosure
from interlock.doctor.sensor import check_sensor
from interlock.doctor.stand_ins import check_stand_ins
from interlock.lint.warnings import policy_warnings
from interlock.model.errors import InterlockError
from interlock.model.policy import Policy
from interlock.policy.loader import find_policy, load_policy
from interlock.scope.place import is_enclosed


def examine(named: str | None, show: Callable[[Check], None]) -> bool:
    """Returns whether nothing failed."""

    async def run() -> bool:
        healthy = True
        async for check in _checks(named):
            show(check)
            healthy = healthy and check.state != "FAIL"
        return healthy

    return asyncio.run(run())


async def _checks(named: str | None) -> AsyncIterator[Check]:
    if is_enclosed():
        detail = "This runs inside one, where Interlock's keys are hidden, so nothing can be tried."
        yield Check("enclosure", "warn", detail, "Run `interlock doctor` in a terminal outside it.")
        return
    source = find_policy(named, use_cwd=True)
    policy, check = _check_policy(source)
    yield check
    yield check_speed()
    yield check_folder()
    yield check_keys()
    yield check_audit_log(policy)
    for server in policy.servers:
        yield await check_server(policy, server, source, start=source == find_policy(named, use_cwd=False))
    yield (enclosure := await check_enclosure())
    yield check_stand_ins(policy)
    for found in coverage(Path.cwd(), can_enclose=enclosure.state != "warn"):
        yield _check_client(found)
    async for check in check_sensor(policy):
        yield check


def _check_client(found: Coverage) -> Check:
    lead = [] if found.guards else ["Not guarded." if found.gaps else "It has no MCP servers to guard."]
    detail = "\n".join([*lead, *found.guards, *(gap.cause for gap in found.gaps)])
    fix = " ".join(dict.fromkeys(gap.fix for gap in found.gaps))
    is_broken = any(gap.is_broken for gap in found.gaps)
    return Check(found.client.title, "FAIL" if is_broken else "warn" if found.gaps else "ok", detail, fix)


def _check_policy(source: Path | str | None) -> tuple[Policy, Check]:
    """With a policy that does not load, the rest is tried under the default one."""
    try:
        loaded = load_policy(source)
    except InterlockError as error:
        return load_policy(None).policy, Check("policy", "FAIL", error.cause, error.fix)
    if doubts := policy_warnings(loaded):
        return loaded.policy, Check("policy", "warn", "\n".join(doubts), f"interlock lint {source}")
    return loaded.policy, Check("policy", "ok", f"{loaded.name}, in {loaded.policy.enforcement} mode.")
