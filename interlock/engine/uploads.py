"""Follow secrets into files, and object when such a file is sent."""

from functools import cache, partial

from msgspec.structs import replace

from interlock.calls.paths import is_within
from interlock.calls.reach import PathUse
from interlock.engine.destinations import name_of_destination
from interlock.engine.findings import Charge
from interlock.engine.requests import Outgoing
from interlock.engine.state import SessionState
from interlock.model.decision import Verdict
from interlock.model.secret import Origin
from interlock.rules.fixes import waiver

RULE = "tainted-upload"


def tainted_upload(state: SessionState, call: Outgoing) -> list[Charge]:
    if not any(use.uploaded for use in call.reach.paths):
        return []
    filled, judged = _filled_from_tainted(state, call), set()
    ruling = state.policy.rules.tainted_uploads
    # Who asks for more than a flag also means a file that has the secret in a form that cannot be searched.
    if call.event.attachments is not None and ruling == "flag":
        # What a file is filled from in the same command counts as uploaded too.
        judged = {one.path for one in call.event.attachments} | {copy.target for copy in call.reach.copies}
    for use in call.reach.paths:
        if (
            use.uploaded
            and use.path not in judged
            and not (use.recursive and any(is_within(path, use.path) for path in judged))
            and (use.path in filled or _holds_secret(state, call, use))
        ):
            destination = name_of_destination(call)
            charge = Charge(
                Verdict.SUSPICIOUS if ruling == "flag" else Verdict.VIOLATION,
                RULE,
                f"{use.raw} holds a secret, and is handed to a program that sends it to {destination}.",
                stops=ruling != "flag",
                ask=ruling == "ask",
                destination=destination,
                excerpt_origin=state.files.holding(replace(use, path=call.real(use.path))),
                policy_key="rules.tainted_uploads",
                fix=waiver(RULE, call.event.server, call.tool),
            )
            return [charge]
    return []


def follow_into_files(state: SessionState, call: Outgoing, origin: Origin, *, carries_secret: bool) -> None:
    """A file holds a secret once a call writes one to it, or fills it from a file that does."""
    written = {use.path for use in call.reach.paths if use.writes} if carries_secret else set()
    made_from = {
        copy.target: call.real(copy.source)
        for command in call.reach.commands
        for copy in command.shell.enciphers
        if copy.source
    }
    enciphered = state.files.enciphered
    made_from |= {
        copy.target: enciphered[copy.source] for copy in call.reach.copies if copy.source in enciphered
    }
    for path in sorted(written | _filled_from_tainted(state, call)):
        state.files.mark(call.real(path), replace(origin, path=made_from.get(path, "")))
    for command in call.reach.commands:
        for path in sorted(command.shell.replaces.intersection(enciphered).difference(made_from)):
            state.files.mark(path, origin)


def _filled_from_tainted(state: SessionState, call: Outgoing) -> set[str]:
    filled: set[str] = set()
    if call.reach.copies and (state.files or state.policy.sensitive_paths):
        uses = {use.path: use for use in call.reach.paths}
        holds_secret = cache(partial(_holds_secret, state, call))
        for copy in call.reach.copies:
            source = uses.get(copy.source) or PathUse(copy.source, copy.source, "")
            if copy.source in filled or holds_secret(source):
                filled.add(copy.target)
    return filled


def _holds_secret(state: SessionState, call: Outgoing, use: PathUse) -> bool:
    real = call.real(use.path)
    return state.is_sensitive_path(use.path, real) or state.files.holding(replace(use, path=real)) is not None
