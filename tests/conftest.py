import os
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.support.machine import leave_the_machines_environment
from tests.support.needs import TOOLS, missing

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

os.environ["PATH"] = os.pathsep.join(
    [str(Path(sys.executable).parent), os.environ.get("PATH", ""), str(TOOLS / "conda" / "bin")]
)


@pytest.fixture(autouse=True, scope="session")
def made_up_user(tmp_path_factory):
    """Also for the fixtures that outlive one test."""
    leave_the_machines_environment()
    os.environ["HOME"] = str(tmp_path_factory.mktemp("user"))


def require(*needs):
    for lacking in filter(None, map(missing, needs)):
        if os.environ.get("INTERLOCK_TEST_REQUIRE_ALL"):
            pytest.fail(f"needs {lacking}")
        pytest.skip(f"needs {lacking}")


def pytest_runtest_setup(item):
    for marker in item.iter_markers("needs"):
        require(*marker.args)


@pytest.fixture(autouse=True)
def interlock_home(tmp_path_factory, monkeypatch):
    """No test touches the real home, or another test's."""
    monkeypatch.setenv("HOME", str(tmp_path_factory.mktemp("user")))
    folder = tmp_path_factory.mktemp("home") / "interlock"
    monkeypatch.setenv("INTERLOCK_HOME", str(folder))
    return folder


@pytest.fixture
def network():
    """An unprivileged user's machine, and an internet for mock hosts."""
    from tests.support.network import Network

    require("root", "ip", "nsenter")
    made = Network()
    yield made
    made.close()
