"""Texts that are secret from end to end."""

from collections.abc import Collection

from msgspec.structs import replace

from interlock.matching.passages import PASSAGE
from interlock.model.secret import Secret
from interlock.taint.distinct import MIN_LENGTH, looks_random, without, without_filler
from interlock.taint.kernels import unescape
from interlock.taint.text import after_gutter

KIND = "whole-text"
MIN_TEXT = 32
"""A shorter result is as likely to be `No rows found.` as anything worth keeping."""
MAX_COMPARED_BYTES = 256 * 1024 * 1024
"""A text's size times the number of its credentials. Beyond this they stay part of the text as well."""


def whole_secrets(content: bytes) -> list[Secret]:
    """The text, and the text as an agent would quote it: without line numbers or JSON's escapes."""
    forms = [content, _without_line_numbers(content)]
    if content.startswith((b"{", b"[", b'"')) and b"\\" in content:
        forms.append(unescape(content))
    secrets = []
    for form in dict.fromkeys(form.strip() for form in forms):
        is_token = MIN_LENGTH <= len(form) < 64 and len(form.split()) == 1 and looks_random(form)
        if (is_token or len(form) >= MIN_TEXT) and (spans := without_filler(form, [(0, len(form))])):
            secrets.append(Secret(form, KIND, tuple(spans), whole_text=not is_token))
    return secrets


def without_credentials(text: Secret, found: Collection[Secret]) -> Secret | None:
    """A credential answers for its own bytes, so a flow that is allowed for it is no leak of the text."""
    if len(text.value) * len(found) > MAX_COMPARED_BYTES:
        return text
    holes = []
    for secret in found:
        start = -1 if secret.kind == KIND else text.value.find(secret.value)
        while start >= 0:
            holes.append((start, end := start + len(secret.value)))
            start = text.value.find(secret.value, end)
    if not holes:
        return text
    spans = without(text.spans, sorted(holes))
    is_passage = sum(end - start for start, end in spans) >= PASSAGE
    return replace(text, spans=tuple(spans), whole_text=True) if is_passage else None


def _without_line_numbers(content: bytes) -> bytes:
    first = content.split(b"\n", 4)[1:4]
    if not first or not all(after_gutter(line, 0) > 1 for line in first if line):
        return content
    return b"\n".join([line[after_gutter(line, 0) :] for line in content.split(b"\n")])
