"""Put a call to the operator's rules."""

import shlex
from collections.abc import Sequence

from interlock.engine.findings import Charge, from_objection
from interlock.engine.requests import Outgoing
from interlock.engine.state import SessionState
from interlock.engine.uploads import tainted_upload
from interlock.model.decision import Verdict
from interlock.model.values import utf8
from interlock.rules.call import Call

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
