"""The one error that reaches users."""


class InterlockError(Exception):
    """A cause and its fix. The command line prints both, with no traceback, and exits 2."""

    def __init__(self, cause: str, fix: str = "") -> None:
        super().__init__(cause, fix)
        self.cause = cause
        self.fix = fix

    def __str__(self) -> str:
        return f"{self.cause} {self.fix}".strip()
