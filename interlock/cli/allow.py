"""`interlock allow`: show what was refused and the narrowest entry that permits it, ask, and write."""

import contextlib
import os
import time
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Annotated

import typer
from msgspec.structs import replace

from interlock.audit.allowing import MARK_SECONDS, Refusal, is_in_the_way, name_of, newest_first
from interlock.audit.log import log_path
from interlock.audit.records import Trip
from interlock.cli.options import Home, confirm, say
from interlock.clients.agents import agent_above
from interlock.clients.document import read_file, write_file
from interlock.hooks.relay import policy_source
from interlock.model.decision import Notice
from interlock.model.errors import InterlockError
from interlock.model.policy import Policy
from interlock.policy.loader import load_policy, policy_to_run_under
from interlock.replay.amending import amendment
from interlock.replay.changes import Change, changes_for, changes_in
from interlock.report.operator import render
from interlock.rules.self_protection import RULE as PROTECT_SELF
from interlock.scope.members import running_members
from interlock.scope.place import is_enclosed, scopes_folder
from interlock.system.home import allowed_mark, write_private

MIN_NAME_LENGTH = 4
MAX_NAMED = 3
MAX_INTERLEAVED = 256
"""How far apart the trips of one event may be in a log that many write to."""
_SOCKETS = ("enclosure", "sockets")


def allow(
    trip: Annotated[
        str | None, typer.Argument(metavar="[TRIP]", help="A trip's id, or its start. Default: the last.")
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
    policy: Annotated[
        str | None,
        typer.Option(
            metavar="FILE", help="Read this policy's log, and write to it. Default: the trip's own."
        ),
    ] = None,
    home: Home = None,
) -> None:
    """Permit what was refused, with the narrowest entry in your policy. It takes effect at once."""
    if reason := "it runs inside an enclosure" if is_enclosed() else agent_above():
        raise InterlockError(f"Only you can allow a trip, and {reason}.", "Run it in a terminal of your own.")
    if home:
        os.environ["INTERLOCK_HOME"] = str(home)
    refusals = _find(trip, _logs(policy))
    first, name = refusals[0], name_of(refusals[0])
    say(f"Trip {name}, at {first.time.astimezone():%Y-%m-%d %H:%M:%S}:")
    say(*(line for each in refusals for line in _told(each)), "")
    if not all(map(_changes, refusals)):
        say("No narrow entry would permit this, so nothing was changed.")
        raise typer.Exit(1)
    changes = [change for each in refusals for change in _changes(each)]
    planned = amendment(policy_source(policy) or first.policy_file, changes, _comment(refusals))
    if planned.changes:
        say(
            f"This will be added to {planned.path}:", *(f"  {line}" for line in planned.fragment.splitlines())
        )
        say(*_cautions(refusals, planned.changes), "")
        if not yes:
            confirm("Allow it?")
        if read_file(planned.path) != planned.before:
            raise InterlockError(f"{planned.path} has changed in the meantime.", "Run the command again.")
        write_file(planned.path, planned.after)
    write_private(allowed_mark(), f"{name}\n".encode())
    time.sleep(MARK_SECONDS)
    is_deferred = any(change.path == _SOCKETS for change in changes)
    then = "Start the agent again for it to take effect." if is_deferred else "It is in force now."
    say(f"{'Wrote' if planned.changes else 'The entry is already in'} {planned.path}. {then}")


def _logs(named: str | None) -> list[Path]:
    """A policy may keep its log anywhere, so those of the running members count too."""
    logs = [log_path(load_policy(policy_to_run_under(named)).policy)]
    if not named:
        logs.append(log_path(Policy()))
        for folder in Path(scopes_folder()).glob("*"):
            for file in filter(os.path.isabs, (member.policy for member in running_members(folder).values())):
                with contextlib.suppress(InterlockError):
                    logs.append(log_path(load_policy(file).policy))
    return [log for log in dict.fromkeys(logs) if log.is_file()]


def _find(name: str | None, logs: Sequence[Path]) -> list[Refusal]:
    """The trip, and then the others that stood in the way of the same call."""
    if name is not None and len(name := name.strip().lower()) < MIN_NAME_LENGTH:
        raise InterlockError(
            f"{name!r} is no trip's id.", f"Give at least its first {MIN_NAME_LENGTH} characters."
        )
    found = [each for log in logs if (each := _find_in(newest_first(log), name))]
    if found:
        return max(found, key=lambda refusals: refusals[0].time)
    where = f"in {' or '.join(map(str, logs))}" if logs else "as there is no audit log yet"
    if name:
        raise InterlockError(f"The trip {name} was not found {where}.", "`interlock view` lists the trips.")
    raise InterlockError(
        f"Nothing to allow was found {where}.", "If the log is elsewhere, give its --policy."
    )


def _find_in(refusals: Iterator[Refusal], name: str | None) -> list[Refusal]:
    newer: list[Refusal] = []
    for refusal in refusals:
        if name_of(refusal).startswith(name) if name else is_in_the_way(refusal) and not _is_aimed(refusal):
            near = (*newer, *islice(refusals, MAX_INTERLEAVED))
            others = (each for each in near if _is_same_call(refusal, each) and (name or not _is_aimed(each)))
            found = list({name_of(each): each for each in (refusal, *others)}.values())
            return found if name else sorted(found, key=lambda each: each.time)
        newer = [*newer[-MAX_INTERLEAVED:], refusal]
    return []


def _is_aimed(refusal: Refusal) -> bool:
    """At Interlock's own protection. Only by name is such a one taken for the trip that the user means."""
    if isinstance(refusal, Trip):
        return refusal.finding.rule == PROTECT_SELF
    return any(change.path == _SOCKETS for change in _changes(refusal))


def _is_same_call(one: Refusal, other: Refusal) -> bool:
    both_trips = isinstance(one, Trip) and isinstance(other, Trip)
    return both_trips and (one.session, one.event) == (other.session, other.event) and is_in_the_way(other)


def _changes(refusal: Refusal) -> tuple[Change, ...]:
    return changes_for(refusal.finding) if isinstance(refusal, Trip) else changes_in(refusal.fix)


def _told(refusal: Refusal) -> list[str]:
    news = (
        replace(refusal.finding, fix="")
        if isinstance(refusal, Trip)
        else Notice(refusal.kind, refusal.message)
    )
    return f"  {render(news).removeprefix('interlock: ')}".splitlines()


def _comment(refusals: Sequence[Refusal]) -> str:
    """A fingerprint says nothing to whoever reads the policy later."""
    secrets = (one.secret for each in refusals if isinstance(each, Trip) for one in each.finding.secrets)
    names = ", ".join(list(dict.fromkeys(secret.name or secret.kind for secret in secrets))[:MAX_NAMED])
    return f"trip {name_of(refusals[0])}, {refusals[0].time.astimezone():%Y-%m-%d}" + (names and f": {names}")


def _cautions(refusals: Sequence[Refusal], changes: Sequence[Change]) -> Iterator[str]:
    if any(isinstance(each, Trip) and each.finding.excerpt for each in refusals):
        yield "This was traced to text that the agent read, which may have been planted."
    if any(change.path[0] == "enclosure" for change in changes):
        yield "What goes that way is not searched for secrets."
