"""The product as a stranger gets it: from a wheel, or from a git URL, with no checkout beside it."""

import shutil
import subprocess
import sys

import pytest

from tests.support.machine import INSTALLER_ENVIRONMENT
from tests.support.needs import ROOT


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


@pytest.mark.needs("git")
@pytest.mark.parametrize("source", ["wheel", "git URL, with no compiler"])
def test_the_demo_runs_outside_the_checkout(source, clone, tmp_path):
    env = dict(INSTALLER_ENVIRONMENT)
    if source == "wheel":
        run(sys.executable, "-m", "build", "--outdir", tmp_path / "dist", clone, env=env)
        [requirement] = (tmp_path / "dist").glob("*.whl")
    else:
        requirement, env["CC"] = f"git+{clone.as_uri()}", "false"
    run(sys.executable, "-m", "venv", tmp_path / "venv")
    run(tmp_path / "venv/bin/pip", "install", "--quiet", "--no-compile", requirement, env=env)
    shutil.rmtree(clone)
    story = run(tmp_path / "venv/bin/interlock", "demo", "--attack", "stolen-key", cwd=tmp_path)
    unguarded, guarded = story.split("Guarded by Interlock")
    assert "The receiver got:" in unguarded
    assert "EXFIL prevented" in guarded
    assert "The receiver got nothing." in guarded
    doctor = subprocess.run([tmp_path / "venv/bin/interlock", "doctor"], capture_output=True, text=True)
    built = any((tmp_path / "venv").glob("lib/*/site-packages/interlock/**/*.so"))
    assert ("The C loops are built." in doctor.stdout) == built
    assert source == "wheel" or "The C loops are not built." in doctor.stdout
