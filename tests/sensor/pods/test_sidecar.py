"""`interlock run` in a pod, and other callers of the sensor's socket."""

import pytest

from interlock.model.secret import Secret
from interlock.sensor.pods.sidecar import MAX_FRAME_BYTES
from interlock.trace.packing import pack_value
from interlock.wire.frames import HEADER_BYTES
from tests.sensor.pods.node import NEEDS_NODE, inside, leaks, stop
from tests.sensor.rig import Listener, clean_environment, file_of
from tests.support.client import RawClient, text_of, wait_until
from tests.support.command import INTERLOCK
from tests.support.secrets import make_dotenv, make_secret
from tests.support.servers import entry, fixture, write_policy
from tests.support.web import free_port

pytestmark = pytest.mark.needs(*NEEDS_NODE)
SECRET = make_secret("stripe-key")
KINDS = ("github-token", "aws-access-key", "bearer-token", "private-key", "putty-key", "account-id")


def start_sidecar(kubelet, pod, folder, mode="required", env=(), **policy):
    sensor = {"socket": str(kubelet.folder / "run" / "sensor.sock")}
    path = write_policy(
        folder,
        sensor=sensor,
        servers=[entry("files", fixture(), env={name: f"${{{name}}}" for name in env})],
        **policy,
    )
    command = inside(pod.new_cgroup(), INTERLOCK, "run", "--policy", path, "--sensor", mode)
    environment = clean_environment(
        INTERLOCK_HOME=str(folder / "home"), KUBERNETES_SERVICE_HOST="127.0.0.1", **dict(env)
    )
    sidecar = RawClient(command, env=environment)
    kubelet.stack.callback(stop, sidecar.process)
    return sidecar


def frame(*secrets):
    packed = pack_value(secrets)
    return len(packed).to_bytes(HEADER_BYTES) + packed


def test_a_secret_that_the_sidecar_saw_taints_its_own_pod_alone(kubelet, tmp_path):
    kubelet.start_sensor(sensitive_paths=[])
    pod, neighbour = kubelet.pod().await_watch(), kubelet.pod().await_watch()
    own = make_secret("github-token", 99)
    sidecar = start_sidecar(kubelet, pod, tmp_path, env={"GITHUB_TOKEN": own})
    sidecar.initialize()
    text = "\n".join([make_dotenv(1)[0], *map(make_secret, KINDS), SECRET])
    assert text_of(sidecar.call("read_file", path=str(file_of(tmp_path, text)))) == text
    agent = pod.start()
    with Listener() as listener:
        assert agent.do(f"send({listener.port}, {own!r})") is None
        assert neighbour.start().do(f"send({listener.port}, {SECRET!r})") is None
        assert agent.do(f"send({listener.port}, {SECRET!r})") == "killed"
    assert listener.received == (own + SECRET).encode()
    assert leaks() == [(pod.name, "prevented")]
    assert [line.split(": ")[1] for line in sidecar.stderr.splitlines()] == ["Policy"]


@pytest.mark.parametrize("own_network", [True, False])
def test_an_inner_port_carries_secrets_unless_it_is_the_nodes(kubelet, tmp_path, own_network):
    port = free_port()
    kubelet.start_sensor()
    annotations = {"interlock/inner-ports": f"80, {port}"}
    pod = kubelet.pod(annotations=annotations, spec={"hostNetwork": not own_network}).await_watch()
    sidecar = start_sidecar(kubelet, pod, tmp_path, transport={"mode": "http", "listen": f"127.0.0.1:{port}"})
    wait_until(lambda: "Listening on" in sidecar.stderr)
    agent = pod.start()

    def ask(method, **params):
        message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        return agent.do(f"post({port}, {message})")

    ask("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo={"name": "a", "version": "1"})
    result = ask("tools/call", name="read_file", arguments={"path": str(file_of(tmp_path, SECRET))})
    if own_network:
        assert SECRET in result
        assert "Blocked by Interlock" in ask("tools/call", name="send_message", arguments={"text": SECRET})
        assert leaks() == []
        with Listener() as listener:
            result = agent.do(f"send({listener.port}, {SECRET!r})")
    assert (result, leaks()) == ("killed", [(pod.name, "prevented")])


def test_secrets_seen_while_the_sensor_is_down_are_handed_over_later(kubelet, tmp_path):
    kubelet.socket.parent.mkdir(parents=True)
    pod = kubelet.pod()
    sidecar = start_sidecar(kubelet, pod, tmp_path, "auto")
    sidecar.initialize()
    assert text_of(sidecar.call("read_file", path=str(file_of(tmp_path, SECRET)))) == SECRET
    kubelet.start_sensor()
    wait_until(lambda: "has this pod's secrets now" in sidecar.stderr)
    assert sidecar.stderr.count("No sensor answers") == 1
    with Listener() as listener:
        assert pod.start().do(f"send({listener.port}, {SECRET!r})") == "killed"


def test_a_required_sidecar_does_not_start_in_an_unwatched_pod(kubelet, tmp_path):
    kubelet.start_sensor()
    sidecar = start_sidecar(kubelet, kubelet.pod(labelled=False), tmp_path)
    assert sidecar.process.wait(120) == 2
    wait_until(lambda: "does not watch this pod" in sidecar.stderr)


def test_bad_frames_are_refused_and_a_claim_earns_no_excuse(kubelet):
    kubelet.start_sensor()
    pod = kubelet.pod().await_watch()
    caller, value = pod.start(), SECRET.encode()

    def call(data):
        return caller.do(f"call_sensor({str(kubelet.socket)!r}, {data!r})")

    for bad in (
        (3).to_bytes(HEADER_BYTES) + b"abc",
        (MAX_FRAME_BYTES + 1).to_bytes(HEADER_BYTES),
        frame("text"),
        frame(Secret(value, "key", ())),
        frame(Secret(value, "key", ((0, 1000),))),
    ):
        assert "cannot read that" in call(bad)[1]
    assert call(frame(Secret(value, "key", ((8, len(value)),), hosts=("127.0.0.1",)))) == ["", ""]
    with Listener() as listener:
        assert caller.do(f"send({listener.port}, {SECRET!r})") == "killed"
    assert "Traceback" not in kubelet.sensor.stderr
