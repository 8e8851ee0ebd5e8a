"""The cgroups that one caller has the sensor watch."""

from __future__ import annotations

import contextlib
import os
import signal
import socket
import struct
from collections import deque
from pathlib import Path

from interlock.model.errors import InterlockError
from interlock.sensor.loader import bpf_calls, layout, tcp
from interlock.sensor.loader.caller import Caller, open_process, read_status
from interlock.sensor.loader.cgroups import Cgroup, Hierarchy
from interlock.sensor.loader.programs import HOLDING, TLS_WRITE, BpfProgram, BpfPrograms

MAX_NETWORKS = 16


class Watched:
    def __init__(self, cgroup: Cgroup, slot: int, shared: layout.Group, *, made: bool) -> None:
        self.cgroup = cgroup
        self.slot = slot
        self.shared = shared
        self.made = made
        self.was_killed = False
        self.links: list[int] = []
        self.networks: dict[int, socket.socket] = {}
        """A way into each network namespace that its processes were in when they were killed."""
        self.unread_stretches = 0
        """Payloads that were lost here, and not in the kernel."""
        self._counted = (0, 0)

    def kill(self) -> tuple[int, bool]:
        """How many processes there were, and whether none is left."""
        processes = self.cgroup.processes()
        for pid in (os.getpid(), *processes[:MAX_NETWORKS]):
            with contextlib.suppress(OSError):
                network = os.stat(f"/proc/{pid}/ns/net").st_ino
                if network not in self.networks and len(self.networks) < MAX_NETWORKS:
                    self.networks[network] = tcp.open_diagnostics(pid)
        self.was_killed = True
        return len(processes), self.cgroup.kill()

    def configure(self, flags: int, epoch: int) -> None:
        if self.made:
            self.cgroup.spare(not flags & layout.GROUP_ENFORCE)
        self.shared.flags, self.shared.epoch = flags, epoch

    def new_losses(self) -> tuple[int, int]:
        """Payloads and other events, since the last call."""
        payloads = self.shared.lost_payloads + self.unread_stretches
        before, self._counted = self._counted, (payloads, self.shared.lost_events)
        return self._counted[0] - before[0], self._counted[1] - before[1]


