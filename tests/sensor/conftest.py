import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.sensor import rig


def pytest_configure(config):
    config.addinivalue_line("markers", "each_kernel: `make kernels` also runs it on older kernels")


@pytest.fixture(params=["this kernel", "older kernel"])
def either_kernel(request, monkeypatch):
    """`interlock exec` with each of the two ways in which the sensor learns who writes to a socket."""
    if request.param == "older kernel":
        monkeypatch.setattr(
            rig, "COMMAND", [sys.executable, str(Path(__file__).with_name("older_kernel.py"))]
        )
    return request.param


@pytest.fixture(scope="session")
def private(tmp_path_factory):
    """A folder with a certificate, and copies of libssl and node that only the tests probe."""
    folder = tmp_path_factory.mktemp("tls")
    make = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost"
    subprocess.run(
        ["openssl", *make.split(), "-keyout", "key", "-out", "cert"],
        cwd=folder,
        check=True,
        capture_output=True,
    )
    needed = subprocess.run(["ldd", shutil.which("curl")], capture_output=True, text=True).stdout.split()
    shutil.copy(next(word for word in needed if "/libssl.so" in word), folder)
    if node := shutil.which("node"):
        shutil.copy(os.path.realpath(node), folder / "node")
    return folder
