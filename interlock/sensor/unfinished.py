"""Tell whether a stream stops in the middle of a secret, which its next bytes would settle."""

from interlock.model.secret import Secret
from interlock.native.windows import LONG, MIN_TELLING, SHORT, encoded_forms

MAX_UNFINISHED_BYTES = 16 * 1024 * 1024


class Unfinished:
    def __init__(self) -> None:
        self._waiting: list[Secret] = []
        self._texts = bytearray()

    def add(self, secret: Secret) -> None:
        if not secret.whole_text:
            self._waiting.append(secret)

    def __contains__(self, stream: bytes) -> bool:
        while self._waiting and len(self._texts) < MAX_UNFINISHED_BYTES:
            secret = self._waiting.pop()
            for start, end in secret.spans:
                forms = (form.text for form in encoded_forms(secret.value[start : end - 1]))
                self._texts += b"\0".join(
                    (secret.value[max(0, start + MIN_TELLING - LONG) : end - 1], *forms, b"")
                )
        return len(stream) >= SHORT and stream[-LONG:] in self._texts
