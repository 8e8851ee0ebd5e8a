"""Wrap a function so that each call is judged before it runs, and its result before anyone sees it.

A function is judged as a tool of an MCP server: its arguments are the request, and what it returns, yields or
raises is the result. `_Call` has those steps once, as coroutines. For a plain function they block instead of
waiting, and so `_now` can run them to their end with no event loop.
"""

import asyncio
import functools
import inspect
import itertools
import os
import threading
import weakref
from collections.abc import AsyncGenerator, Callable, Collection, Coroutine, Generator, Iterator
from contextlib import suppress
from typing import Any, Literal, NoReturn, Self, TypeVar, cast, overload

from interlock.guard import values
from interlock.guard.member import Member, options_for
from interlock.guard.values import UncheckableError, as_json, is_lazy, rewritten
from interlock.model.decision import Action, Decision, Finding
from interlock.model.errors import InterlockError
from interlock.model.events import Approval, Event, Fault, McpMessage, Prompt
from interlock.model.values import Json, JsonObject, utf8
from interlock.rules.injection import PLACEHOLDER
from interlock.scope.place import DEFAULT_SCOPE
from interlock.session.refusal import reasons_for
from interlock.wire.mcp import messages

SERVER = "python"
MAX_JOINED = 4 * 1024 * 1024
OVERLAP = 64 * 1024
"""The text that a generator yields is judged again in windows of that size, which share this much."""

Function = TypeVar("Function", bound=Callable[..., Any])
Result = TypeVar("Result")
_call_ids = itertools.count(1)


class Blocked(Exception):  # noqa: N818 - it reads as what happened to the call
    """Interlock refused a call, or withheld its result. The text is for the model, and holds no secret."""

    def __init__(self, text: str, findings: tuple[Finding, ...] = (), ran: bool = False) -> None:
        super().__init__(text)
        self.findings = findings
        """For the program. Each says how to allow the call, which the model should not hear."""
        self.ran = ran
        """The function did run, and it is its result that was withheld."""


