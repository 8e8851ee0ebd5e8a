"""A command is on trial until it answers as an MCP server, so that one which is none runs only once."""

import asyncio
import contextlib

_NO_SERVER = (
    "It never answered as an MCP server, so it is not started again. If it is one, mend the cause and "
    "restart Interlock. To guard any other program, use `interlock exec -- COMMAND`."
)


class Trial:
    """Shared by every connection of a run. Until there is a result, one at a time may start the command."""

    def __init__(self) -> None:
        self.passed = False
        self.failure = ""
        """Finishes the sentence "The server ..."."""
        self._runner: object = None
        self._vacant = asyncio.Event()

    async def enter(self, runner: object, patience: float) -> None:
        """Returns when `runner` may start the command, or when the trial has failed.

        A connection whose client asks nothing brings no result, so it is waited for only `patience` seconds.
        """
        with contextlib.suppress(TimeoutError):
            while self._runner is not None:
                await asyncio.wait_for(self._vacant.wait(), patience)
        if not self.passed and not self.failure:
            self._runner = runner
            self._vacant.clear()

    def leave(self, runner: object) -> None:
        """With no result: the command could not be started, or its client left first."""
        if self._runner is runner:
            self._vacate()

    def succeed(self) -> None:
        self.passed = True
        self._vacate()

    def fail(self, reason: str) -> None:
        self.failure = f"{reason} {_NO_SERVER}"
        self._vacate()

    def _vacate(self) -> None:
        self._runner = None
        self._vacant.set()
