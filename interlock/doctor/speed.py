"""Whether the C loops were built. pip hides a failed build of an optional extension."""

from interlock import native
from interlock.doctor.checks import Check


def check_speed() -> Check:
    if native.IS_COMPILED:
        return Check("speed", "ok", "The C loops are built.")
    return Check("speed", "warn", native.FALLBACK_PROBLEM, native.FALLBACK_FIX)
