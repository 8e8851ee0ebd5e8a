"""The loops that touch every byte, in C and in plain Python. They do no I/O and import no other package.

Each job has a Python file, which says what it does, and a C file of the same name, which gives the same
results faster. The C files build into one extension module, `_compiled`. Installing needs no compiler, so
that module may be missing, and the Python serves in its place. The tests use the Python as the C's oracle.

Import a loop from this package, which chooses between the two. Import constants and types from their files.
"""

from typing import TYPE_CHECKING

try:
    if not TYPE_CHECKING:  # the Python files give the types
        from interlock.native._compiled import *  # noqa: F403
    IS_COMPILED = True
except ImportError:
    IS_COMPILED = False

if TYPE_CHECKING or not IS_COMPILED:
    from interlock.native.escapes import (
        base64_starts,
        escaped_lines,
        escaped_stretches,
        undo_backslashes,
        unescape,
        without_separators,
    )
    from interlock.native.lanes import column_texts, extend_lanes, sort_fields
    from interlock.native.message import digits_in, flatten, is_deeper_than, is_plain, strings_in
    from interlock.native.radix import RadixDecoder
    from interlock.native.search import GramIndex, shared_runs, squeeze
    from interlock.native.sieve import Sieve, filler, noise, words
    from interlock.native.signs import SignFinder, headless_formats
    from interlock.native.windows import marks_of, put

FALLBACK_PROBLEM = "The C loops are not built. Verdicts are the same, and large messages take much longer."
FALLBACK_FIX = "Install gcc or clang and Python's headers, then install Interlock again with --no-cache-dir."
FALLBACK_NOTICE = f"{FALLBACK_PROBLEM} {FALLBACK_FIX}"

__all__ = [
    "FALLBACK_FIX",
    "FALLBACK_NOTICE",
    "FALLBACK_PROBLEM",
    "IS_COMPILED",
    "GramIndex",
    "RadixDecoder",
    "Sieve",
    "SignFinder",
    "base64_starts",
    "column_texts",
    "digits_in",
    "escaped_lines",
    "escaped_stretches",
    "extend_lanes",
    "filler",
    "flatten",
    "headless_formats",
    "is_deeper_than",
    "is_plain",
    "marks_of",
    "noise",
    "put",
    "shared_runs",
    "sort_fields",
    "squeeze",
    "strings_in",
    "undo_backslashes",
    "unescape",
    "without_separators",
    "words",
]
