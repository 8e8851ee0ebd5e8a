"""Caps on unpacking. They count work, never time, so that a replay reaches the same result."""

MIB = 1024 * 1024
MAX_UNPACKED_BYTES = 64 * MIB
MAX_PARTS = 10_000
MAX_CONTAINER_DEPTH = 5
TOO_DEEP = f"containers are nested more than {MAX_CONTAINER_DEPTH} deep"


class Budget:
    """The work that one message may cause. `exceeded` names each cap that was hit, in words."""

    def __init__(self, max_bytes: int = MAX_UNPACKED_BYTES, max_parts: int = MAX_PARTS) -> None:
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
