"""The loops that touch every byte. Each has a C twin, used when it was built, that gives the same results."""

try:
    from interlock.taint.kernels._twins import (
        Sieve,
        base64_starts,
        escaped_lines,
        filler,
        noise,
        unescape,
        words,
    )
except ImportError:
    from interlock.taint.kernels.letters import filler, noise, words
    from interlock.taint.kernels.sieve import Sieve
    from interlock.taint.kernels.wrapped import base64_starts, escaped_lines, unescape

__all__ = ["Sieve", "base64_starts", "escaped_lines", "filler", "noise", "unescape", "words"]
