import sys
from pathlib import Path

import pytest

from tests.sensor import rig


@pytest.fixture(params=["this kernel", "older kernel"])
def either_kernel(request, monkeypatch):
    """`interlock exec` with each of the two ways in which the sensor learns who writes to a socket."""
    if request.param == "older kernel":
        monkeypatch.setattr(
            rig, "COMMAND", [sys.executable, str(Path(__file__).with_name("older_kernel.py"))]
        )
    return request.param
