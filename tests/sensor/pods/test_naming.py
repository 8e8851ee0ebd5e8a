"""Pods' cgroups, files and options, with no API server."""

import os
import subprocess
import uuid

import msgspec
import pytest

from interlock.sensor.pods.guarded import PodCgroups, as_mounted
from interlock.sensor.pods.watcher import Pod
from tests.sensor.pods.node import cgroup_root, inside, pod_path
from tests.sensor.rig import clean_environment
from tests.support.command import INTERLOCK, interlock

UID = str(uuid.UUID(int=7))
DATED = "..2026_01_02_03_04_05.987"


@pytest.fixture
def root():
    with cgroup_root() as made:
        yield made


def annotated(annotations):
    return msgspec.convert({"metadata": {"uid": UID, "annotations": annotations}}, Pod)


@pytest.mark.needs("root")
@pytest.mark.parametrize(
    "path",
    [
        f"kubelet/kubepods/besteffort/pod{UID}",
        "kubelet.slice/" + pod_path(UID).replace("kubepods", "kubelet-kubepods"),
    ],
)
def test_a_kubelet_may_have_a_cgroup_root_of_its_own(root, path):
    (root / path).mkdir(parents=True)
    assert {uid: found.path for uid, found in PodCgroups(root).find([UID, "other"]).items()} == {
        UID: root / path
    }


@pytest.mark.needs("root")
def test_a_lookalike_below_a_container_or_a_users_cgroup_is_no_pod(root):
    (root / "user" / pod_path(UID)).mkdir(parents=True)
    os.chown(root / "user", 65534, 65534)
    assert PodCgroups(root).find([UID]) == {}
    (root / pod_path("other") / "container" / pod_path(UID)).mkdir(parents=True)
    assert list(PodCgroups(root).find([UID, "other"])) == ["other"]


@pytest.mark.parametrize("claim", [str(uuid.UUID(int=8)), "../..", "a" * 32 + "\n", ""])
def test_a_mirror_annotation_cannot_name_an_ordinary_pod_or_a_path(claim):
    assert annotated({"kubernetes.io/config.mirror": claim}).node_uid == UID


def test_inner_ports_are_numbers():
    assert annotated({"interlock/inner-ports": " 80,8765 0, http,-1,"}).inner_ports == {80, 8765}


@pytest.mark.parametrize(
    ("real", "pattern", "mounted"),
    [
        (f"/etc/creds/{DATED}/db/password", "/etc/creds/**", "/etc/creds/db/password"),
        (f"/run/secrets/app/{DATED}/token", "/var/run/secrets/app/token", "/var/run/secrets/app/token"),
        (f"/run/secrets/app/{DATED}/token", "/run/secrets/app/token", "/run/secrets/app/token"),
        (f"/data/{DATED}", "/data", f"/data/{DATED}"),
    ],
)
def test_a_file_has_the_name_that_the_pod_gave_it(real, pattern, mounted):
    assert as_mounted(real, [pattern]) == mounted


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--pods", " ", "--node", "a"], "--pods is empty"),
        (["--pods", "a"], "NODE_NAME"),
        (["--pods", "a", "--node", "a,b=c"], "not a node's name"),
        (["--node", "a"], "need --pods"),
        (["--pods", "a", "--socket", "s"], "sensor.socket"),
        pytest.param(["--pods", "a", "--node", "a"], "Give --kubeconfig", marks=pytest.mark.needs("root")),
        pytest.param(
            ["--pods", "a", "--node", "a", "--cgroup-root", "."],
            "not a cgroup",
            marks=pytest.mark.needs("root"),
        ),
    ],
)
def test_bad_options_are_refused_with_the_fix(options, words):
    result = interlock("sensor", *options, env=clean_environment())
    assert (result.returncode, words in result.stderr) == (2, True), result.stderr


@pytest.mark.needs("root", "unshare")
def test_a_private_cgroup_namespace_is_refused_with_the_fix(root):
    command = inside(
        root / "sensor", "unshare", "--cgroup", INTERLOCK, "sensor", "--pods", "a", "--node", "a"
    )
    result = subprocess.run(command, capture_output=True, text=True, env=clean_environment())
    assert (result.returncode, "nsenter" in result.stderr) == (2, True), result.stderr
