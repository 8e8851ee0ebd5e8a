"""A router between a scripted client and scripted servers: no pipes, and a clock that jumps."""

import asyncio
import functools
import itertools
import selectors

from interlock.proxy.aggregator import Aggregator
from interlock.proxy.upstream import Supervisor
from interlock.wire.mcp.downstream import Downstream, Router
from tests.support.client import MODERN

EVERYTHING = {
    feature: {"listChanged": True, "subscribe": True} for feature in ("tools", "prompts", "resources")
} | {"logging": {}}
SUBSCRIPTION = "io.modelcontextprotocol/subscriptionId"


class _JumpingSelector(selectors.SelectSelector):
    now = 0.0

    def select(self, timeout=None):
        assert timeout is not None, "the conversation is stuck"
        self.now += timeout
        return []


def scripted(test):
    """Run an async test on a loop where waiting takes no time, and where no error goes unseen."""

    @functools.wraps(test)
    def run(*arguments, **options):
        selector, errors, tasks = _JumpingSelector(), [], []

        def keep_task(loop, coroutine, **settings):
            """No conversation is closed, so keep its tasks from the collector until the runner ends them."""
            tasks.append(task := asyncio.Task(coroutine, loop=loop, **settings))
            task.add_done_callback(tasks.remove)
            return task

        with asyncio.Runner(loop_factory=lambda: asyncio.SelectorEventLoop(selector)) as runner:
            runner.get_loop().time = lambda: selector.now
            runner.get_loop().set_exception_handler(lambda _, context: errors.append(context))
            runner.get_loop().set_task_factory(keep_task)
            runner.run(test(*arguments, **options))
        assert errors == []

    return run


async def settle(seconds=0.001):
    await asyncio.sleep(seconds)


class Server:
    """A `ServerLink`. Methods that are not in `answers`, as results or functions of params, go unanswered."""

    def __init__(self, era="legacy", tools=(), **answers):
        self.got, self.starts = [], []
        self.answers = {
            "tools/list": {"tools": [{"name": name} for name in tools]},
            "prompts/list": {"prompts": []},
            "resources/list": {"resources": []},
            "resources/templates/list": {"resourceTemplates": []},
        }
        greeting = {"capabilities": EVERYTHING, "instructions": era}
        if era == "legacy":
            self.answers["initialize"] = greeting | {
                "protocolVersion": "2025-11-25",
                "serverInfo": {"name": era},
            }
        elif era == "modern":
            self.answers["server/discover"] = greeting | {
                "supportedVersions": [MODERN],
                "resultType": "complete",
            }
        self.refuses = {"legacy": "server/discover", "modern": "initialize"}.get(era)
        self.answers |= answers

    def attach(self, supervisor):
        self.supervisor = supervisor
        return self

    async def open(self):
        self.starts.append(asyncio.get_running_loop().time())

    async def close(self):
        pass

    def send(self, message, call):
        self.got.append(message)
        method, soon = message.get("method"), asyncio.get_running_loop().call_soon
        if method and method == self.refuses:
            soon(functools.partial(self.say, id=message["id"], error={"code": -32601, "message": "No"}))
        elif (answer := self.answers.get(method)) is not None:
            result = answer(message.get("params", {})) if callable(answer) else answer
            soon(functools.partial(self.say, id=message["id"], result=result))

    def say(self, **message):
        self.supervisor.upstream.receive({"jsonrpc": "2.0", **message})

    def last(self, method):
        return next(message for message in reversed(self.got) if message.get("method") == method)

    def methods(self):
        return [message.get("method") for message in self.got]


class Stream(list):
    ended = False

    def send(self, message):
        assert not self.ended
        self.append(message)

    def end(self):
        assert not self.ended
        self.ended = True

    @property
    def result(self):
        return self[-1]["result"]


async def unchanged(text):
    return text


class Conversation:
    """The client's part. `told` holds what belonged to none of its requests."""

    def __init__(self, meta=None, shared=False, **servers):
        self.told, self.notices, self.meta = [], [], meta
        self._ids = itertools.count(100)
        self._client = Downstream(self.told.append, asyncio.get_running_loop().call_later, shared=shared)
        report = self.notices.append
        parts = [
            Supervisor(name, self._client, server.attach, report, 30) for name, server in servers.items()
        ]
        for supervisor in parts:
            supervisor.start()
        self._parts = parts if len(parts) == 1 else [Aggregator(parts, report, unchanged), *parts]
        self.router = Router(self._client, self._parts[0])

    async def close(self):
        self._client.rounds.close()
        await asyncio.gather(*(part.close() for part in self._parts))
        self.router.close()

    async def say(self, **message):
        self.router.receive({"jsonrpc": "2.0", **message}, stream := Stream())
        await settle()
        return stream

    async def request(self, method, **params):
        if self.meta:
            params["_meta"] = self.meta | params.get("_meta", {})
        return await self.say(id=next(self._ids), method=method, params=params)

    async def initialize(self, **capabilities):
        stream = await self.request("initialize", protocolVersion="2025-06-18", capabilities=capabilities)
        await self.say(method="notifications/initialized")
        return stream

    async def tool_names(self):
        return [tool["name"] for tool in (await self.request("tools/list")).result["tools"]]
