import json
import re
import urllib.error

import pytest

from interlock import __version__
from tests.sensor.pods.cluster import MANIFESTS, NEEDS_CLUSTER, manifest
from tests.support.command import interlock
from tests.support.needs import ROOT

pytestmark = pytest.mark.needs(*NEEDS_CLUSTER)
DRY_RUN = ("apply", "--server-side", "--validate=strict", "--dry-run=server")


def test_every_object_is_accepted_with_no_warning(cluster):
    kinds = {line.split("/")[0].split(".")[0] for line in cluster.applied.stdout.splitlines()}
    assert kinds == {
        "namespace",
        "serviceaccount",
        "clusterrole",
        "clusterrolebinding",
        "configmap",
        "daemonset",
    }
    assert cluster.applied.stderr == ""


def test_the_daemonsets_pod_is_admitted_and_a_misspelt_field_would_not_be(cluster):
    daemons = cluster.request("GET", "/apis/apps/v1/namespaces/interlock/daemonsets/interlock-sensor")
    spec = daemons["spec"]["template"]["spec"]
    assert spec["containers"][0]["image"] == f"interlock:{__version__}"
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "sensor"}, "spec": spec}
    admitted = cluster.kubectl(*DRY_RUN, "-n", "interlock", "-f", "-", input=json.dumps(pod))
    assert (admitted.returncode, admitted.stderr) == (0, "")
    spec["hostPid"] = spec.pop("hostPID")
    assert "hostPid" in cluster.kubectl(*DRY_RUN, "-n", "interlock", "-f", "-", input=json.dumps(pod)).stderr


def test_the_example_is_restricted_but_for_its_socket(cluster):
    labels = {"pod-security.kubernetes.io/warn": "restricted"}
    cluster.request("POST", "/api/v1/namespaces", {"metadata": {"name": "agents", "labels": labels}})
    cluster.request("POST", "/api/v1/namespaces/agents/serviceaccounts", {"metadata": {"name": "default"}})
    result = cluster.kubectl(*DRY_RUN, "-n", "agents", "-f", MANIFESTS / "example-sidecar.yaml")
    assert result.returncode == 0, result.stderr
    assert result.stderr.strip().endswith(
        'latest": restricted volume types (volume "sensor" uses restricted volume type "hostPath")'
    )


def test_the_account_may_list_and_watch_pods_and_nothing_else(cluster):
    def rights(token):
        path = "/apis/authorization.k8s.io/v1/selfsubjectrulesreviews"
        status = cluster.request("POST", path, {"spec": {"namespace": "interlock"}}, token)["status"]
        assert not status["incomplete"]
        return {
            (verb, group, thing)
            for rule in status["resourceRules"] + status["nonResourceRules"]
            for verb in rule["verbs"]
            for group in rule.get("apiGroups", [None])
            for thing in rule.get("resources") or rule["nonResourceURLs"]
        }

    anyone = rights(cluster.token("default", "default"))
    assert rights(cluster.token()) - anyone == {("list", "", "pods"), ("watch", "", "pods")}


@pytest.mark.parametrize(
    ("method", "path"),
    [("GET", "secrets"), ("GET", "namespaces/default/pods/x/log"), ("DELETE", "namespaces/default/pods/x")],
)
def test_the_account_is_refused_the_rest(cluster, method, path):
    with pytest.raises(urllib.error.HTTPError, match="403"):
        cluster.request(method, f"/api/v1/{path}", token=cluster.token())


@pytest.mark.parametrize("name", ["policy.yaml", "example-sidecar.yaml"])
def test_the_policies_in_config_maps_lint_clean(name, tmp_path):
    (tmp_path / "interlock.yaml").write_text(manifest(name)[0]["data"]["interlock.yaml"])
    result = interlock("lint", tmp_path / "interlock.yaml", "--format", "github")
    assert (result.returncode, result.stdout) == (0, "")


def test_the_image_is_built_from_all_that_the_wheel_needs():
    ignored, *rules = (ROOT / "deploy" / "Dockerfile.dockerignore").read_text().splitlines()[1:]
    kept = {rule[1:] for rule in rules if rule.startswith("!")}
    assert ignored == "*"
    assert all((ROOT / name).exists() for name in kept)
    assert kept > set(re.findall(r"graft (\S+)", (ROOT / "MANIFEST.in").read_text()))
