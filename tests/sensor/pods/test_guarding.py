"""The installed command, a real API server and real processes."""

import json
import os
import secrets
import signal
import urllib.request

import pytest

from tests.sensor.pods.node import (
    CONTAINER_PATHS,
    MOUNT,
    NEEDS_NODE,
    POD_PATHS,
    inside,
    leaks,
    remove_cgroup,
    stop,
)
from tests.sensor.rig import Listener, audit_records, loader_of, longest_run, trips
from tests.support.client import wait_until
from tests.support.command import INTERLOCK, interlock
from tests.support.secrets import make_secret
from tests.support.web import free_port

pytestmark = pytest.mark.needs(*NEEDS_NODE)
SECRET = make_secret("github-token")


def fetch(port, path):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
        f"http://127.0.0.1:{port}{path}"
    ) as page:
        return page.read().decode()


def test_in_every_layout_a_leak_is_held_and_only_its_pod_is_killed(kubelet):
    kubelet.start_sensor()
    pods = [
        kubelet.pod(driver=driver, qos=qos, runtime=runtime).await_watch()
        for driver, qos in POD_PATHS
        for same_driver, runtime in CONTAINER_PATHS
        if same_driver == driver
    ]
    values = [make_secret("github-token", seed) for seed in range(len(pods))]
    containers = [pod.start(value) for pod, value in zip(pods, values, strict=True)]
    sibling = pods[0].start()
    with Listener() as listener:
        for container in containers:
            assert container.do(f"send({listener.port}, 'harmless,')") is None
            assert container.leak(listener.port) == "killed"
        kubelet.await_words("Killed default/", len(pods))
        assert stop(kubelet.sensor.process) == 0
    assert sibling.process.wait(60) == -signal.SIGKILL
    assert listener.received == b"harmless," * 12
    assert leaks() == [(pod.name, "prevented") for pod in pods]
    assert trips()[0]["secret"]["origin"]["path"] == f"{MOUNT}/token"


def test_the_pod_is_named_in_every_output_and_replay_agrees(kubelet):
    port, alerts = free_port(), kubelet.folder / "alerts.jsonl"
    outputs = {
        "metrics": {"listen": f"127.0.0.1:{port}"},
        "alerts": {"targets": [{"type": "ocsf", "path": str(alerts)}]},
    }
    kubelet.start_sensor("--record", kubelet.folder / "traces", **outputs)
    pod = kubelet.pod().await_watch()
    with Listener() as listener:
        assert pod.start(SECRET).leak(listener.port) == "killed"
    kubelet.await_words(f"Killed {pod.name}")
    assert fetch(port, "/healthz") == "ok\n"
    assert 'action="prevented",variant="B_server_channel",verdict="EXFIL"} 1.0' in fetch(port, "/metrics")
    stop(kubelet.sensor.process)
    assert pod.name in alerts.read_text()
    assert f"through {pod.name}" in kubelet.sensor.stderr
    assert [record["server"] for record in audit_records("outcome")] == [pod.name]
    assert longest_run(SECRET, (kubelet.sensor.stderr + alerts.read_text()).encode()) < 12
    replayed = interlock(
        "replay", kubelet.folder / "traces", "--policy", kubelet.policy(), "--format", "json"
    )
    findings = [
        finding for session in json.loads(replayed.stdout)["sessions"] for finding in session["findings"]
    ]
    assert [(found["event"], found["action"]) for found in findings] == [(trips()[0]["event"], "prevented")]


def test_taint_belongs_to_a_pod_and_an_unlabelled_pod_is_left_alone(kubelet):
    reader, neighbour, unlabelled = kubelet.pod(), kubelet.pod(), kubelet.pod(labelled=False)
    containers = [pod.start(SECRET) for pod in (reader, neighbour, unlabelled)]
    kubelet.start_sensor()
    assert containers[0].do(f"read('{MOUNT}/token')") == SECRET
    with Listener() as listener:
        assert containers[1].do(f"send({listener.port}, {SECRET!r})") is None
        assert containers[2].leak(listener.port) is None
        assert reader.start().do(f"send({listener.port}, {SECRET!r})") == "killed"
    assert listener.received == SECRET.encode() * 2
    assert [container.do("1") for container in containers[1:]] == [1, 1]
    assert leaks() == [(reader.name, "prevented")]


