"""Seal a session's lines with libsodium.

The header holds a fresh session key in a sealed box. Each line is one message of a secretstream under that
key, with the line's readable fields as associated data. So an edited, moved, repeated or removed line fails
to open, and the stream's final tag tells a finished recording from one that stops short.
"""

import msgspec
from msgspec import Struct
from nacl import bindings as sodium
from nacl.exceptions import CryptoError
from nacl.public import PrivateKey, PublicKey, SealedBox

from interlock.model.decision import Action, Decision, Verdict
from interlock.model.events import Event
from interlock.trace.keys import key_id
from interlock.trace.packing import pack_value, unpacker

_MESSAGE = sodium.crypto_secretstream_xchacha20poly1305_TAG_MESSAGE
_FINAL = sodium.crypto_secretstream_xchacha20poly1305_TAG_FINAL
_push = sodium.crypto_secretstream_xchacha20poly1305_push
_pull = sodium.crypto_secretstream_xchacha20poly1305_pull
_unpack = unpacker(tuple[Event, Decision])
_encode = msgspec.json.Encoder().encode


class BrokenSealError(Exception):
    """The bytes are not those that were sealed."""


class Envelope(Struct, frozen=True):
    """The header's `sealed` field."""

    key_id: str
    session_key: bytes
    stream: bytes


class _Readable(Struct, forbid_unknown_fields=True):
    verdict: Verdict
    action: Action


class SealedLine(Struct, kw_only=True, omit_defaults=True, forbid_unknown_fields=True, gc=False):
    n: int
    t: float
    type: str
    findings: list[_Readable] = []
    sealed: bytes = b""
    """Empty while the line stands for its own associated data."""


class Sealer:
    def __init__(self, public: PublicKey) -> None:
        key = sodium.crypto_secretstream_xchacha20poly1305_keygen()
        self._state = sodium.crypto_secretstream_xchacha20poly1305_state()
        stream = sodium.crypto_secretstream_xchacha20poly1305_init_push(self._state, key)
        self.envelope = Envelope(key_id(public), SealedBox(public).encrypt(key), stream)
        self._count = 0
        self._time = 0.0

    def seal(self, event: Event, decision: Decision) -> SealedLine:
        packed = pack_value((event, decision))
        self._count += 1
        self._time = float(event.t)
        line = SealedLine(n=self._count, t=self._time, type=str(event.__struct_config__.tag))
        if decision.findings:
            line.findings = [_Readable(finding.verdict, finding.action) for finding in decision.findings]
        line.sealed = _push(self._state, packed, _encode(line), _MESSAGE)
        return line

    def end(self) -> SealedLine:
        line = SealedLine(n=self._count + 1, t=self._time, type="end")
        line.sealed = _push(self._state, b"", _encode(line), _FINAL)
        return line


class Opener:
    def __init__(self, envelope: Envelope, private: PrivateKey) -> None:
        self._state = sodium.crypto_secretstream_xchacha20poly1305_state()
        self.ended = False
        try:
            key = SealedBox(private).decrypt(envelope.session_key)
            sodium.crypto_secretstream_xchacha20poly1305_init_pull(self._state, envelope.stream, key)
        except CryptoError:
            raise BrokenSealError from None

    def open(self, line: SealedLine) -> tuple[Event, Decision] | None:
        """The next line's content, or None for the closing line."""
        if self.ended:
            raise BrokenSealError
        try:
            packed, tag = _pull(self._state, line.sealed, _encode(msgspec.structs.replace(line, sealed=b"")))
        except CryptoError:
            raise BrokenSealError from None
        self.ended = tag == _FINAL
        return None if self.ended else _unpack(packed)
