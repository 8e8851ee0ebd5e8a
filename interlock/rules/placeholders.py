"""Stand-ins for secrets, and swapping them in and out of JSON."""

import base64
import hashlib
import re
from collections.abc import Callable

from interlock.model.values import Json, utf8
from interlock.rules.injection import blob_text, is_blob, is_media

PREFIX = "INTERLOCK_REDACTED_"
PLACEHOLDER = re.compile(rf"{PREFIX}[0-9a-f]{{16}}")
_PICTURE_URI = re.compile(r"(data:(?:image|audio|video)/[\w.+-]{1,40};base64,[A-Za-z0-9+/=]*)")


def placeholder_for(text: str, key: bytes) -> str:
    """The same in every session of one user. It is safe in any syntax, and looks like no real key."""
    return (
        PREFIX + hashlib.blake2b(utf8(text), key=key[:64], person=b"placeholder", digest_size=8).hexdigest()
    )


def rewrite_texts(value: Json, rewrite: Callable[[str], str]) -> Json:
    """Rewrite every key and string. Pictures and sounds stay as they are, and a blob stays base64."""
    if isinstance(value, str):
        parts = _PICTURE_URI.split(value) if ";base64," in value else [value]
        return "".join(part if index % 2 else rewrite(part) for index, part in enumerate(parts))
    if isinstance(value, list):
        return [rewrite_texts(item, rewrite) for item in value]
    if not isinstance(value, dict):
        return value
    rewritten = {}
    for key, item in value.items():
        if not (isinstance(item, str) and is_blob(value, key)):
            rewritten[rewrite(key)] = rewrite_texts(item, rewrite)
        elif is_media(value) or (text := blob_text(item)) is None or (changed := rewrite(text)) == text:
            rewritten[key] = item
        else:
            rewritten[key] = base64.b64encode(utf8(changed)).decode()
    return rewritten
