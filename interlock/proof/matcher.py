"""Whether a message carries a held secret."""

import base64
from collections.abc import Collection
from urllib.parse import quote_from_bytes

from interlock.model.secret import Secret
from interlock.model.values import Json, strings_in, utf8
from interlock.proof.result import Hit, Scan


class Matcher:
    def __init__(self, max_decode_depth: int) -> None:
        self.max_decode_depth = max_decode_depth
        self._forms: dict[int, dict[str, bytes]] = {}

    def add(self, secret_id: int, secret: Secret) -> None:
        value = secret.value
        self._forms[secret_id] = {
            "literal": value,
            "base64": base64.b64encode(value)[: len(value) * 4 // 3],
            "hex": value.hex().encode(),
            "url_encoded": quote_from_bytes(value, safe="").encode(),
            "reversed": value[::-1],
        }

    def remove(self, secret_id: int) -> None:
        self._forms.pop(secret_id, None)

    def scan(self, value: Json) -> Scan:
        data = value if isinstance(value, bytes) else utf8("\n".join(strings_in(value)))
        hits = []
        for secret_id, forms in self._forms.items():
            for name, form in forms.items():
                if form in data:
                    hits.append(Hit(secret_id, (name,), len(forms["literal"])))
                    break
        return Scan(tuple(hits), (), frozenset(hit.secret_id for hit in hits))

    def commit(self, scan: Scan, excused: Collection[int] = ()) -> None:
        pass

    def scrub(self, text: str) -> str:
        for forms in self._forms.values():
            for form in forms.values():
                text = text.replace(form.decode("utf-8", "replace"), "[secret]")
        return text

    def stream(self) -> "StreamScanner":
        return StreamScanner(self)


class StreamScanner:
    def __init__(self, matcher: Matcher) -> None:
        self._matcher = matcher
        self._tail = b""

    def scan(self, chunk: bytes) -> Scan:
        data = self._tail + chunk
        self._tail = data[-256:]
        return self._matcher.scan(data)
