"""Text that is never repeated, because a matcher's caches flatter it on text that is."""

import random
import string
import sysconfig
from pathlib import Path

MODULES = ("argparse", "difflib", "inspect", "pydoc", "statistics", "tarfile", "typing", "zipapp")


class Texts:
    """Code and prose: the words of some standard modules, at their real frequencies, in random order."""

    def __init__(self, seed: int) -> None:
        self._rng = random.Random(seed)
        folder = Path(sysconfig.get_path("stdlib"))
        self._words = [word for name in MODULES for word in (folder / f"{name}.py").read_text().split()]

    def text(self, size: int) -> str:
        words = self._rng.choices(self._words, k=size // 4)
        return "\n".join(" ".join(words[at : at + 10]) for at in range(0, len(words), 10))[:size]

    def key(self) -> str:
        return "sk_" + "live_" + "".join(self._rng.choices(string.ascii_letters + string.digits, k=32))

    def with_secrets(self, size: int, count: int) -> str:
        secrets = "".join(f"\nPAYMENT_KEY_{number}={self.key()}" for number in range(count))
        return self.text(max(0, size - len(secrets))) + secrets + "\n"
