"""Choose where the programs go, by trying what this kernel takes."""

from __future__ import annotations

import contextlib
import os

from interlock.model.errors import InterlockError
from interlock.sensor.loader.programs import HOLDING, NOTING_WRITERS, Program, Programs

TCP_SENDING = "tcp_sendmsg_locked"


class Hooks:
    def __init__(self, programs: Programs, *, hold: bool) -> None:
        self._programs = programs
        self.cannot_hold = self._refusal(HOLDING) if hold else "it was turned off"
        """Why packets cannot be held, if they cannot."""
        self.on_cgroups: tuple[Program, ...] = () if self.cannot_hold else HOLDING
        try:
            self._tracepoints = [programs.trace("syscall_left", "sys_exit"), self._trace_writers()]
        except OSError as error:
            raise InterlockError(
                f"The kernel refused the sensor ({error.strerror}).",
                "It needs Linux 5.15 or later and, in a container, CAP_BPF, CAP_PERFMON and CAP_SYS_ADMIN.",
            ) from None

    def close(self) -> None:
        for tracepoint in self._tracepoints:
            os.close(tracepoint)

    def _trace_writers(self) -> int:
        """In the network code if it can be, where a process that sends nothing pays nothing."""
        if not self.cannot_hold and not self._refusal(NOTING_WRITERS):
            with contextlib.suppress(OSError):
                tracepoint = self._programs.trace("tcp_sending", TCP_SENDING)
                self.on_cgroups = NOTING_WRITERS + HOLDING
                return tracepoint
        return self._programs.trace("syscall_entered", "sys_enter")

    def _refusal(self, programs: tuple[Program, ...]) -> str:
        for program in programs:
            try:
                self._programs.load(program)
            except OSError as error:
                return f"the kernel refused the program {program.name} ({error.strerror})"
        return ""
