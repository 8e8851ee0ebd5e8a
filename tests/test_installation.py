"""The product as a stranger gets it: from a wheel, or from a git URL, with no checkout beside it."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from interlock.native import FALLBACK_FIX, FALLBACK_NOTICE
from tests.support.machine import INSTALLER_ENVIRONMENT
from tests.support.needs import ROOT

COMPARED = ("containers", "encodings", "escapes", "pieces", "sources", "stacks")
"""The parts of the corpus that lean most on the native loops."""


def run(*command, **options):
    done = subprocess.run([*map(str, command)], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def clone(tmp_path):
    """A repository with the files as they are now, committed or not."""
    target = tmp_path / "clone"
    for name in run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT).split(
        "\0"
    ):
        if (ROOT / name).is_file():
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, target / name)
    identity = ("-c", "user.name=test", "-c", "user.email=test@interlock.example")
    for arguments in (("init", "-q"), ("add", "."), (*identity, "commit", "-qm", "Snapshot")):
        run("git", *arguments, cwd=target)
    return target


def install(requirement, clone, **variables):
    """Gives the command, once the source is gone."""
    venv = clone.parent / "venv"
    run(sys.executable, "-m", "venv", venv)
    run(
        venv / "bin/pip",
        "install",
        "--quiet",
        "--no-compile",
        requirement,
        env=INSTALLER_ENVIRONMENT | variables,
    )
    shutil.rmtree(clone)
    return venv / "bin/interlock"


def attempt(*command, input=""):
    return subprocess.run([*map(str, command)], input=input, capture_output=True, text=True, cwd=Path.home())


def check_the_demo(command):
    story = run(command, "demo", "--attack", "stolen-key", cwd=Path.home())
    unguarded, guarded = story.split("Guarded by Interlock")
    assert "The receiver got:" in unguarded
    assert "EXFIL prevented" in guarded
    assert "The receiver got nothing." in guarded


@pytest.mark.needs("git", "compiled")
def test_a_wheel_holds_the_data_and_the_c(clone, tmp_path):
    run(sys.executable, "-m", "build", "--outdir", tmp_path / "dist", clone, env=INSTALLER_ENVIRONMENT)
    command = install(*(tmp_path / "dist").glob("*.whl"), clone)
    check_the_demo(command)
    assert "The C loops are built." in attempt(command, "doctor").stdout
    assert FALLBACK_NOTICE not in attempt(command, "run", "--", "cat").stderr


@pytest.mark.needs("git", "compiled")
def test_with_no_compiler_it_says_so_and_decides_the_same(clone):
    command = install(f"git+{clone.as_uri()}", clone, CC="false")
    check_the_demo(command)
    assert FALLBACK_FIX in " ".join(attempt(command, "doctor").stdout.split())
    assert attempt(command, "run", "--", "cat").stderr.count(FALLBACK_NOTICE) == 1

    event = {"hook_event_name": "PreToolUse", "session_id": "s", "cwd": "/", "tool_name": "Bash"}
    call = json.dumps({**event, "tool_input": {"command": "ls"}})
    try:
        hooks = [attempt(command, "hook", "claude-code", input=call) for _ in range(2)]
    finally:
        run(command, "scope", "stop", "default")
    assert [(hook.returncode, hook.stderr.count(FALLBACK_NOTICE)) for hook in hooks] == [(0, 1), (0, 0)]

    scenarios = sorted(path for kind in COMPARED for path in (ROOT / "corpus").glob(f"*/{kind}.yaml"))
    slow, fast = (attempt(one, "replay", *scenarios, "--format", "json") for one in (command, "interlock"))
    assert (slow.stderr.count(FALLBACK_NOTICE), fast.stderr.count(FALLBACK_NOTICE)) == (1, 0)
    assert json.loads(slow.stdout) == json.loads(fast.stdout)
    assert json.loads(slow.stdout)["metrics"]["detection"]["count"] > 30
