"""Plays the kubelet and the runtime: pod-shaped cgroups under a root of our own, with processes in them."""

import contextlib
import json
import os
import secrets
import shlex
import subprocess
from pathlib import Path

from tests.sensor.pods.cluster import NEEDS_CLUSTER, SELECTOR
from tests.sensor.rig import PYTHON, cgroup_of, clean_environment, trips
from tests.support.client import RawClient, wait_until
from tests.support.command import INTERLOCK
from tests.support.servers import write_policy

NEEDS_NODE = (*NEEDS_CLUSTER, "root", "bcc", "unshare", "setpriv", "nsenter", "ip")
WORKLOAD = Path(__file__).with_name("workload.py")
MOUNT = "/mnt"
"""Where a container has its Secret volume."""
# As the kubelet and each runtime name them.
POD_PATHS = {
    ("cgroupfs", "Guaranteed"): "kubepods/pod{}",
    ("cgroupfs", "Burstable"): "kubepods/burstable/pod{}",
    ("cgroupfs", "BestEffort"): "kubepods/besteffort/pod{}",
    ("systemd", "Guaranteed"): "kubepods.slice/kubepods-pod{}.slice",
    ("systemd", "Burstable"): "kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod{}.slice",
    ("systemd", "BestEffort"): "kubepods.slice/kubepods-besteffort.slice/kubepods-besteffort-pod{}.slice",
}
CONTAINER_PATHS = {
    ("cgroupfs", "containerd"): "{}",
    ("cgroupfs", "CRI-O"): "crio-{}",
    ("systemd", "containerd"): "cri-containerd-{}.scope",
    ("systemd", "CRI-O"): "crio-{}.scope/container",
}


def pod_path(uid, driver="systemd", qos="Burstable"):
    return POD_PATHS[driver, qos].format(uid.replace("-", "_") if driver == "systemd" else uid)


def remove_cgroup(path):
    (path / "cgroup.kill").write_text("1")
    wait_until(lambda: "populated 0" in (path / "cgroup.events").read_text())
    for folder, _, _ in os.walk(path, topdown=False):
        os.rmdir(folder)


@contextlib.contextmanager
def cgroup_root():
    root = cgroup_of(os.getpid()) / f"pods-test-{secrets.token_hex(6)}"
    root.mkdir()
    try:
        yield root
    finally:
        remove_cgroup(root)


def inside(cgroup, *command):
    cgroup.mkdir(parents=True, exist_ok=True)
    return ["sh", "-c", 'echo $$ > "$0/cgroup.procs" && exec "$@"', *map(str, (cgroup, *command))]


class Container:
    """An ordinary user's process, with its own mounts, pids and view of cgroups, and a Secret volume."""

    def __init__(self, cgroup, secret, prefix=()):
        dated = "..2026_01_02_03_04_05.1234567890"
        script = (
            f"mount -t tmpfs none {MOUNT} && cd {MOUNT} && mkdir {dated} && ln -s {dated} ..data && "
            f'printf %s "$SECRET" > {dated}/token && chmod 400 {dated}/token && chown 65534 {dated}/token && '
            "ln -s ..data/token token && exec env -i setpriv --reuid 65534 --regid 65534 --clear-groups "
            f"{PYTHON} -c {shlex.quote(WORKLOAD.read_text())}"
        )
        command = inside(
            cgroup, *prefix, "unshare", "--mount", "--cgroup", "--pid", "--fork", "sh", "-c", script
        )
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, text=True, env=clean_environment(SECRET=secret)
        )
        assert self.do("1") == 1

    def do(self, expression):
        """Its value, the name of its OSError, or "killed"."""
        print(expression, file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline() or '"killed"')

    def leak(self, port):
        return self.do(f"send({port}, read('{MOUNT}/token'))")


class Pod:
    def __init__(self, node, metadata, uid="", driver="systemd", qos="Burstable", runtime="containerd"):
        self.metadata = metadata
        self.name = f"default/{metadata['name']}"
        self.cgroup = node.root / pod_path(uid or metadata["uid"], driver, qos)
        self._node, self._container_path = node, CONTAINER_PATHS[driver, runtime]

    def new_cgroup(self):
        return self.cgroup / self._container_path.format(secrets.token_hex(32))

    def start(self, secret="", prefix=()):
        container = Container(self.new_cgroup(), secret, prefix)
        self._node.stack.enter_context(container.process)
        return container

    def await_watch(self, times=1):
        self.cgroup.mkdir(parents=True, exist_ok=True)
        self._node.await_words(f"Watching the pod {self.name}.", times)
        return self


class Node:
    def __init__(self, cluster, name, root, folder, stack):
        self.cluster, self.name, self.root, self.folder, self.stack = cluster, name, root, folder, stack
        self.socket = folder / "run" / "pods" / "seed.sock"

    def policy(self, **policy):
        sensor = {"socket": str(self.folder / "run" / "sensor.sock")}
        return write_policy(
            self.folder, **{"sensitive_paths": [f"{MOUNT}/token"], "sensor": sensor, **policy}
        )

    def start_sensor(self, *options, **policy):
        config = self.cluster.kubeconfig(self.folder / "kubeconfig", {"token": self.cluster.token()})
        command = [INTERLOCK, "sensor", "--pods", SELECTOR, "--node", self.name, "--kubeconfig", config]
        self.launch([*command, "--cgroup-root", self.root, "--policy", self.policy(**policy), *options])

    def launch(self, command, **environment):
        self.sensor = RawClient(command, env=clean_environment(**environment))
        self.stack.callback(stop, self.sensor.process)
        self.await_words("The sensor watches the pods")

    def await_words(self, words, times=1):
        wait_until(lambda: self.sensor.stderr.count(words) >= times or self.sensor.process.poll() is not None)
        assert self.sensor.stderr.count(words) >= times, self.sensor.stderr

    def pod(self, *, labelled=True, annotations=None, spec=(), **layout):
        metadata = self.cluster.create_pod(
            self.name, labelled=labelled, annotations=annotations, **dict(spec)
        )
        return Pod(self, metadata, **layout)


def leaks():
    return [(trip["server"], trip["action"]) for trip in trips() if trip["verdict"] == "EXFIL"]


def stop(process):
    process.terminate()
    return process.wait(120)
