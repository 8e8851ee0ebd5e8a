"""What is known about a text before it is read."""

from enum import IntEnum

from msgspec import Struct


class Author(IntEnum):
    """Who may have written it. A stranger must not make ordinary text a secret by calling it one."""

    USER = 0
    """The user's own files, commands and services."""
    SHARED = 1
    """An issue, a browser, or an answer to a login. Sentences and short names do not count."""
    PUBLIC = 2
    """A page that anybody can fetch. By place only random values count, and no hash or UUID."""
    MANUAL = 3
    """Documentation, whose values are examples. Only vendor formats and policy patterns count."""


class Source(Struct, frozen=True):
    path: str = ""
    """The file that it came from, as a hint to its syntax."""
    author: Author = Author.USER
    whole: bool = False
    """Taint the whole text too."""
    stream: str = ""
    """Consecutive results with the same non-empty stream may continue each other."""
