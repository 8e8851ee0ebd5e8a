"""Each choice of hooks sees the same."""

import re
import subprocess
from pathlib import Path

import pytest

from interlock.model.events import Connect, Egress
from interlock.sensor.loader.compiler import KERNEL_TYPES
from interlock.sensor.loader.programs import TCP_SENDING
from tests.sensor.rig import (
    PYTHON,
    SENDER,
    Listener,
    clean_environment,
    exec_command,
    file_of,
    guarded,
    loader_of,
    recorded,
)

pytestmark = pytest.mark.needs("root", "bcc")

WRITERS = {
    "write": ("python3", "write"),
    "ipv6": ("python3", "sendto"),
    "writev": ("python3", "writev"),
    "sendmsg": ("python3", "sendmsg"),
    "sendmmsg": ("python3", "sendmmsg"),
    "sendfile": ("python3", "sendfile"),
    "splice": ("python3", "splice"),
    "fast_open": ("python3", "sendto"),
    "as_stdout": ("cat", "write"),
    "udp": ("python3", "sendto"),
}


def test_the_way_into_every_syscall_is_traced_only_where_nothing_else_will_do(tmp_path, either_kernel):
    pipe, command = subprocess.PIPE, exec_command(tmp_path, "sh", "-c", "echo; read line")
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, env=clean_environment()) as process:
        process.stdout.readline()
        details = "".join(
            path.read_text() for path in Path(f"/proc/{loader_of(process.pid)}/fdinfo").iterdir()
        )
    is_offered = either_kernel == "this kernel" and TCP_SENDING.encode() in re.findall(
        rb"btf_trace_(\w+)", KERNEL_TYPES.read_bytes()
    )
    assert set(re.findall(r"tp_name:\s*(\w+)", details)) == {
        "sys_exit",
        TCP_SENDING if is_offered else "sys_enter",
    }


@pytest.mark.usefixtures("either_kernel")
def test_every_connect_and_send_names_its_process_and_syscall(tmp_path):
    listeners, data = {way: Listener() for way in WRITERS}, file_of(tmp_path, "Mild, with rain in the west.")
    script = " && ".join(f"{PYTHON} -I {SENDER} {way} {to.port} {data}" for way, to in listeners.items())
    guarded(tmp_path, "sh", "-c", script, options=("--record", tmp_path / "traces"))
    events = recorded(tmp_path / "traces").events
    for way, listener in listeners.items():
        listener.close()
        sends = [event for event in events if isinstance(event, Egress) and event.port == listener.port]
        assert {(event.program, event.syscall) for event in sends} == {WRITERS[way]}, way
    connects = [(event.program, event.pid > 0) for event in events if isinstance(event, Connect)]
    assert connects == [("python3", True)] * (len(WRITERS) - 1)