class Guard:
    """Judges the calls of the functions that `tool` wraps. Any thread, event loop or forked child may use it.

    `policy` is a file or a preset, by default the user's own. The members of one `scope` share their taint,
    and None shares and saves nothing. `record` is a folder for a sealed trace. `ask` gets a rule's question
    and returns True to allow the call. With `on_blocked`, a refused tool returns what that makes of the
    `Blocked`, and does not raise it.

    Raises InterlockError if the policy is invalid, or the scope cannot be joined.
    """

    def __init__(
        self,
        policy: str | os.PathLike[str] | None = None,
        scope: str | None = DEFAULT_SCOPE,
        *,
        record: str | os.PathLike[str] | None = None,
        ask: Callable[[str], object] | None = None,
        on_blocked: Callable[[Blocked], object] | None = None,
    ) -> None:
        self._options = options_for(policy, scope, record)
        self._ask, self._on_blocked = ask, on_blocked
        self._is_closed = False
        self._locks: dict[int, threading.Lock] = {}
        self._join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Finish the records now, and not when the program exits. Its tools no longer run."""
        self._is_closed = True
        self._member.close().result()

    def prompt(self, text: str) -> None:
        """Tell it what the user typed, so that it knows the secrets there and the hosts named for them."""
        self._current_member().decide(Prompt(server=SERVER, text=as_json(text))).result()

    @overload
    def tool(self, function: Function, /, *, name: str = "", ignore: Collection[str] = ()) -> Function: ...
    @overload
    def tool(self, /, *, name: str = "", ignore: Collection[str] = ()) -> Callable[[Function], Function]: ...

    def tool(self, function: Any = None, /, *, name: str = "", ignore: Collection[str] = ()) -> Any:
        """A decorator. The function keeps its signature, and raises `Blocked` instead of running.

        `name` is `TOOL` or `SERVER/TOOL`, as a policy knows it. `ignore` names the parameters that the
        program fills in and the model does not.
        """
        if function is None:
            return functools.partial(self.tool, name=name, ignore=ignore)
        if isinstance(function, staticmethod | classmethod):
            return type(function)(self.tool(function.__func__, name=name, ignore=ignore))
        if not callable(function) or isinstance(function, type):
            raise TypeError(
                f"guard.tool takes a function, and not a {type(function).__name__}. "
                "Put @guard.tool directly above `def`, below the framework's decorator."
            )
        return _Tool(self, function, name, [ignore] if isinstance(ignore, str) else ignore).wrapper()

    def _join(self) -> None:
        self._member = Member(self._options)
        weakref.finalize(self, self._member.close).atexit = False

    def _current_member(self) -> Member:
        if self._member.is_inherited:
            # A lock that the parent held when it forked would stay held.
            with self._locks.setdefault(os.getpid(), threading.Lock()):
                if self._member.is_inherited and not self._is_closed:
                    self._join()
        if self._is_closed:
            raise InterlockError("This Guard is closed, so its tools do not run.", "Make a new one.")
        return self._member


class _Tool:
    def __init__(
        self, guard: Guard, function: Callable[..., Any], name: str, ignore: Collection[str]
    ) -> None:
        self.guard, self.function = guard, function
        self.signature = inspect.signature(function)
        self._code = function
        while isinstance(self._code, functools.partial):
            self._code = self._code.func
        server, _, tool = name.rpartition("/")
        self.server = server or SERVER
        self.name = tool or str(getattr(self._code, "__name__", type(self._code).__name__))
        if "/" in server or not name.isprintable():
            raise ValueError("A tool's name is TOOL or SERVER/TOOL, with no control character.")
        parameters = self.signature.parameters
        takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
        if not takes_any and (unknown := [each for each in ignore if each not in parameters]):
            raise ValueError(f"{self.name} has no parameter {unknown[0]!r} to ignore.")
        self._ignored = {*ignore, *(each for each in list(parameters)[:1] if each in ("self", "cls"))}

    @functools.cached_property
    def ignored(self) -> set[str]:
        """Worked out at the first call, when the names in its annotations all exist."""
        return self._ignored | {
            each.name
            for each in self.signature.parameters.values()
            if values.is_annotated_as_injected(self._code, each.annotation)
        }

    def wrapper(self) -> Callable[..., Any]:
        """Of the function's own kind, since frameworks ask which that is."""
        code = self._code if inspect.isroutine(self._code) else type(self._code).__call__

        def plain(*args: Any, **kwargs: Any) -> Any:
            return _Call(self, args, kwargs, waits=False).run()

        async def coroutine(*args: Any, **kwargs: Any) -> Any:
            return await _Call(self, args, kwargs, waits=True).run_async()

        def generator(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
            return (yield from _Call(self, args, kwargs, waits=False).stream())

        async def async_generator(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
            # There is no `yield from` for these.
            stream = _Call(self, args, kwargs, waits=True).stream_async()
            step = stream.asend(None)
            with suppress(StopAsyncIteration):
                while True:
                    item = await step
                    try:
                        step = stream.asend((yield item))
                    except BaseException as error:
                        step = stream.athrow(error)

        kinds = {
            inspect.iscoroutinefunction: coroutine,
            inspect.isgeneratorfunction: generator,
            inspect.isasyncgenfunction: async_generator,
        }
        chosen = next((wrapper for is_kind, wrapper in kinds.items() if is_kind(code)), plain)
        functools.update_wrapper(chosen, self._code)
        functools.update_wrapper(chosen, self.function)
        if not inspect.isroutine(self.function):
            # What has no annotations of its own, as a partial has none.
            chosen.__name__, parameters = (
                getattr(self._code, "__name__", self.name),
                self.signature.parameters,
            )
            annotations = getattr(code, "__annotations__", {})
            chosen.__annotations__ = {
                key: one for key, one in annotations.items() if key in (*parameters, "return")
            }
        return chosen


def _now(steps: Coroutine[Any, Any, Result]) -> Result:
    try:
        while True:
            steps.send(None)
    except StopIteration as end:
        return cast(Result, end.value)


class _Call:
    def __init__(self, tool: _Tool, args: tuple[Any, ...], kwargs: dict[str, Any], *, waits: bool) -> None:
        self._tool, self._guard, self._waits = tool, tool.guard, waits
        self._bound = tool.signature.bind(*args, **kwargs)
        self._args, self._kwargs = args, kwargs
        self._id = next(_call_ids)
        self._is_open = False
        self._yielded: list[bytes] = []
        self._yielded_size = 0

    # One of these four makes the whole call.

    def run(self) -> Any:
        try:
            _now(self._request())
            try:
                result = self._start()
            except BaseException as error:
                failure = _now(self._raised(error))
            else:
                if inspect.iscoroutine(result):
                    self._waits = True
                    return self.run_async(result)
                return _now(self._returned(result))
            raise failure
        except Blocked as blocked:
            return self._instead(blocked)

    async def run_async(self, started: Coroutine[Any, Any, Any] | None = None) -> Any:
        try:
            if started is None:
                await self._request()
            try:
                result = await (started or self._start())
            except BaseException as error:
                failure = await self._raised(error)
            else:
                return await self._returned(result)
            raise failure
        except Blocked as blocked:
            return self._instead(blocked)

    def stream(self, source: Any = None) -> Generator[Any, Any, Any]:
        self._waits = False
        try:
            if source is None:
                _now(self._request())
                source = self._start()
            step, given = source.send, None
            while True:
                try:
                    item = step(given)
                except StopIteration as end:
                    return _now(self._returned(end.value))
                except BaseException as error:
                    failure = _now(self._raised(error))
                    break
                item = _now(self._released(item, partial=True))
                try:
                    given = yield item
                except GeneratorExit:
                    self._abandon()
                    return source.close()
                except BaseException as error:
                    step, given = source.throw, error
                else:
                    step, given = source.send, _now(self._sent(given))
            raise failure
        except Blocked as blocked:
            if source:
                source.close()
            self._abandon()
            yield self._instead(blocked)

    async def stream_async(self, source: Any = None) -> AsyncGenerator[Any, Any]:
        self._waits = True
        try:
            if source is None:
                await self._request()
                source = self._start()
            step, given = source.asend, None
            while True:
                try:
                    item = await step(given)
                except StopAsyncIteration:
                    await self._returned(None)
                    return
                except BaseException as error:
                    failure = await self._raised(error)
                    break
                item = await self._released(item, partial=True)
                try:
                    given = yield item
                except GeneratorExit:
                    self._abandon()
                    await source.aclose()
                    return
                except BaseException as error:
                    step, given = source.athrow, error
                else:
                    step, given = source.asend, await self._sent(given)
            raise failure
        except Blocked as blocked:
            if source:
                await source.aclose()
            self._abandon()
            yield self._instead(blocked)

    def _start(self) -> Any:
        return self._tool.function(*self._args, **self._kwargs)

    def _instead(self, blocked: Blocked) -> Any:
        if self._guard._on_blocked is None:
            raise blocked
        return self._guard._on_blocked(blocked)

    # On the way in

    async def _request(self) -> None:
        holders = dict(self._arguments())
        given = {name: holder[key] for name, (holder, key) in holders.items()}
        for name, value in given.items():
            if is_lazy(value) and isinstance(value, Iterator):
                given[name] = list(itertools.islice(value, values.MAX_VALUES))
        allowed = await self._allowed(given, self._id)
        self._is_open = True
        for name, (holder, key) in holders.items():
            if allowed[name] is not holder[key]:
                holder[key] = iter(allowed[name]) if is_lazy(holder[key]) else allowed[name]
                self._args, self._kwargs = self._bound.args, self._bound.kwargs

    def _arguments(self) -> Iterator[tuple[str, tuple[dict[str, Any], str]]]:
        """Those that the model may have written, each with the dictionary and key that hold it."""
        named, parameters = self._bound.arguments, self._tool.signature.parameters
        for parameter in named:
            is_any = parameters[parameter].kind is inspect.Parameter.VAR_KEYWORD
            holder = named[parameter] if is_any else named
            for key in holder if is_any else [parameter]:
                if key not in self._tool.ignored and not values.is_injected(holder[key]):
                    yield f"{parameter}.{key}" if is_any and key in named else key, (holder, key)

    async def _sent(self, value: Any) -> Any:
        """What is sent into a generator is one more call."""
        if value is not None:
            value = (await self._allowed({"sent": value}, number := next(_call_ids)))["sent"]
            await self._decide(self._message("client", messages.success({"content": []}, number)))
        return value

    async def _allowed(self, given: dict[str, Any], number: int) -> dict[str, Any]:
        try:
            arguments = as_json(given)
        except UncheckableError as error:
            await self._unchecked(error, ran=False)
            arguments = {}
        request = messages.request("tools/call", {"name": self._tool.name, "arguments": arguments})
        decision = await self._decide(self._message("server", request | {"id": number}))
        if decision.question:
            decision = await self._asked(decision)
        if decision.blocked:
            self._refuse(decision, ran=False)
        if decision.rewritten is None:
            return given
        restored = messages.object_at(decision.rewritten, "params", "arguments")
        return {name: rewritten(value, arguments[name], restored[name]) for name, value in given.items()}

    async def _asked(self, held: Decision) -> Decision:
        ask, answer = self._guard._ask, cast(object, False)
        try:
            if ask and _can_wait(self._waits):
                answer = await asyncio.to_thread(ask, held.question)
                answer = await answer if inspect.isawaitable(answer) else answer
            elif ask and inspect.iscoroutine(answer := ask(held.question)):
                answer.close()
                raise TypeError("A tool that is not async needs an `ask` that is not async.")
        finally:
            decision = await self._decide(Approval(event=held.event, granted=answer is True))
        return decision if answer is True or decision.blocked else held

    # On the way out

    async def _returned(self, result: Any) -> Any:
        if isinstance(result, AsyncGenerator):
            return self.stream_async(result)
        if is_lazy(result):
            return self.stream(result if isinstance(result, Generator) else (item for item in result))
        return await self._released(result)

    async def _released(self, value: Any, *, partial: bool = False) -> Any:
        try:
            shown = as_json(value)
        except UncheckableError as error:
            await self._unchecked(error, ran=True)
            shown = None
        if partial and isinstance(value, str | bytes):
            self._keep(value)
        changed = await self._result(_result_of(shown), partial=partial)
        return value if changed is None else rewritten(value, shown, _shown_in(changed))

    async def _raised(self, error: BaseException) -> BaseException:
        """What to raise in its place. Frameworks show an error to the model, so it is a result too."""
        if isinstance(error, Blocked) or not isinstance(error, Exception):
            self._abandon()
            return error
        try:
            text, kept = values.error_as_json(error)
        except UncheckableError as cause:
            await self._unchecked(cause, ran=True)
            return error
        changed = await self._result(
            _result_of(text) | {"structuredContent": {"errors": kept}, "isError": True}
        )
        return error if changed is None else _with_text(error, _shown_in({"content": changed["content"]}))

    async def _result(self, result: JsonObject, *, partial: bool = False) -> JsonObject | None:
        """The result that must take its place, if any."""
        if not partial or self._yielded_size > MAX_JOINED:
            self._join_yielded()
        self._is_open = partial
        decision = await self._decide(self._message("client", messages.success(result, self._id), partial))
        if decision.blocked or any(each.action is Action.QUARANTINED for each in decision.findings):
            self._refuse(decision, ran=True)
        return None if decision.rewritten is None else messages.object_at(decision.rewritten, "result")

    def _keep(self, piece: str | bytes) -> None:
        self._yielded.append(piece if isinstance(piece, bytes) else utf8(piece))
        self._yielded_size += len(piece)

    def _join_yielded(self) -> None:
        """A secret may lie across two pieces. They are gone, so this only learns of it."""
        if len(self._yielded) > 1:
            whole = b"".join(self._yielded)
            self._yielded, self._yielded_size = [whole[-OVERLAP:]], 0
            self._report(messages.success(_result_of(as_json(whole)), self._id), partial=True)

    def _abandon(self) -> None:
        """The call ends with no result. This must not wait: a task that is being cancelled cannot."""
        if self._is_open:
            self._is_open = False
            with suppress(InterlockError):
                self._join_yielded()
                self._report(messages.success({"content": [], "isError": True}, self._id), partial=False)

    async def _unchecked(self, error: UncheckableError, *, ran: bool) -> None:
        cause = f"{'a result' if ran else 'a call'} of {self._tool.name} could not be read, as {error}"
        if (decision := await self._decide(Fault(cause=cause, server=self._tool.server))).blocked:
            self._abandon()
            self._refuse(decision, ran=ran)

    def _refuse(self, decision: Decision, *, ran: bool) -> NoReturn:
        outcome = "ran, but its result was withheld" if ran else "was not run"
        reasons = reasons_for(decision.findings) or PLACEHOLDER
        raise Blocked(
            f"Blocked by Interlock; {self._tool.name} {outcome}. {reasons}", decision.findings, ran
        ) from None

    def _message(
        self, to: Literal["server", "client"], message: JsonObject, partial: bool = False, held: bool = True
    ) -> McpMessage:
        return McpMessage(server=self._tool.server, to=to, message=message, partial=partial, held=held)

    def _report(self, response: JsonObject, *, partial: bool) -> None:
        """Later events wait their turn behind it."""
        self._guard._current_member().decide(self._message("client", response, partial, held=False))

    async def _decide(self, event: Event) -> Decision:
        decision = self._guard._current_member().decide(event)
        if not _can_wait(self._waits):
            return decision.result()
        # Shielded, so that a secret is learnt even if nobody waits for the result any more.
        return await asyncio.shield(asyncio.wrap_future(decision))


def _can_wait(is_async: bool) -> bool:
    """Under another library's event loop, such as Trio's, it blocks."""
    with suppress(RuntimeError):
        return is_async and bool(asyncio.get_running_loop())
    return False


def _result_of(shown: Json) -> JsonObject:
    if isinstance(shown, str):
        return {"content": [{"type": "text", "text": shown}]}
    return {"content": []} | ({} if shown is None else {"structuredContent": {"result": shown}})


def _shown_in(result: JsonObject) -> Json:
    if "structuredContent" in result:
        return result["structuredContent"]["result"]
    return result["content"][0]["text"]


def _with_text(error: Exception, text: str) -> Exception:
    """One of its class if that can be had, with nothing of its causes or attributes."""
    own = text.removeprefix(f"{type(error).__name__}: ")
    with suppress(Exception):
        return type(error)(own)
    return RuntimeError(text)
