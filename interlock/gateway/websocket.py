"""Relay a WebSocket. Messages are unmasked, inflated and put together, and go on uncompressed."""

import asyncio
import codecs

from wsproto.extensions import Extension, PerMessageDeflate
from wsproto.frame_protocol import CloseReason, Frame, FrameProtocol, Opcode, ParseFailed

from interlock.gateway.channel import Channel, Race
from interlock.gateway.judge import AddsMessages, Edge, Exchange, Filter, RefusedError
from interlock.gateway.relay import closing
from interlock.gateway.route import MalformedError

WHOLE_MESSAGE_BYTES = 1024 * 1024
"""A longer message passes through its filter in pieces."""
_SLICE_BYTES = 8 * 1024
"""Deflate makes at most about 8 MiB of this many."""


async def relay_websocket(client: Channel, server: Channel, exchange: Exchange, *, is_deflated: bool) -> None:
    async def relay(source: Channel, sink: Channel) -> None:
        from_client = source is client
        with closing(exchange.messages(from_client=from_client)) as through:
            await _Direction(sink, through, from_client, is_deflated).relay(source)

    async def both() -> None:
        await asyncio.wait(directions)

    race = Race[None]()
    directions = [race.start_beside(relay(client, server)), race.start_beside(relay(server, client))]
    try:
        await race.run(both())
    except RefusedError as refusal:
        server.reset()
        reason = f"Interlock refused a message: {refusal}"
        client.write(bytes(FrameProtocol(False, []).close(CloseReason.POLICY_VIOLATION, reason)))


class _Direction:
    def __init__(self, sink: Channel, through: Filter | None, from_client: bool, is_deflated: bool) -> None:
        extensions: list[Extension] = []
        if is_deflated:
            # The largest window, kept between messages, inflates whatever the two ends agreed on.
            extensions.append(deflate := PerMessageDeflate())
            deflate.finalize("permessage-deflate")
        self._reader = FrameProtocol(client=not from_client, extensions=extensions)
        self._writer = FrameProtocol(client=from_client, extensions=[])
        self._sink, self._through = sink, through
        self._adder = through if isinstance(through, AddsMessages) else None
        self._message = bytearray()
        self._text = codecs.getincrementaldecoder("utf-8")()

    async def relay(self, source: Channel) -> None:
        while data := await source.read():
            for at in range(0, len(data), _SLICE_BYTES):
                self._reader.receive_bytes(data[at : at + _SLICE_BYTES])
                try:
                    for frame in self._reader.received_frames():
                        if frame.opcode.iscontrol():
                            await self._pass_control(frame)
                        else:
                            await self._pass_data(frame)
                        if frame.opcode is Opcode.CLOSE:
                            return
                except ParseFailed:
                    raise MalformedError("a WebSocket frame is not valid") from None
        self._sink.write_eof()

    async def _pass_data(self, frame: Frame) -> None:
        assert not isinstance(frame.payload, tuple)
        self._message += frame.payload.encode() if isinstance(frame.payload, str) else frame.payload
        is_last = frame.message_finished
        if not is_last and len(self._message) < WHOLE_MESSAGE_BYTES:
            return
        data, self._message = bytes(self._message), bytearray()
        if self._through:
            data = await self._through.feed(data, Edge.MESSAGE if is_last else Edge.MORE) or b""
        while self._adder and self._adder.added:
            await self._sink.send(bytes(self._writer.send_data(self._adder.added.pop(0).decode(), True)))
        if data or is_last:
            payload = self._text.decode(data, is_last) if frame.opcode is Opcode.TEXT else data
            await self._sink.send(bytes(self._writer.send_data(payload, is_last)))

    async def _pass_control(self, frame: Frame) -> None:
        if isinstance(frame.payload, tuple):
            code, reason = frame.payload
            content = reason.encode()
            framed = self._writer.close(code, reason or None)
        else:
            assert not isinstance(frame.payload, str)
            content = bytes(frame.payload)
            framed = (self._writer.ping if frame.opcode is Opcode.PING else self._writer.pong)(content)
        if self._through and content:
            await self._through.aside(content)
        await self._sink.send(bytes(framed))
