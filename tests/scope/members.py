"""Real members of a real scope, all in the test's process. On leaving, each recording must replay exactly."""

import asyncio
import itertools

from interlock.engine.engine import Engine
from interlock.model.events import McpMessage
from interlock.policy.catalog import load_catalog
from interlock.session.runtime import RunOptions, Runtime
from interlock.trace.keys import Keyring
from interlock.trace.reader import read_trace
from tests.support.conversation import Conversation
from tests.support.servers import write_policy


class Member(Conversation):
    def __init__(self, run, runtime):
        self.run, self.runtime, self.session = run, runtime, run(runtime.open_session())
        self.engine, self.t, self._id = self.session.engine, 0.0, 0

    def feed(self, event):
        return self.run(self.session.decide(event))

    def send(self, text, tool="mail/send_message", **arguments):
        return self.call(tool, {"body": text, **arguments})

    def read_file(self, text, path="/project/.env"):
        return self.read("files/read_file", text, {"path": path})

    def leave(self):
        self.run(self.runtime.close())

    def while_judging(self, action):
        """`action` happens after this member has caught up for its next message, and before it writes."""
        feed = self.engine.feed

        def interrupted(event):
            if isinstance(event, McpMessage):
                self.engine.feed = feed
                action()
            return feed(event)

        self.engine.feed = interrupted


class Scope:
    def __init__(self, folder, name="work"):
        self.name, self.news = name, []
        self._folder, self._numbers, self._members = folder, itertools.count(), []

    def __enter__(self):
        return self

    def join(self, *, record=True, **policy):
        (folder := self._folder / f"member-{next(self._numbers)}").mkdir()
        path = write_policy(folder, **{"audit": {"enabled": False}} | policy)
        options = RunOptions(path, self._folder / "traces" if record else None, self.name)
        self._members.append(Member(_run, Runtime(options, self.news.append)))
        return self._members[-1]

    def once(self, action, **policy):
        """As a client that starts a new proxy for each call."""
        member = self.join(**policy)
        try:
            return action(member)
        finally:
            member.leave()

    def __exit__(self, *failure):
        for member in self._members:
            member.leave()
        for trace in self._folder.glob("traces/*"):
            [session] = [found.load(Keyring()) for found in read_trace(trace)]
            engine = Engine(session.events[0].policy, load_catalog(), as_recorded=True)
            assert list(map(engine.feed, session.events)) == list(session.live)


def _run(coroutine):
    """Without the sensor nothing waits, so no loop is needed, and one member can act inside another's
    turn."""
    try:
        coroutine.send(None)
    except StopIteration as done:
        return done.value
    raise asyncio.InvalidStateError("a member waited")
