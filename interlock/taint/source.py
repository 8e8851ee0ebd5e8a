"""What is known about a text before it is read."""

from msgspec import Struct


class Source(Struct, frozen=True):
    path: str = ""
    """The file that it came from, as a hint to its syntax."""
    fetched: bool = False
    """A web page or a stranger's text: only vendor formats and policy patterns count."""
    whole: bool = False
    """Taint the whole text too."""
    stream: str = ""
    """Consecutive results with the same non-empty stream may continue each other."""
