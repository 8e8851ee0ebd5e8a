"""One socket's outgoing bytes."""

from interlock.proof.matcher import StreamScanner

__all__ = ["StreamScanner"]