def test_a_restarted_container_of_a_killed_pod_has_no_network(kubelet):
    kubelet.start_sensor()
    pod = kubelet.pod().await_watch()
    with Listener() as listener:
        assert pod.start(SECRET).leak(listener.port) == "killed"
        kubelet.await_words("Killed")
        assert pod.start(SECRET).leak(listener.port) == "PermissionError"
    assert listener.received == b""


def test_a_static_pod_is_found_and_a_cgroup_made_anew_keeps_its_taint(kubelet):
    kubelet.start_sensor()
    uid = secrets.token_hex(16)
    pod = kubelet.pod(annotations={"kubernetes.io/config.mirror": uid}, uid=uid).await_watch()
    assert pod.start(SECRET).do(f"read('{MOUNT}/token')") == SECRET
    remove_cgroup(pod.cgroup)
    with Listener() as listener:
        assert pod.await_watch(2).start().do(f"send({listener.port}, {SECRET!r})") == "killed"
    assert (listener.received, leaks()) == (b"", [(pod.name, "prevented")])


def test_a_watch_lasts_as_long_as_the_cgroup(kubelet):
    kubelet.start_sensor()
    unlabelled, deleted = kubelet.pod().await_watch(), kubelet.pod().await_watch()
    kubelet.cluster.patch_pod(unlabelled.metadata, {"metadata": {"labels": None}})
    kubelet.cluster.delete_pod(deleted.metadata)
    bystander = kubelet.pod().await_watch()  # so the sensor has heard of both
    saved = kubelet.folder / "run" / "taint"
    with Listener() as listener:
        assert [pod.start(SECRET).leak(listener.port) for pod in (unlabelled, deleted)] == ["killed"] * 2
    assert len(list(saved.iterdir())) == 3
    for pod in (unlabelled, deleted):
        remove_cgroup(pod.cgroup)
    wait_until(lambda: len(audit_records("end")) == 2 and os.listdir(saved) == [bystander.metadata["uid"]])


def test_taint_outlives_the_sensor_and_a_dead_loader_ends_it_without_harm(kubelet):
    kubelet.start_sensor()
    pod = kubelet.pod().await_watch()
    container = pod.start(SECRET)
    assert container.do(f"read('{MOUNT}/token')") == SECRET
    os.kill(loader_of(kubelet.sensor.process.pid), signal.SIGKILL)
    assert kubelet.sensor.process.wait(120) == 2
    wait_until(lambda: "no pod is watched" in kubelet.sensor.stderr)
    assert [(trip["verdict"], trip["action"]) for trip in trips()] == [("UNCHECKED", "allowed_monitor")]
    (saved,) = (kubelet.folder / "run" / "taint").glob("*/journal")
    assert longest_run(SECRET, saved.read_bytes()) < 8
    with Listener() as listener:
        assert container.do(f"send({listener.port}, 'harmless')") is None
        kubelet.start_sensor()
        assert container.do(f"send({listener.port}, {SECRET!r})") == "killed"
    assert listener.received == b"harmless"


def test_an_edited_policy_is_taken_up_and_a_flow_can_name_a_pod(kubelet):
    kubelet.start_sensor(enforcement="monitor")
    allowed, other = kubelet.pod().await_watch(), kubelet.pod().await_watch()
    with Listener() as listener:
        assert other.start(SECRET).leak(listener.port) is None
        wait_until(leaks)
        kubelet.policy(allow_flows=[{"secret": "*", "tool": f"{allowed.name}/socket", "host": "127.0.0.1"}])
        kubelet.await_words("Reloaded the policy")
        assert allowed.start(SECRET).leak(listener.port) is None
        container = other.start(SECRET)
        wait_until(lambda: container.leak(listener.port) == "killed")
    assert (leaks()[0], leaks()[-1][0]) == ((other.name, "detected_only"), other.name)
    assert allowed.name not in dict(leaks())


def test_a_pod_that_cannot_be_watched_is_reported_and_the_rest_go_on(kubelet):
    own = kubelet.pod()
    config = kubelet.cluster.admin_config
    options = [
        "--pods",
        "interlock",
        "--kubeconfig",
        config,
        "--cgroup-root",
        kubelet.root,
        "--policy",
        kubelet.policy(),
    ]
    kubelet.launch(inside(own.new_cgroup(), INTERLOCK, "sensor", *options), NODE_NAME=kubelet.name)
    kubelet.pod().await_watch()
    assert kubelet.sensor.stderr.count(f"The pod {own.name} is not watched.") == 1
    assert "pod-unwatched" in json.dumps(audit_records("notice"))
