"""The loops that touch every byte. Each has a C twin, used when it was built, that gives the same results."""

from typing import TYPE_CHECKING

from interlock.proof.kernels.columns import column_texts
from interlock.proof.kernels.escapes import escaped_stretches, undo_backslashes
from interlock.proof.kernels.fields import digits_in, flatten
from interlock.proof.kernels.grams import GramIndex
from interlock.proof.kernels.headless import headless_formats
from interlock.proof.kernels.lanes import extend_lanes, sort_fields
from interlock.proof.kernels.periodic import without_separators
from interlock.proof.kernels.radix import RadixDecoder
from interlock.proof.kernels.runs import shared_runs, squeeze
from interlock.proof.kernels.screen import is_plain
from interlock.proof.kernels.signs import SignFinder

if not TYPE_CHECKING:
    try:
        from interlock.proof.kernels._escapes import escaped_stretches, undo_backslashes
        from interlock.proof.kernels._fields import digits_in, flatten
        from interlock.proof.kernels._grams import GramIndex
        from interlock.proof.kernels._lanes import column_texts, extend_lanes, sort_fields
        from interlock.proof.kernels._periodic import without_separators
        from interlock.proof.kernels._radix import RadixDecoder, headless_formats
        from interlock.proof.kernels._runs import shared_runs, squeeze
        from interlock.proof.kernels._screen import is_plain
        from interlock.proof.kernels._signs import SignFinder
    except ImportError:
        pass

__all__ = [
    "GramIndex",
    "RadixDecoder",
    "SignFinder",
    "column_texts",
    "digits_in",
    "escaped_stretches",
    "extend_lanes",
    "flatten",
    "headless_formats",
    "is_plain",
    "shared_runs",
    "sort_fields",
    "squeeze",
    "undo_backslashes",
    "without_separators",
]