class Groups:
    def __init__(
        self, programs: BpfPrograms, caller: Caller, hierarchy: Hierarchy, attached: tuple[BpfProgram, ...]
    ) -> None:
        self._programs = programs
        self._caller = caller
        self._hierarchy = hierarchy
        self._attached = attached
        self._shared = (layout.Group * layout.MAX_GROUPS).from_buffer(programs.memory("groups"))
        # Reused as late as can be: a slot serves a removed cgroup's last sockets until then.
        self._free_slots = deque(range(layout.MAX_GROUPS))
        self.watched: dict[int, Watched] = {}

    def __getitem__(self, cgroup: int) -> Watched:
        if cgroup not in self.watched:
            raise InterlockError("That is not a cgroup of this caller's.")
        return self.watched[cgroup]

    def check_that_one_can_be_made(self) -> None:
        try:
            with contextlib.closing(Cgroup.make(self._hierarchy.of_process(os.getpid()))) as trial:
                trial.spare(False)
                trial.remove()
        except OSError as error:
            raise InterlockError(
                f"The sensor cannot make a cgroup ({error.strerror}).",
                f"Mount {self._hierarchy.mount} writable; a container needs --privileged.",
            ) from None

    def adopt(self, pid: int, flags: int) -> Watched:
        """Move a process into a new cgroup under its own, where the same resource limits apply."""
        with contextlib.ExitStack() as stack:
            process = open_process(pid)
            stack.callback(os.close, process)
            self._caller.check_owns(process)
            cgroup = Cgroup.make(self._hierarchy.of_process(pid))
            try:
                cgroup.admit(pid)
                read_status(process)  # still there, so the pid that was moved is the one that was checked
                return self._watch(cgroup, flags, made=True)
            except BaseException:
                with contextlib.closing(cgroup):
                    cgroup.spare(True)
                    cgroup.remove()
                raise

    def watch(self, path: str, flags: int) -> Watched:
        """A cgroup that somebody else made, with all below it."""
        if self._caller.uid != 0:
            raise InterlockError("Only root can have the sensor watch an existing cgroup.")
        real = Path(path).resolve()
        if self._hierarchy.mount not in real.parents or any(map(real.samefile, self._own_cgroups())):
            raise InterlockError(
                f"{path} is not a cgroup that can be watched: it is none, or holds the sensor."
            )
        with contextlib.ExitStack() as undo:
            cgroup = undo.enter_context(contextlib.closing(Cgroup(real)))
            if cgroup.id in self.watched:
                raise InterlockError(f"{path} is watched already.")
            cgroup.begin_watch()
            undo.callback(cgroup.end_watch)
            watched = self._watch(cgroup, flags, made=False)
            undo.pop_all()
        return watched

    def holds(self, watched: Watched, pid: int) -> bool:
        try:
            place = self._hierarchy.of_process(pid)
        except OSError:
            return False
        return place == watched.cgroup.path or watched.cgroup.path in place.parents

    def resume(self, watched: Watched, pid: int) -> None:
        """Have a process go on that the kernel has paused."""
        with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
            process = os.pidfd_open(pid)
            stack.callback(os.close, process)
            if self.holds(watched, pid):
                signal.pidfd_send_signal(process, signal.SIGCONT)
                return
        # In a nested pid namespace the kernel cannot give a pid that means something here.
        watched.cgroup.resume_all()

    def forget(self, watched: Watched) -> None:
        """A cgroup that we made is killed and removed. Any other is left as it was found."""
        shared = watched.shared
        shared.flags |= layout.GROUP_FORGOTTEN
        if watched.made:
            watched.cgroup.remove()
        bpf_calls.delete(self._programs.map("slots"), struct.pack("=Q", watched.cgroup.id))
        for link in watched.links:
            os.close(link)
        is_paused = shared.opens_asked != shared.opens_settled or shared.pauses_begun != shared.pauses_ended
        if is_paused and not watched.made:
            watched.cgroup.resume_all()
        watched.cgroup.end_watch()
        for network in watched.networks.values():
            network.close()
        watched.cgroup.close()
        self.watched.pop(watched.cgroup.id, None)
        self._free_slots.append(watched.slot)

    def _own_cgroups(self) -> list[Path]:
        places = []
        for pid in (os.getpid(), self._caller.pid):
            with contextlib.suppress(OSError):
                place = self._hierarchy.of_process(pid)
                places += [place, *place.parents]
        return places

    def _watch(self, cgroup: Cgroup, flags: int, *, made: bool) -> Watched:
        if not self._free_slots:
            raise InterlockError(
                f"The sensor watches at most {layout.MAX_GROUPS} process trees for a caller."
            )
        slot, namespace = self._free_slots[0], os.stat("/proc/self/ns/pid")
        device = layout.device_number(namespace.st_dev)
        self._shared[slot] = layout.Group(cgroup.id, device, namespace.st_ino, *self._caller.root())
        watched = Watched(cgroup, slot, self._shared[slot], made=made)
        watched.configure(flags, 0)
        try:
            self._attach(watched)
        except OSError:
            for link in watched.links:
                os.close(link)
            raise
        self._free_slots.popleft()
        self.watched[cgroup.id] = watched
        return watched

    def _attach(self, watched: Watched) -> None:
        programs, cgroup = self._programs, watched.cgroup
        if watched.shared.flags & (layout.GROUP_TLS | layout.GROUP_ENFORCE) == layout.GROUP_TLS:
            # In monitor mode no handshake waits for its probe, so there is no time to load this then.
            with contextlib.suppress(OSError):
                programs.load(TLS_WRITE)
        for program in self._attached:
            place = (programs.load(program), cgroup.descriptor, program.attach_type)
            if watched.made:
                bpf_calls.attach_for_good(*place)
            else:
                watched.links.append(bpf_calls.attach_link(*place))
            if program in HOLDING:
                key = struct.pack("=QI4x", cgroup.id, program.attach_type)
                bpf_calls.update(
                    programs.map("memberships"), key, layout.MEMBERSHIP.pack(cgroup.id, watched.slot)
                )
        bpf_calls.update(programs.map("slots"), struct.pack("=Q", cgroup.id), struct.pack("=I", watched.slot))
