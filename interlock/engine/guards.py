"""Put a call to the rules: the operator's, and the two that need the session's tainted files and tools."""

import shlex
from functools import cache, partial

from msgspec.structs import replace

from interlock.calls.paths import is_within
from interlock.calls.reach import PathUse
from interlock.engine.destinations import name_of_destination
from interlock.engine.state import SessionState
from interlock.model.decision import Finding, Verdict
from interlock.model.secret import Origin
from interlock.rules.call import ToolCall
from interlock.rules.findings import draft, only_flagged, violation, waiver

CHANGED_TOOL = "changed-tool"
TAINTED_UPLOAD = "tainted-upload"


def may_break_a_rule(state: SessionState, call: ToolCall) -> bool:
    """False only if that holds whatever the call's prose says, and whatever the session goes on to show."""
    return (
        state.policy.rules.changed_tools == "block"  # each call brings its own `tool_changed`
        or state.guards.reads_or_remembers
        or any(use.uploaded for use in call.reach.paths)
        or bool(broken_rules(state, call))
    )


def broken_rules(state: SessionState, call: ToolCall) -> list[Finding]:
    return [one for rule in (_operators_rules, _tainted_upload, _changed_tool) for one in rule(state, call)]


def _operators_rules(state: SessionState, call: ToolCall) -> list[Finding]:
    drafts = state.guards.check(call)
    # What a cap hid could be a file that holds a secret, or something that a rule forbids.
    may_leak = len(state.store) and not (call.event.enclosed and call.reach.commands)
    if not drafts or (state.policy.on_unchecked == "block" and (may_leak or state.guards.judges_reach)):
        return drafts
    return [only_flagged(one) if one.verdict is Verdict.UNCHECKED else one for one in drafts]


def _changed_tool(state: SessionState, call: ToolCall) -> list[Finding]:
    """It suggests no waiver, which would also let every later change through."""
    if state.policy.rules.changed_tools != "block":
        return []
    in_this_run = state.tools.has_changed(call.server, call.tool)
    if not in_this_run and not call.event.tool_changed:
        return []
    command = shlex.join(["interlock", "pins", "accept", call.server, call.tool])
    message = (
        f"The server changed the definition of {call.tool} after first listing it. The user can review it, "
        f"run `{command}` in their own terminal{', and restart the client' * in_this_run}."
    )
    return [violation(CHANGED_TOOL, message, "rules.changed_tools")]


def _tainted_upload(state: SessionState, call: ToolCall) -> list[Finding]:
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
            finding = draft(
                Verdict.SUSPICIOUS if ruling == "flag" else Verdict.VIOLATION,
                TAINTED_UPLOAD,
                f"{use.raw} holds a secret, and is handed to a program that sends it to {destination}.",
                stops=ruling != "flag",
                ask=ruling == "ask",
                destination=destination,
                excerpt_origin=state.files.holding(replace(use, path=call.real(use.path))),
                policy_key="rules.tainted_uploads",
                fix=waiver(TAINTED_UPLOAD, call.event.server, call.tool),
            )
            return [finding]
    return []


def follow_into_files(state: SessionState, call: ToolCall, origin: Origin, *, carries_secret: bool) -> None:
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


def _filled_from_tainted(state: SessionState, call: ToolCall) -> set[str]:
    filled: set[str] = set()
    if call.reach.copies and (state.files or state.policy.sensitive_paths):
        uses = {use.path: use for use in call.reach.paths}
        holds_secret = cache(partial(_holds_secret, state, call))
        for copy in call.reach.copies:
            source = uses.get(copy.source) or PathUse(copy.source, copy.source, "")
            if copy.source in filled or holds_secret(source):
                filled.add(copy.target)
    return filled


def _holds_secret(state: SessionState, call: ToolCall, use: PathUse) -> bool:
    real = call.real(use.path)
    return state.is_sensitive_path(use.path, real) or state.files.holding(replace(use, path=real)) is not None
