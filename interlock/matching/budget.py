"""Caps on unpacking. They count work, never time, so that a replay reaches the same result."""

MIB = 1024 * 1024
FREE_UNPACKED_BYTES = 128 * MIB
UNPACKED_RATIO = 256
"""Logs and spreadsheets unpack to 5 to 50 times their size, and a bomb to 1,000 times or more."""
MAX_UNPACKED_BYTES = 2048 * MIB
MAX_IN_MEMORY = 256 * MIB
"""Of one stream at a time. A longer one is read in slices."""
MAX_PARTS = 250_000
MAX_CONTAINER_DEPTH = 16
TOO_DEEP = f"containers are nested more than {MAX_CONTAINER_DEPTH} deep"
TOO_LARGE_AT_ONCE = f"more than {MAX_IN_MEMORY // MIB} MiB would have to be unpacked at once"


def may_unpack_to(size: int) -> int:
    """The cap on unpacked bytes for a message of this size, in whole MiB."""
    return min(MAX_UNPACKED_BYTES, FREE_UNPACKED_BYTES + UNPACKED_RATIO * size // MIB * MIB)


class Budget:
    """The work that one message may cause. `exceeded` names each cap that was hit, in words."""

    def __init__(self, max_bytes: int = FREE_UNPACKED_BYTES, max_parts: int = MAX_PARTS) -> None:
        self.max_bytes = self.bytes_left = max_bytes
        self.max_parts = self.parts_left = max_parts
        self.exceeded: list[str] = []

    def note(self, cap: str) -> None:
        if cap not in self.exceeded:
            self.exceeded.append(cap)

    def spend(self, size: int) -> None:
        if size > self.bytes_left:
            self.note(f"compressed data unpacks to more than {self.max_bytes / MIB:g} MiB")
        self.bytes_left = max(0, self.bytes_left - size)

    def take_part(self) -> bool:
        if not self.parts_left:
            self.note(f"archives hold more than {self.max_parts:,} parts")
            return False
        self.parts_left -= 1
        return True
