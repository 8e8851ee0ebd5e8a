"""Every scored scenario of the official conformance suite that passes directly passes through the proxy."""

import re
import shutil
import subprocess
import sys

import pytest
import yaml

from tests.support.needs import NODE_MODULES, TOOLS
from tests.support.servers import FOLDER, entry, fixture
from tests.support.web import listening, serving

pytestmark = pytest.mark.needs("node")
SUITE = NODE_MODULES / "@modelcontextprotocol" / "conformance"
SERVER = [sys.executable, str(FOLDER / "conformance.py")]
NODE_22 = shutil.which("node", path=TOOLS / "conda" / "bin") or "node"
REVISIONS = ("2025-11-25", "2026-07-28")


def failures(url, revision, folder):
    """The scored scenarios that did not pass."""
    scored = yaml.safe_load((SUITE / "requirements" / f"{revision}.yaml").read_text())["server"]
    command = [NODE_22, SUITE / "dist" / "index.js", "server", "--url", url, "--requirements", revision]
    output = subprocess.run(command, capture_output=True, text=True, cwd=folder, timeout=500).stdout
    return set(scored) - set(re.findall(r"^✓ ([\w-]+): \d+ passed, 0 failed", output, re.MULTILINE))


@pytest.fixture(scope="module")
def server_url():
    with serving(SERVER) as url:
        yield url


@pytest.mark.parametrize("revision", REVISIONS)
def test_the_fixture_passes_directly(tmp_path, server_url, revision):
    assert failures(server_url, revision, tmp_path) == set()


@pytest.mark.parametrize("revision", REVISIONS)
@pytest.mark.parametrize("others", [[], [entry("other", fixture())]], ids=["alone", "merged"])
def test_an_http_server_passes_through_the_proxy(tmp_path, server_url, revision, others):
    with listening(tmp_path, servers=[{"id": "fixture", "url": server_url}, *others]) as proxy:
        assert failures(proxy.url, revision, tmp_path) == set()
    assert "Internal error" not in proxy.stderr


def test_a_stdio_server_passes_for_stateless_callers(tmp_path):
    with listening(tmp_path, servers=[entry("fixture", SERVER)]) as proxy:
        assert failures(proxy.url, "2026-07-28", tmp_path) == set()
    assert "Internal error" not in proxy.stderr


def test_a_stdio_server_passes_with_a_process_for_each_session(tmp_path):
    with listening(tmp_path, servers=[entry("fixture", SERVER)]) as proxy:
        assert failures(proxy.url, "2025-11-25", tmp_path) == set()
    assert "Internal error" not in proxy.stderr
