"""Move one direction of a body or a connection through its filter. Each relay is built on this."""

import asyncio
import contextlib
import re
from collections.abc import Awaitable, Callable
from typing import Protocol, TypeAlias

from interlock.gateway.channel import Channel
from interlock.gateway.judge import Edge, Fields, Filter, RefusedError, Response
from interlock.gateway.route import MalformedError
from interlock.wire.http import write_fields

_AUTHORITY = re.compile(rb"(?:\[([0-9A-Fa-f:.]+)\]|([^\s:/?#@\[\]\\]*))(?::(\d{0,5}))?")


class Source(Protocol):
    trailers: Fields

    def take(self) -> tuple[bytes, bool]:
        """The bytes that have arrived, and whether they are the last."""

    async def wait(self) -> None:
        """Until there may be more to take. Nothing is lost if this is cancelled."""


Sink: TypeAlias = Callable[[bytes, Fields | None], Awaitable[None]]
"""Sends bytes, and with the first the head. The trailers are None until the last."""


async def pump(source: Source, through: Filter | None, sink: Sink) -> None:
    """The sink's backpressure reaches the sender, because nothing is read while it waits."""
    try:
        data, is_last = source.take()
        edge = Edge.MORE
        while not is_last:
            released = await through.feed(data, edge) if through else data
            if released is not None:
                await sink(released, None)
            data, is_last, edge = await _next(source, through.patience if through else None)
        if through:
            if source.trailers:
                await through.aside(write_fields(source.trailers))
            data = await through.feed(data, Edge.END) or b""
        await sink(data, source.trailers)
    finally:
        if through:
            through.close()


async def _next(source: Source, patience: float | None) -> tuple[bytes, bool, Edge]:
    data, is_last = source.take()
    while not data and not is_last:
        if patience is None:
            await source.wait()
        else:
            try:
                async with asyncio.timeout(patience):
                    await source.wait()
            except TimeoutError:
                return b"", False, Edge.IDLE
        data, is_last = source.take()
    return data, is_last, Edge.MORE


class Plain:
    """A channel with no framing, as a `Source`. Its `send` is a `Sink`."""

    def __init__(self, channel: Channel) -> None:
        self.trailers: Fields = []
        self._channel = channel
        self._data, self._has_ended = b"", False

    def take(self) -> tuple[bytes, bool]:
        data, self._data = self._data, b""
        return data, self._has_ended

    async def wait(self) -> None:
        self._data = await self._channel.read()
        self._has_ended = not self._data

    async def send(self, data: bytes, trailers: Fields | None) -> None:
        if data:
            await self._channel.send(data)
        if trailers is not None:
            self._channel.write_eof()


def header(fields: Fields, name: bytes) -> bytes:
    """Its values, joined. `name` is in lower case."""
    return b", ".join([value for key, value in fields if key.lower() == name])


def without(fields: Fields, *names: bytes) -> Fields:
    return [field for field in fields if field[0].lower() not in names]


def with_value(fields: Fields, name: bytes, value: bytes) -> Fields:
    """Only if the header is there. `name` is in lower case."""
    return [(key, value if key.lower() == name else old) for key, old in fields]


def with_length(fields: Fields, length: int) -> Fields:
    return with_value(fields, b"content-length", b"%d" % length)


def split_authority(authority: bytes) -> tuple[str, int]:
    """The host as it is spelt, and the port or 0."""
    if not (found := _AUTHORITY.fullmatch(authority)):
        raise MalformedError("its host is not valid")
    return (found[1] or found[2]).decode("latin-1"), int(found[3] or 0)


def keep_readable(response: Response) -> None:
    """A client that hears of HTTP/3 moves to QUIC, which cannot be read."""
    response.headers = without(response.headers, b"alt-svc")


def own_response(error: Exception) -> tuple[Response, bytes]:
    """What the gateway answers by itself, and the body."""
    if isinstance(error, RefusedError):
        status, text = 403, f"Interlock refused this request: {error}"
    elif isinstance(error, MalformedError):
        status, text = 400, f"Interlock refused a malformed request: {error}"
    else:
        status, text = 502, f"Interlock could not reach the server: {error}"
    body = f"{text}\n".encode(errors="replace")
    # Many clients show only the status line.
    reason = re.sub(rb"[^ -~]+", b" ", body).strip()[:400]
    headers = [(b"Content-Type", b"text/plain; charset=utf-8"), (b"Content-Length", b"%d" % len(body))]
    return Response(status=status, reason=reason, headers=headers), body


def closing(through: Filter | None) -> contextlib.AbstractContextManager[Filter | None]:
    return contextlib.closing(through) if through else contextlib.nullcontext()
