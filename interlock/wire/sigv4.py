"""AWS Signature Version 4, in a header or a presigned URL: check a request's signature, and make it anew."""

import hashlib
import hmac
import re
from urllib.parse import quote, unquote_to_bytes

from msgspec import Struct

Fields = list[tuple[bytes, bytes]]

UNSIGNED = b"UNSIGNED-PAYLOAD"
PAYLOAD_HEADER = b"x-amz-content-sha256"
_ALGORITHM = b"AWS4-HMAC-SHA256"
_IN_HEADER = re.compile(
    _ALGORITHM + rb" +Credential=[^/]+/([^,]+), *SignedHeaders=([^,]+), *Signature=([0-9a-f]{64})"
)
_SIGNATURE = b"X-Amz-Signature"


class Signed(Struct, frozen=True):
    """A request, with what it says of its signature."""

    method: bytes
    target: bytes
    headers: Fields
    scope: bytes
    signed_headers: bytes
    signature: bytes
    time: bytes
    is_presigned: bool

    def __repr__(self) -> str:
        return "Signed(...)"

    @property
    def stated_payload(self) -> bytes:
        """What stands for the body in the signature. Empty if that is the body's hash, which is not sent."""
        is_s3 = self.scope.split(b"/")[2].startswith(b"s3")
        return _value(self.headers, PAYLOAD_HEADER) or (UNSIGNED if self.is_presigned and is_s3 else b"")

    @property
    def signs_its_chunks(self) -> bool:
        return self.stated_payload.startswith(b"STREAMING-AWS4-")

    def signatures(self, secret: bytes, payload: bytes) -> list[bytes]:
        """S3 signs a path as it is sent. Other services sign it tidied, and escaped once more."""
        path = self.target.partition(b"?")[0]
        paths = (path, quote(_tidied(path), "/~").encode(), quote(path, "/~").encode())
        key = b"AWS4" + secret
        for step in self.scope.split(b"/"):
            key = hmac.digest(key, step, "sha256")
        texts = ((_ALGORITHM, self.time, self.scope, hash_of(self._canonical(one, payload))) for one in paths)
        return [hmac.digest(key, b"\n".join(text), "sha256").hex().encode() for text in texts]

    def with_signature(self, signature: bytes) -> tuple[bytes, Fields]:
        """The target and the headers."""
        if self.is_presigned:
            return self.target.replace(self.signature, signature), self.headers
        return self.target, [(name, value.replace(self.signature, signature)) for name, value in self.headers]

    def _canonical(self, path: bytes, payload: bytes) -> bytes:
        query = sorted(
            (quote(name, "~"), quote(value, "~")) for name, value in _query(self.target) if name != _SIGNATURE
        )
        headers = (
            b"%s:%s\n" % (name, _value(self.headers, name)) for name in self.signed_headers.split(b";")
        )
        spelt = "&".join(map("=".join, query)).encode()
        return b"\n".join((self.method, path, spelt, b"".join(headers), self.signed_headers, payload))


def read_signed(method: bytes, target: bytes, headers: Fields) -> Signed | None:
    if found := _IN_HEADER.fullmatch(_value(headers, b"authorization")):
        (scope, names, signature), time = found.groups(), _value(headers, b"x-amz-date")
    elif (
        _ALGORITHM in target and len(signature := (query := dict(_query(target))).get(_SIGNATURE, b"")) == 64
    ):
        scope, time = query.get(b"X-Amz-Credential", b"").partition(b"/")[2], query.get(b"X-Amz-Date", b"")
        names = query.get(b"X-Amz-SignedHeaders", b"")
    else:
        return None
    is_whole = scope.count(b"/") == 3 and scope.endswith(b"/aws4_request")
    return Signed(method, target, headers, scope, names, signature, time, not found) if is_whole else None


def hash_of(data: bytes) -> bytes:
    return hashlib.sha256(data).hexdigest().encode()


def _value(headers: Fields, name: bytes) -> bytes:
    return b",".join(b" ".join(value.split()) for key, value in headers if key.lower() == name)


def _query(target: bytes) -> Fields:
    pairs = (
        pair.replace(b"+", b" ").partition(b"=") for pair in target.partition(b"?")[2].split(b"&") if pair
    )
    return [(unquote_to_bytes(name), unquote_to_bytes(value)) for name, _, value in pairs]


def _tidied(path: bytes) -> bytes:
    steps: list[bytes] = []
    for step in path.split(b"/"):
        if step == b"..":
            steps = steps[:-1]
        elif step not in (b"", b"."):
            steps.append(step)
    return b"/" + b"/".join(steps) + b"/" * (bool(steps) and path.endswith(b"/"))
