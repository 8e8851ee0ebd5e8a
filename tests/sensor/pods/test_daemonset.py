"""The DaemonSet's own command: with its capabilities, its service account and a read-only root."""

import os
import ssl
from functools import partial
from pathlib import Path

import pytest

from tests.sensor.pods.cluster import manifest
from tests.sensor.pods.node import MOUNT, NEEDS_NODE, inside, leaks, stop
from tests.sensor.rig import Listener
from tests.support.client import wait_until
from tests.support.secrets import make_secret

pytestmark = pytest.mark.needs(*NEEDS_NODE)
SECRET = make_secret("github-token")
MOUNTS = """
mount -t tmpfs none /run
mkdir -p /run/secrets/kubernetes.io
cp -r "$0" /run/secrets/kubernetes.io/serviceaccount
mount -t tmpfs -o ro none /var/cache
mount --rbind "${TMPDIR:-/tmp}" "${TMPDIR:-/tmp}"
mount -o remount,bind,ro /
exec "$@"
"""


def capabilities():
    return daemon()["securityContext"]["capabilities"]["add"]


def daemon():
    return manifest("daemonset.yaml")[0]["spec"]["template"]["spec"]["containers"][0]


def start_daemon(kubelet):
    account = kubelet.folder / "account"
    account.mkdir()
    (account / "token").write_text(kubelet.cluster.token())
    (account / "ca.crt").write_bytes(kubelet.cluster.authority.read_bytes())
    stand_ins = {"/proc/1/": f"/proc/{os.getpid()}/", "/etc/interlock/interlock.yaml": str(kubelet.policy())}
    command = [*daemon()["command"], *daemon()["args"], "--cgroup-root", str(kubelet.root)]
    for real, stand_in in stand_ins.items():
        command = [word.replace(real, stand_in) for word in command]
    rights = ",".join(["-all", *(f"+{name.lower()}" for name in capabilities())])
    confine = [
        "unshare",
        "--mount",
        "--cgroup",
        "sh",
        "-ec",
        MOUNTS,
        account,
        "setpriv",
        "--bounding-set",
        rights,
    ]
    api = {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": str(kubelet.cluster.port)}
    environment = {"NODE_NAME": kubelet.name, "TMPDIR": str(kubelet.folder.parent), **api}
    kubelet.launch(inside(kubelet.root / "sensor", *confine, *command), **environment)


def test_it_holds_a_secret_over_tls_and_in_a_pods_own_network(kubelet):
    start_daemon(kubelet)
    over_tls, apart = kubelet.pod().await_watch(), kubelet.pod().await_watch()

    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(kubelet.cluster.authority, kubelet.cluster.key)
    with Listener(partial(tls.wrap_socket, server_side=True)) as listener:
        container = over_tls.start(SECRET)
        assert container.do(f"send_over_tls({listener.port}, 'harmless')") is None
        assert container.do(f"send_over_tls({listener.port}, read('{MOUNT}/token'))") == "killed"
    assert listener.received == b"harmlessEND"

    # The far end is another pod's process in the same network namespace.
    new_network = ["unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "-"]
    far = kubelet.pod(labelled=False).start(prefix=new_network)
    port = far.do("(server := socket.create_server(('127.0.0.1', 0))).getsockname()[1]")
    assert apart.start(SECRET, ["nsenter", f"--net=/proc/{far.process.pid}/ns/net"]).leak(port) == "killed"
    kubelet.await_words(f"Killed {apart.name}")
    assert stop(kubelet.sensor.process) == 0
    # Were the held socket still there, it would send its secret now that the programs are off.
    wait_until(lambda: len(Path(f"/proc/{far.process.pid}/net/tcp").read_text().splitlines()) == 2)
    assert far.do("server.accept()[0].recv(100).decode()") == "ConnectionResetError"
    assert leaks() == [(over_tls.name, "prevented"), (apart.name, "prevented")]
