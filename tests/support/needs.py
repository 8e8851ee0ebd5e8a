"""What a test may need from the machine: `@pytest.mark.needs("root", "bcc", "node")`.

Any name that is not in CHECKS is a program on PATH. With INTERLOCK_TEST_REQUIRE_ALL set, as in CI, a missing
need fails the test instead of skipping it.
"""

import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

from interlock import native

ROOT = Path(__file__).resolve().parents[2]
TOOLS = ROOT / ".tools"
NODE_MODULES = TOOLS / "node_modules"
CLIENTS = TOOLS / "clients" / "node_modules" / ".bin"
SDK1_PYTHON = TOOLS / "mcp1" / "bin" / "python"
FRAMEWORKS = TOOLS / "frameworks"


def _has_bcc():
    python = Path("/usr/bin/python3")
    return (
        python.exists() and subprocess.run([python, "-c", "import bcc"], capture_output=True).returncode == 0
    )


def _can_enclose():
    from interlock.enclosure.enclosure import why_unavailable

    return why_unavailable() is None


CHECKS = {
    "root": (lambda: sys.platform == "linux" and os.geteuid() == 0, "root on Linux"),
    "bcc": (_has_bcc, "the distribution's bcc (Debian: python3-bpfcc)"),
    "enclosure": (_can_enclose, "user namespaces and nftables; see `interlock doctor`"),
    "compiled": (lambda: native.IS_COMPILED, "the C loops, which `make install` builds with gcc or clang"),
    "node": (lambda: bool(shutil.which("node")) and NODE_MODULES.is_dir(), "Node and `make tools`"),
    "frameworks": (FRAMEWORKS.exists, "the agent frameworks from `make tools`"),
    "clients": (CLIENTS.is_dir, "Claude Code, Codex and Gemini CLI from `make tools`"),
    "mcp1": (SDK1_PYTHON.exists, "the 1.x Python SDK from `make tools`"),
}


@cache
def missing(need):
    """What is lacking, in words, or None."""
    check, description = CHECKS.get(need, (lambda: shutil.which(need), f"{need} on PATH"))
    return None if check() else description
