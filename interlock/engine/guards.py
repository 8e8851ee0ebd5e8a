"""Put a call to the operator's rules.

Follow secrets into files, and object when such a file is sent.
"""

import shlex
from collections.abc import Sequence
from functools import cache, partial

from msgspec.structs import replace

from interlock.calls.paths import is_within
from interlock.calls.reach import PathUse
from interlock.engine.destinations import name_of_destination
from interlock.engine.findings import Charge, from_objection
from interlock.engine.requests import Outgoing
from interlock.engine.state import SessionState
from interlock.model.decision import Verdict
from interlock.model.secret import Origin
from interlock.model.values import utf8
from interlock.rules.call import Call
from interlock.rules.findings import waiver

CHANGED_TOOL = "changed-tool"


def as_rules_see_it(state: SessionState, call: Outgoing, texts: Sequence[str]) -> Call:
    event = call.event
    return Call(
        event=state.event,
        t=event.t,
        server=event.server,
        tool=call.tool,
        arguments=call.arguments,
        tags=call.tags,
        reach=call.reach,
        real_paths=event.real_paths,
        schema=state.tools.schema(event.server, call.tool),
        size=sum(len(text) if text.isascii() else len(utf8(text)) for text in texts),
    )


def never_breaks_a_rule(state: SessionState, call: Outgoing) -> bool:
    """True only if that holds whatever the call's prose says, and whatever the session goes on to show."""
    if state.policy.rules.changed_tools == "block":  # each call brings its own `tool_changed`
        return False
    if state.guards.reads_or_remembers or any(use.uploaded for use in call.reach.paths):
        return False
    return not broken_rules(state, call, as_rules_see_it(state, call, ()))


def broken_rules(state: SessionState, call: Outgoing, seen: Call) -> list[Charge]:
    policy = state.policy
    # What a cap hid could be a file that holds a secret, or something that a rule forbids.
    refuses_unread = policy.on_unchecked == "block" and (len(state.store) > 0 or state.guards.judges_reach)
    charges = [
        from_objection(objection, stops=objection.verdict is Verdict.VIOLATION or refuses_unread)
        for objection in state.guards.check(seen)
    ]
    if call.reach.paths:
        charges += tainted_upload(state, call)
    if policy.rules.changed_tools == "block":
        charges += _changed_tool(state, call, seen.server)
    return charges


def _changed_tool(state: SessionState, call: Outgoing, server: str) -> list[Charge]:
    """It suggests no waiver, which would also let every later change through."""
    in_this_run = state.tools.has_changed(server, call.tool)
    if not in_this_run and not call.event.tool_changed:
        return []
    command = shlex.join(["interlock", "pins", "accept", server, call.tool])
    message = (
        f"The server changed the definition of {call.tool} after first listing it. The user can review it, "
        f"run `{command}` in their own terminal{', and restart the client' * in_this_run}."
    )
    return [Charge(Verdict.VIOLATION, CHANGED_TOOL, message, stops=True, policy_key="rules.changed_tools")]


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
