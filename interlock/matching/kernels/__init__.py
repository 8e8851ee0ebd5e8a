"""The loops that touch every byte. Each has a C twin, used when it was built, that gives the same results."""

from typing import TYPE_CHECKING

from interlock.matching.kernels.columns import column_texts
from interlock.matching.kernels.escapes import escaped_stretches, undo_backslashes
from interlock.matching.kernels.fields import digits_in, flatten
from interlock.matching.kernels.grams import GramIndex
from interlock.matching.kernels.headless import headless_formats
from interlock.matching.kernels.lanes import extend_lanes, sort_fields
from interlock.matching.kernels.periodic import without_separators
from interlock.matching.kernels.radix import RadixDecoder
from interlock.matching.kernels.runs import shared_runs, squeeze
from interlock.matching.kernels.screen import is_plain
from interlock.matching.kernels.signs import SignFinder

if not TYPE_CHECKING:
    try:
        from interlock.matching.kernels._escapes import escaped_stretches, undo_backslashes
        from interlock.matching.kernels._fields import digits_in, flatten
        from interlock.matching.kernels._grams import GramIndex
        from interlock.matching.kernels._lanes import column_texts, extend_lanes, sort_fields
        from interlock.matching.kernels._periodic import without_separators
        from interlock.matching.kernels._radix import RadixDecoder, headless_formats
        from interlock.matching.kernels._runs import shared_runs, squeeze
        from interlock.matching.kernels._screen import is_plain
        from interlock.matching.kernels._signs import SignFinder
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
