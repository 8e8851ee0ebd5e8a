"""Carry out the engine's putting back on one request, and sign it afresh if AWS's SigV4 signed it."""

from collections.abc import Sequence

from interlock.gateway.judge import Edge, Filter, RefusedError, Request
from interlock.gateway.relay import header, with_length, with_value
from interlock.model.decision import PutBack
from interlock.model.secret import Swap
from interlock.wire import sigv4
from interlock.wire.http import read_fields

WHOLE_BODY_BYTES = 64 * 1024
"""A body of a stated length up to this waits until it is whole, since it may hold a login."""
MAX_SIGNED_BYTES = 128 * 1024 * 1024
"""Of a body whose hash is signed and not stated. AWS takes none so large: S3's uploads state theirs."""
_KEEP_REAL = "The user can add `secrets: {keep_real: [aws-*]}` to the policy, and start again."


class PuttingBack:
    """The outermost filter of a request. `note` is told of each decision that the inner one obeys."""

    def __init__(self, request: Request) -> None:
        self.inner: Filter
        self.echoes: dict[bytes, bytes] = {}
        """Each Basic login that now holds a secret, with what the sender had written."""
        self._request = request
        self._written = list(request.headers)
        self._signed = sigv4.read_signed(request.method, request.target, self._written)
        self._signers: Sequence[Swap] = ()
        length = header(request.headers, b"content-length")
        is_hashed = self._signed is not None and not self._signed.stated_payload
        is_small = length.isdigit() and int(length) <= WHOLE_BODY_BYTES
        self._body = bytearray() if is_hashed or is_small else None
        self._has_started = False

    @property
    def edits(self) -> bool:
        return self.inner.edits

    @property
    def patience(self) -> float | None:
        return self.inner.patience if self._body is None else None

    def note(self, put_back: PutBack) -> None:
        self._signers = put_back.signers or self._signers
        if put_back.head:
            line, _, lines = put_back.head.partition(b"\r\n")
            changed = {
                old: new for old, new in zip(self._written, read_fields(lines), strict=True) if old != new
            }
            self._request.target = line.split(b" ")[1]
            self._request.headers = [changed.get(field, field) for field in self._request.headers]
            self.echoes = {
                new[1][6:]: old[1][6:] for old, new in changed.items() if new[1][:6].lower() == b"basic "
            }

    async def feed(self, data: bytes, edge: Edge) -> bytes | None:
        if self._body is not None:
            self._body += data
            if edge is not Edge.END and len(self._body) <= MAX_SIGNED_BYTES:
                return None
            data, self._body = bytes(self._body), None
        released = await self.inner.feed(data, edge)
        if released is not None and not self._has_started:
            self._has_started, is_whole = True, edge is Edge.END
            if is_whole:
                self._request.headers = with_length(self._request.headers, len(released))
            if self._signed and self._signers:
                self._sign(self._signed, data if is_whole else None, released)
        return released

    async def aside(self, data: bytes) -> None:
        await self.inner.aside(data)

    def close(self) -> None:
        self.inner.close()

    def _sign(self, signed: sigv4.Signed, written: bytes | None, body: bytes) -> None:
        """The signature that the sender made shows which key it has, and how it spells the path."""
        request, payload = self._request, signed.stated_payload
        if not payload and written is None:
            raise RefusedError(f"Its body is too large to be signed afresh. {_KEEP_REAL}")
        payload = payload or sigv4.hash_of(written or b"")
        made = ((one, signed.signatures(one.stand_in, payload)) for one in self._signers)
        signer, signatures = next((each for each in made if signed.signature in each[1]), (None, []))
        if signer is None:
            return
        if signed.signs_its_chunks and signer.stand_in != signer.real:
            raise RefusedError(f"Each chunk of it is signed with a stand-in. {_KEEP_REAL}")
        if written is not None and written != body and payload == sigv4.hash_of(written):
            payload = sigv4.hash_of(body)
            request.headers = with_value(request.headers, sigv4.PAYLOAD_HEADER, payload)
        if now := sigv4.read_signed(request.method, request.target, request.headers):
            signature = now.signatures(signer.real, payload)[signatures.index(signed.signature)]
            request.target, request.headers = now.with_signature(signature)
