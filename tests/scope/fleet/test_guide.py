"""docs/production.md, word for word, and the manifests that it applies."""

import itertools
import json
import os
import re
import subprocess

import pytest
import yaml

from interlock import __version__
from tests.sensor.pods.cluster import NEEDS_CLUSTER, running_cluster
from tests.support.command import interlock
from tests.support.fleet import FLEET_KEY, PASSWORD, token_of
from tests.support.needs import ROOT

BLOCKS = re.findall(r"^```(\w+)\n(.*?)^```", (ROOT / "docs" / "production.md").read_text(), re.M | re.S)
MANIFESTS = ROOT / "deploy" / "fleet"
STEP_END = "--- end of a step ---\n"
needs_a_machine = pytest.mark.needs("root", "unshare", "ip", "valkey-server", "curl", "openssl")


def on_a_machine_of_its_own(script, folder, **variables):
    """The ports are fixed, so it gets a network to itself. Whatever it starts ends with it."""
    isolated = ["unshare", "--net", "--pid", "--mount-proc", "--fork", "--kill-child"]
    ran = subprocess.run(
        [*isolated, "bash", "-e", "-c", f"ip link set lo up\n{script}"],
        cwd=folder,
        env=os.environ | variables,
        capture_output=True,
        text=True,
        timeout=240,
    )
    assert ran.returncode == 0, (ran.stdout, ran.stderr, [log.read_text() for log in folder.glob("?.log")])
    return ran.stdout


@needs_a_machine
def test_the_steps_on_one_machine_print_what_the_guide_shows(tmp_path):
    steps = [
        (text, after[1] if after[0] == "text" else None)
        for (language, text), after in itertools.pairwise(BLOCKS)
        if language == "bash"
    ]
    script = "".join(f"{text}echo {STEP_END}" for text, _ in steps)
    *outputs, _ = on_a_machine_of_its_own(script, tmp_path).split(STEP_END)
    assert sum(shown is not None for _, shown in steps) == 5
    for (_, shown), printed in zip(steps, outputs, strict=True):
        assert shown is None or re.fullmatch(".*".join(map(re.escape, shown.split("..."))), printed), printed


def container(name):
    stateful_set, *_ = yaml.safe_load_all((MANIFESTS / name).read_text())
    return stateful_set["spec"]["template"]["spec"]["containers"][0]


@needs_a_machine
def test_the_manifests_commands_and_policy_make_a_ready_replica(tmp_path):
    proxy, store = container("proxy.yaml"), container("store.yaml")
    assert interlock("lint", MANIFESTS / "interlock.yaml").stdout == ""
    # What a cluster would give them: the volumes, the store's name, and a server that exists.
    policy = (MANIFESTS / "interlock.yaml").read_text().replace("@interlock-store:", "@127.0.0.1:")
    demo = "command: python, args: [-m, interlock.demo.server, stolen-key, web]"
    (tmp_path / "interlock.yaml").write_text(re.sub(r'url: "[^"]*"', demo, policy))
    commands = [" ".join([*store["command"], *store["args"]]), " ".join(["interlock", *proxy["args"]])]
    script = "".join(f"{command} > {number}.log 2>&1 &\n" for number, command in enumerate(commands))
    script = re.sub(r"/etc/interlock|/var/lib/interlock|/data", ".", script).replace(
        "$(STORE_PASSWORD)", PASSWORD
    )
    ports = {port["name"]: port["containerPort"] for port in proxy["ports"]}
    for probe in (proxy[name]["httpGet"] for name in ("startupProbe", "readinessProbe", "livenessProbe")):
        script += f"until curl -fs 127.0.0.1:{ports[probe['port']]}{probe['path']}; do sleep 0.2; done\n"
    hello = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"protocolVersion": "2025-11-25"}}
    script += f"""curl -s 127.0.0.1:{ports["mcp"]}/mcp -H 'Host: interlock.interlock-fleet:8765' \
        -H "Authorization: Bearer $BILLING_TOKEN" -H 'Content-Type: application/json' \
        -d '{json.dumps(hello)}'"""
    variables = {"FLEET_KEY": FLEET_KEY, "STORE_PASSWORD": PASSWORD, "BILLING_TOKEN": token_of("billing")}
    *probes, greeting = on_a_machine_of_its_own(script, tmp_path, **variables).splitlines()
    assert (probes, json.loads(greeting)["result"]["serverInfo"]["name"]) == (["ok"] * 3, "web")


@pytest.mark.needs(*NEEDS_CLUSTER)
def test_the_steps_on_kubernetes_give_pods_that_a_restricted_namespace_admits(tmp_path):
    [steps] = [text for language, text in BLOCKS if language == "console"]
    with running_cluster(tmp_path) as cluster:
        environment = os.environ | {"KUBECONFIG": str(cluster.admin_config)}
        ran = subprocess.run(
            ["bash", "-ec", steps], cwd=ROOT, env=environment, capture_output=True, text=True
        )
        assert (ran.returncode, ran.stderr) == (0, "")
        namespace = "namespaces/interlock-fleet"
        cluster.request("POST", f"/api/v1/{namespace}/serviceaccounts", {"metadata": {"name": "default"}})
        images = []
        for each in cluster.request("GET", f"/apis/apps/v1/{namespace}/statefulsets")["items"]:
            spec = each["spec"]["template"]["spec"]
            spec.setdefault("volumes", []).append(
                {"name": "data", "persistentVolumeClaim": {"claimName": "data"}}
            )
            cluster.request(
                "POST", f"/api/v1/{namespace}/pods?dryRun=All", {"metadata": {"name": "x"}, "spec": spec}
            )
            images.append(spec["containers"][0]["image"])
        assert images == [f"interlock-proxy:{__version__}", "valkey/valkey:9"]
        policy = cluster.request("GET", f"/api/v1/{namespace}/configmaps/interlock")["data"]["interlock.yaml"]
        secret = cluster.request("GET", f"/api/v1/{namespace}/secrets/interlock")["data"]
        assert set(re.findall(r"\$\{(\w+)\}", policy)) == secret.keys()
