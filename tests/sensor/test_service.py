"""`interlock sensor`, used by a user who is not root."""

import mmap
import os
import pwd
import re
import shutil
import socket
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import pytest

from interlock.sensor.loader import wire
from tests.sensor.rig import PYTHON, SENDER, TIMEOUT, Listener, cgroup_of, file_of, is_alive, write_policy
from tests.support.client import RawClient, text_of, wait_until
from tests.support.command import INTERLOCK
from tests.support.needs import ROOT
from tests.support.secrets import make_dotenv

pytestmark = pytest.mark.needs("root", "bcc", "setpriv")

NOBODY = pwd.getpwnam("nobody")
AS_NOBODY = {"user": NOBODY.pw_uid, "group": NOBODY.pw_gid, "extra_groups": []}
DOTENV = make_dotenv(7)[0]


def units_capabilities():
    """All that the systemd unit leaves the service, and no more."""
    unit = (ROOT / "deploy" / "systemd" / "interlock-sensor.service").read_text()
    return "-all" + "".join(f",+{name.lower()}" for name in re.findall(r"CAP_(\w+)", unit))


@pytest.fixture(scope="module")
def service():
    """A folder of nobody's, and the socket of a running service."""
    with tempfile.TemporaryDirectory() as name:
        path = Path(name, "sensor.sock")
        shutil.chown(name, NOBODY.pw_uid)
        command = ["setpriv", "--bounding-set", units_capabilities(), INTERLOCK, "sensor", "--socket", path]
        with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
            assert any(b"listening" in line for line in process.stderr)
            yield Path(name), str(path)
            process.terminate()
        assert (process.returncode, path.exists()) == (0, False)


@pytest.fixture(scope="module")
def unprivileged(service):
    """The command and the Popen options that run Interlock as nobody, who may not reach our own Python."""
    folder = service[0]
    env = {
        "PATH": "/usr/bin:/bin",
        "HOME": str(folder),
        "PYTHONPATH": f"{ROOT}:{sysconfig.get_path('purelib')}",
    }
    options = {"env": env | {"INTERLOCK_HOME": str(folder / "home")}, "cwd": folder, **AS_NOBODY}
    for python in (sys.executable, PYTHON):
        trial = ["env", python, "-c", "import interlock.session.runtime"]
        if subprocess.run(trial, capture_output=True, **options).returncode == 0:
            return [python, "-m", "interlock"], options
    return pytest.skip("needs a Python that other users can run")


def as_nobody(unprivileged, *arguments):
    command, options = unprivileged
    argv = [*command, *map(str, arguments)]
    return subprocess.run(
        argv, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=TIMEOUT, **options
    )


def test_exec_is_guarded_through_the_service(service, unprivileged):
    folder, path = service
    policy = write_policy(folder, sensor={"socket": path}, sensitive_paths=["**/.env"])
    sender = shutil.copy(SENDER, folder)
    with Listener() as listener:
        command = (PYTHON, "-I", sender, "send", listener.port, file_of(folder, DOTENV, ".env"))
        result = as_nobody(unprivileged, "exec", "--sensor", "required", "--policy", policy, "--", *command)
    assert "EXFIL prevented" in result.stderr
    assert listener.received == b""


def test_run_is_guarded_through_the_service(service, unprivileged):
    (folder, path), (command, options) = service, unprivileged
    server = [PYTHON, "-Ic", Path(SENDER).with_name("server.py").read_text(), ""]
    policy, dotenv = write_policy(folder, sensor={"socket": path}), str(file_of(folder, DOTENV, ".env"))
    argv = [*command, "run", "--sensor", "required", "--policy", policy, "--", *server]
    with Listener() as listener, RawClient(argv, **options) as client:
        client.initialize()
        assert text_of(client.call("read", path=dotenv)) == DOTENV
        client.call("send", port=listener.port, path=dotenv, stay=True)
    assert "EXFIL prevented" in client.stderr
    assert listener.received == b""


def test_without_a_service_auto_says_so_in_one_line_and_the_rest_refuse(service, unprivileged):
    policy = write_policy(service[0], sensor={"socket": str(service[0] / "absent")})
    auto = as_nobody(unprivileged, "run", "--confine", "none", "--policy", policy, "--", "cat")
    (line,) = [line for line in auto.stderr.splitlines() if "sensor" in line]
    assert auto.returncode == 0
    assert "unwatched" in line
    assert "sudo interlock sensor" in line
    for command in (("run", "--sensor", "required"), ("exec", "--sensor", "required")):
        result = as_nobody(unprivileged, *command, "--policy", policy, "--", "touch", "ran")
        assert (result.returncode, "sudo interlock sensor" in result.stderr) == (2, True)
    assert not (service[0] / "ran").exists()


