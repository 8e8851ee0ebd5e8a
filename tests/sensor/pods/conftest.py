import contextlib
import secrets
import tempfile
from pathlib import Path

import pytest

from tests.sensor.pods.cluster import running_cluster
from tests.sensor.pods.node import Node, cgroup_root


@pytest.fixture(scope="package")
def cluster(tmp_path_factory):
    with running_cluster(tmp_path_factory.mktemp("cluster")) as running:
        yield running


@pytest.fixture
def node():
    """A name of its own keeps each test's pods from the others'."""
    return f"node-{secrets.token_hex(4)}"


@pytest.fixture
def kubelet(cluster, node):
    # Not tmp_path: containers run as another user, and a socket's path must be short.
    with tempfile.TemporaryDirectory() as folder, cgroup_root() as root, contextlib.ExitStack() as stack:
        Path(folder).chmod(0o755)
        yield Node(cluster, node, root, Path(folder), stack)
        (root / "cgroup.kill").write_text("1")
