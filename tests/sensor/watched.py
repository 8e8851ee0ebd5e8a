"""Run a command under the sensor with Interlock in this process, which is quick even under emulation."""

import asyncio
import os
import subprocess
import time

from interlock.engine.engine import Engine
from interlock.model.events import Egress, FileOpen, ServerStart
from interlock.model.policy import Policy
from interlock.policy.catalog import load_catalog
from interlock.sensor.guard import KernelGuard
from interlock.sensor.sensor import open_sensor
from interlock.session.session import Session
from tests.sensor.rig import TIMEOUT, cgroup_of, clean_environment


class Seen:
    def __init__(self):
        self.events = []
        self.findings = set()
        """Each rule, with its action."""
        self.status = None
        self.output = b""

    def decided(self, session, event, decision, *_):
        self.events.append(event)
        self.findings |= {(finding.rule, finding.action) for finding in decision.findings}

    def noticed(self, notice):
        pass

    def sent(self, via):
        return b"".join(
            event.payload for event in self.events if isinstance(event, Egress) and event.via == via
        )

    @property
    def opened(self):
        return [event.path for event in self.events if isinstance(event, FileOpen)]


def watched(*command, secret="", env=None, hold=True, stall=0, record_dir=None, **policy):
    """For the first `stall` seconds the engine hears nothing, unless the command ends before that."""
    seen, cgroup = Seen(), cgroup_of("self") / f"test-{os.urandom(4).hex()}"

    async def watch():
        session = Session("test", Engine(Policy(**policy), load_catalog()), lambda _: None, observers=[seen])
        await session.decide(ServerStart(server="other", env={"STRIPE_KEY": secret}))
        async with (
            open_sensor(session.policy, hold=hold) as sensor,
            KernelGuard(sensor, session, record_dir) as guard,
        ):
            await guard.watch("job", cgroup)
            join = f'echo $$ > {cgroup}/inner/cgroup.procs && exec "$@"'
            job = subprocess.Popen(
                ["sh", "-c", join, "sh", *map(str, command)],
                env=clean_environment(**env or {}),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                start_new_session=True,
            )
            deadline = time.monotonic() + stall
            while job.poll() is None and time.monotonic() < deadline:
                time.sleep(0.02)
            seen.output, _ = await asyncio.to_thread(job.communicate, timeout=TIMEOUT)
            seen.status = job.returncode

    (cgroup / "inner").mkdir(parents=True)
    try:
        asyncio.run(watch())
    finally:
        (cgroup / "cgroup.kill").write_text("1")
        while "populated 1" in (cgroup / "cgroup.events").read_text():
            time.sleep(0.01)
        (cgroup / "inner").rmdir()
        cgroup.rmdir()
    return seen
