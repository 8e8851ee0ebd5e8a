"""The `Gate` of a process that has joined a scope."""

import asyncio
import os
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from interlock.calls.base_folder import base_folder
from interlock.engine.capped import CappedMap
from interlock.engine.engine import failure_decision
from interlock.engine.requests import call_key
from interlock.live.gate import TaintWatcher, not_handed_over
from interlock.live.runtime import RunOptions
from interlock.live.scope import messages
from interlock.live.scope.dial import policy_source
from interlock.live.scope.line import Line
from interlock.live.scope.rulebook import NOT_RULES
from interlock.live.session import Operator
from interlock.model.decision import Decision, Notice
from interlock.model.errors import InterlockError
from interlock.model.events import Approval, Event, McpMessage, ServerStart
from interlock.model.policy import Policy
from interlock.model.secret import Secret
from interlock.policy.loader import LoadedPolicy
from interlock.system.home import user_policy_path

MAX_OPEN_CALLS = 256
MAX_OPEN_QUESTIONS = 256
UNSCRUBBED = "[withheld: the scope could not mask its secrets]"
_GENERATION = 1 << 40
"""Each scope process numbers its events from 1, so a question's number also says which one asked."""


async def join_scope(options: RunOptions, loaded: LoadedPolicy, operator: Operator) -> "ScopeGate":
    """Starts the scope if need be. Raises InterlockError if it has other rules, or cannot start."""
    gate = ScopeGate(options, loaded.policy, operator)
    await gate.line.open()
    return gate


def _source(path: Path | str | None) -> str:
    if path is None or path == user_policy_path():
        return ""
    return policy_source(os.path.abspath(path) if isinstance(path, Path) else path)


class ScopeGate:
    def __init__(self, options: RunOptions, policy: Policy, operator: Operator) -> None:
        record = os.path.abspath(options.record_dir) if options.record_dir else ""
        address = (options.scope or "", _source(options.policy_path), record)
        self.line = Line(address, self._introduction, self._hear)
        self._policy = policy
        self._operator = operator
        self._channel = os.urandom(4).hex()
        self._servers: dict[str, ServerStart] = {}
        self._folders: dict[str, str] = {}
        self._calls: CappedMap[tuple[str, str, str], McpMessage] = CappedMap(MAX_OPEN_CALLS)
        self._questions: CappedMap[int, McpMessage] = CappedMap(MAX_OPEN_QUESTIONS)
        self._watchers: list[TaintWatcher] = []
        self._handing_over: set[asyncio.Task[None]] = set()

    @property
    def id(self) -> str:
        return self.line.session_id

    @property
    def policy(self) -> Policy:
        return self._policy

    async def decide(self, event: Event) -> Decision:
        try:
            if isinstance(event, McpMessage):
                return await self._decide_message(self._as_ours(event))
            if isinstance(event, Approval):
                return await self._decide_approval(event)
            if isinstance(event, ServerStart):
                self._servers[event.server] = event
                self._folders[event.server] = base_folder(event.command, event.cwd, os.path.expanduser("~"))
            return await self._ask(event)
        except InterlockError as error:
            cause = str(error).rstrip(".")
            decision = failure_decision(self._policy, 0, event, cause[0].lower() + cause[1:])
            for finding in decision.findings:
                self._operator(finding)
            return decision

    async def scrub(self, text: str) -> str:
        try:
            return (await self.line.ask(messages.Scrub(text))).text
        except InterlockError:
            return UNSCRUBBED + "\n" * text.endswith("\n")

    async def notify(self, notice: Notice) -> None:
        try:
            await self.line.ask(messages.Notify(notice))
        except InterlockError:
            self._operator(Notice(notice.kind, f"{notice.kind}: {UNSCRUBBED}"))

    async def watch_taint(self, watcher: TaintWatcher) -> None:
        self._watchers.append(watcher)
        await self.line.ask(messages.Watch())

    async def reload(self) -> None:
        """Have the scope read the policy again."""
        try:
            await self.line.ask(messages.Reload())
        except InterlockError as error:
            self._operator(Notice("reload-failed", str(error)))

    async def close(self) -> None:
        await self.line.close()

    async def _ask(self, event: Event) -> Decision:
        reply = await self.line.ask(messages.Decide(event))
        assert reply.decision is not None
        return reply.decision

    def _as_ours(self, event: McpMessage) -> McpMessage:
        """Another member may run a server of the same id, in another folder."""
        cwd = event.cwd or (self._folders.get(event.server, "") if event.to == "server" else "")
        return replace(event, channel=f"{self._channel}/{event.channel}", cwd=cwd)

    async def _decide_message(self, event: McpMessage) -> Decision:
        decision = await self._ask(event)
        if decision.question:
            decision = replace(decision, event=decision.event + (self.line.generation - 1) * _GENERATION)
            self._questions.put(decision.event, event)
        elif event.to == "server":
            self._remember(event, decision)
        elif "method" not in event.message:
            self._calls.pop(call_key(event), None)
        return decision

    async def _decide_approval(self, approval: Approval) -> Decision:
        call = self._questions.pop(approval.event, None)
        if call is None:
            raise InterlockError("The question is no longer open.")
        generation, number = divmod(approval.event, _GENERATION)
        if not self.line.is_open or generation != self.line.generation - 1:
            # The process that asked is gone, so its successor must be asked first.
            decision = await self._ask(call)
            if not decision.question:
                return decision
            number = decision.event
        generation = self.line.generation
        decision = await self._ask(replace(approval, event=number))
        if generation != self.line.generation:
            raise InterlockError("The scope ended while it took the answer.")
        self._remember(call, decision)
        return decision

    def _remember(self, event: McpMessage, decision: Decision) -> None:
        if "method" in event.message and "id" in event.message and not decision.blocked:
            self._calls.put(call_key(event), event)

    def _introduction(self) -> Iterator[messages.Request]:
        """A result is judged by the call that it answers, so a new scope hears of the open calls too."""
        if self._watchers:
            yield messages.Watch()
        yield from map(messages.Decide, self._servers.values())
        yield from (messages.Decide(replace(call, held=False)) for call in self._calls.values())

    def _hear(self, number: int, answer: messages.Answer) -> None:
        match answer:
            case messages.News(finding, notice) if news := finding or notice:
                self._operator(news)
            case messages.InForce(policy):
                self._policy = replace(policy, **{key: getattr(self._policy, key) for key in NOT_RULES})
            case messages.Taint(secrets):
                task = asyncio.create_task(self._hand_over(secrets, number))
                self._handing_over.add(task)
                task.add_done_callback(self._handing_over.discard)

    async def _hand_over(self, secrets: tuple[Secret, ...], number: int) -> None:
        generation = self.line.generation
        try:
            await asyncio.gather(*filter(None, [watcher(secrets) for watcher in self._watchers]))
        except Exception as error:
            self._operator(not_handed_over(error))
        if generation == self.line.generation:
            self.line.send(messages.Taken(), number)
