"""A real kube-apiserver and etcd on loopback, with no kubelet and no controllers."""

import contextlib
import json
import secrets
import ssl
import subprocess
import urllib.error
import urllib.request

import yaml

from tests.support.client import wait_until
from tests.support.needs import ROOT
from tests.support.web import free_port

MANIFESTS = ROOT / "deploy" / "kubernetes"
SELECTOR = "interlock=guard"
NEEDS_CLUSTER = ("etcd", "etcdctl", "kube-apiserver", "kubectl", "openssl")


def manifest(name):
    return list(yaml.safe_load_all((MANIFESTS / name).read_text()))


def make_certificate(stem, subject):
    """Self-signed, so it is its own authority."""
    command = "openssl req -x509 -newkey rsa:2048 -nodes -days 2"
    names = ["-subj", subject, "-addext", "subjectAltName=IP:127.0.0.1"]
    files = ["-keyout", stem.with_suffix(".key"), "-out", stem.with_suffix(".crt")]
    subprocess.run([*command.split(), *names, *files], check=True, capture_output=True)
    return stem.with_suffix(".crt"), stem.with_suffix(".key")


class Cluster:
    def __init__(self, folder):
        self.folder, self.port = folder, free_port()
        self.url = f"https://127.0.0.1:{self.port}"
        self.authority, self.key = make_certificate(folder / "server", "/CN=server")
        self.client_certificate = make_certificate(folder / "client", "/O=system:masters/CN=client")
        self.admin_token = secrets.token_hex(16)
        self.admin_config = self.kubeconfig(folder / "admin.yaml", {"token": self.admin_token})

    def kubeconfig(self, path, user, **server):
        server = {"server": self.url, "certificate-authority": str(self.authority), **server}
        document = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "clusters": [{"name": "test", "cluster": server}],
            "users": [{"name": "test", "user": user}],
        }
        path.write_text(yaml.safe_dump(document))
        return path

    def kubectl(self, *arguments, **options):
        settings = [f"--kubeconfig={self.admin_config}", f"--cache-dir={self.folder / 'cache'}"]
        return subprocess.run(["kubectl", *settings, *arguments], capture_output=True, text=True, **options)

    def request(self, method, path, body=None, token=None):
        """Raises HTTPError."""
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {token or self.admin_token}", "Content-Type": kind}
        data = None if body is None else json.dumps(body).encode()
        tls = urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=self.authority))
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), tls)
        with opener.open(urllib.request.Request(self.url + path, data, headers, method=method)) as response:
            return json.load(response)

    def token(self, namespace="interlock", account="interlock-sensor"):
        path = f"/api/v1/namespaces/{namespace}/serviceaccounts/{account}/token"
        return self.request("POST", path, {"spec": {}})["status"]["token"]

    def create_pod(self, node, *, labelled=True, annotations=None, **spec):
        """Returns its metadata."""
        labels = dict([SELECTOR.split("=")]) if labelled else {}
        pod = {
            "metadata": {"generateName": "agent-", "labels": labels, "annotations": annotations},
            "spec": {
                "nodeName": node,
                "automountServiceAccountToken": False,
                "containers": [{"name": "agent", "image": "agent"}],
                **spec,
            },
        }
        return self.request("POST", "/api/v1/namespaces/default/pods", pod)["metadata"]

    def patch_pod(self, pod, patch, part=""):
        return self.request("PATCH", f"/api/v1/namespaces/default/pods/{pod['name']}{part}", patch)

    def delete_pod(self, pod):
        self.request("DELETE", f"/api/v1/namespaces/default/pods/{pod['name']}?gracePeriodSeconds=0")


@contextlib.contextmanager
def running_cluster(folder):
    """With the manifests applied."""
    cluster = Cluster(folder)
    store, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    (folder / "tokens.csv").write_text(f"{cluster.admin_token},admin,1,system:masters\n")
    etcd = {
        "data-dir": folder / "etcd",
        "listen-client-urls": store,
        "advertise-client-urls": store,
        "listen-peer-urls": peer,
        "initial-advertise-peer-urls": peer,
        "initial-cluster": f"default={peer}",
        "unsafe-no-fsync": "true",
    }
    server = {
        "etcd-servers": store,
        "bind-address": "127.0.0.1",
        "advertise-address": "127.0.0.1",
        "endpoint-reconciler-type": "none",  # which would refuse a loopback address
        "secure-port": cluster.port,
        "tls-cert-file": cluster.authority,
        "tls-private-key-file": cluster.key,
        "client-ca-file": cluster.client_certificate[0],
        "token-auth-file": folder / "tokens.csv",
        "authorization-mode": "RBAC",
        "service-account-issuer": cluster.url,
        "service-account-key-file": cluster.key,
        "service-account-signing-key-file": cluster.key,
        "service-cluster-ip-range": "10.96.0.0/24",
    }
    with contextlib.ExitStack() as stack:
        log = stack.enter_context(open(folder / "log", "w"))
        processes = []

        def start(program, flags):
            command = [program, *(f"--{name}={value}" for name, value in flags.items())]
            processes.append(stack.enter_context(subprocess.Popen(command, stdout=log, stderr=log)))
            stack.callback(processes[-1].kill)

        start("etcd", etcd)
        # A write that the API server never sees puts version 1 out of its reach.
        put = ["etcdctl", f"--endpoints={store}", "put", "first", "write"]
        wait_until(lambda: subprocess.run(put, capture_output=True).returncode == 0)
        start("kube-apiserver", server)

        def is_ready():
            assert all(process.poll() is None for process in processes), (folder / "log").read_text()[-2000:]
            with contextlib.suppress(urllib.error.URLError):
                # The controller that makes this account is not running.
                account = {"metadata": {"name": "default"}}
                cluster.request("GET", "/apis/scheduling.k8s.io/v1/priorityclasses/system-node-critical")
                cluster.request(
                    "GET", "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings/system:basic-user"
                )
                return cluster.request("POST", "/api/v1/namespaces/default/serviceaccounts", account)

        wait_until(is_ready, 240)
        cluster.applied = cluster.kubectl("apply", "--server-side", "--validate=strict", "-k", MANIFESTS)
        assert cluster.applied.returncode == 0, cluster.applied.stderr
        yield cluster
