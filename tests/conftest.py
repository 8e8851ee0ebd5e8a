import os
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.support.needs import TOOLS, missing

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

os.environ["PATH"] = os.pathsep.join(
    [str(Path(sys.executable).parent), os.environ.get("PATH", ""), str(TOOLS / "conda" / "bin")]
)

# Under sudo, servers would run as the invoking user, who cannot enter the tests' folders.
for variable in ("SUDO_UID", "SUDO_USER"):
    os.environ.pop(variable, None)


def pytest_runtest_setup(item):
    for marker in item.iter_markers("needs"):
        for lacking in filter(None, map(missing, marker.args)):
            if os.environ.get("INTERLOCK_TEST_REQUIRE_ALL"):
                pytest.fail(f"needs {lacking}")
            pytest.skip(f"needs {lacking}")


@pytest.fixture(autouse=True)
def interlock_home(tmp_path_factory, monkeypatch):
    """No test touches the real per-user folder."""
    folder = tmp_path_factory.mktemp("home") / "interlock"
    monkeypatch.setenv("INTERLOCK_HOME", str(folder))
    return folder