def test_secrets_are_not_given_to_a_socket_that_is_not_roots(service, unprivileged):
    path = service[0] / "impostor"
    listen = (
        f"import socket; s = socket.create_server({str(path)!r}, family=socket.AF_UNIX); print(); input()"
    )
    pipe = subprocess.PIPE
    with subprocess.Popen([PYTHON, "-uIc", listen], stdin=pipe, stdout=pipe, **AS_NOBODY) as impostor:
        impostor.stdout.readline()
        policy = write_policy(service[0], sensor={"socket": str(path)})
        result = as_nobody(unprivileged, "exec", "--sensor", "required", "--policy", policy, "--", "true")
        impostor.communicate(b"\n")
    assert (result.returncode, "is not root's" in result.stderr) == (2, True)


class Caller:
    """A raw connection that the kernel attributes to nobody."""

    def __init__(self, path):
        self.socket, self._received = socket.socket(socket.AF_UNIX), bytearray()
        os.setegid(NOBODY.pw_gid)
        os.seteuid(NOBODY.pw_uid)
        try:
            self.socket.connect(path)
        finally:
            os.seteuid(0)
            os.setegid(0)
        self.socket.settimeout(TIMEOUT)
        assert self.ask("greet", version=wire.VERSION)["cannot_hold"] == ""

    def ask(self, do, data=b"", **fields):
        """None when the service hangs up."""
        self.socket.sendall(wire.frame({"do": do, "id": 1, **fields}, data))
        while not (frame := wire.take_frame(self._received)):
            if not (chunk := self.socket.recv(65536)):
                return None
            self._received += chunk
        return frame[0]


@pytest.fixture
def sleeper():
    started = []

    def start(*prefix, **options):
        started.append(subprocess.Popen([*prefix, "sleep", "600"], **options))
        wait_until(lambda: Path(f"/proc/{started[-1].pid}/comm").read_text() == "sleep\n")
        return started[-1].pid

    yield start
    for process in started:
        process.kill()
        process.wait()


def test_a_caller_can_register_and_kill_only_its_own_processes(service, sleeper):
    first, second = Caller(service[1]), Caller(service[1])
    confined = ("setpriv", "--no-new-privs")
    roots, unconfined, own = sleeper(*confined), sleeper(**AS_NOBODY), sleeper(*confined, **AS_NOBODY)
    home = cgroup_of(roots)
    assert "own user" in first.ask("adopt", pid=roots, flags=1)["error"]
    assert "gain privileges" in first.ask("adopt", pid=unconfined, flags=1)["error"]
    assert "its caller started" in first.ask("adopt", pid=os.getpid(), flags=1)["error"]
    assert cgroup_of(roots) == cgroup_of(unconfined) == home

    cgroup = first.ask("adopt", pid=own, flags=1)["cgroup"]
    assert "Only root" in second.ask("watch", os.fsencode(cgroup_of(own)), flags=1)["error"]
    assert "not a cgroup of this caller" in second.ask("kill", cgroup=cgroup)["error"]
    assert is_alive(own)
    assert first.ask("kill", cgroup=cgroup) == {"id": 1, "processes": 1, "empty": True}
    for caller in (first, second):
        caller.socket.close()


@pytest.mark.parametrize(
    ("do", "fields"),
    [
        ("nonsense", {}),
        ("adopt", {"pid": "1"}),
        ("flush", {"mark": None}),
        ("release", {}),
        ("kill", {"cgroup": -1}),
    ],
)
def test_a_malformed_request_ends_that_connection_alone(service, do, fields):
    bystander, caller = Caller(service[1]), Caller(service[1])
    assert caller.ask(do, **fields) is None
    assert "error" in bystander.ask("count", cgroup=1)
    bystander.socket.close()


def test_a_caller_is_given_a_table_of_its_own_once(service):
    tables = []
    for caller in (Caller(service[1]), Caller(service[1])):
        caller.socket.sendall(wire.frame({"do": "share_table", "id": 1}))
        descriptors = socket.recv_fds(caller.socket, 4096, 4)[1]
        assert caller.ask("share_table") is None
        tables += [mmap.mmap(descriptor, mmap.PAGESIZE) for descriptor in descriptors]
        for descriptor in (*descriptors, caller.socket.detach()):
            os.close(descriptor)
    for number, table in enumerate(tables):
        table[0] = number
    assert [table[0] for table in tables] == [0, 1, 2, 3]


def test_a_second_service_on_the_same_socket_is_refused(service):
    result = subprocess.run([INTERLOCK, "sensor", "--socket", service[1]], capture_output=True, text=True)
    assert (result.returncode, "Cannot listen" in result.stderr) == (2, True)
