"""What a sieve looks for."""

from typing import NamedTuple

MAX_NAME = 96
NAME_BYTES = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_.-"


class Cue(NamedTuple):
    keyword: bytes
    alphabet: bytes = b""
    least: int = 0
    """So many bytes of `alphabet` must follow the keyword."""
    in_name: bool = False
    """The hit is the name that the keyword starts in, or its last MAX_NAME bytes. Each name is hit once."""
