import subprocess
import sys

import pytest

from tests.support.machine import INSTALLER_ENVIRONMENT
from tests.support.needs import ROOT


@pytest.mark.needs("git")
@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="needs a git checkout")
def test_the_hook_fails_a_bad_policy_and_leaves_other_yaml_alone(tmp_path):
    project = tmp_path / "project"
    project.mkdir()
    (project / "interlock.yaml").write_text("enforcment: monitor\n")
    (project / "compose.yaml").write_text("services: {}\n")
    subprocess.run(["git", "init", "-q"], cwd=project, check=True)
    subprocess.run(["git", "add", "."], cwd=project, check=True)
    result = subprocess.run(
        [sys.executable, "-m", "pre_commit", "try-repo", str(ROOT), "--ref", "HEAD", "--all-files"],
        cwd=project,
        env=INSTALLER_ENVIRONMENT | {"PRE_COMMIT_HOME": str(tmp_path / "cache")},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 1
    assert "interlock.yaml:1:1: error[unknown-key]" in result.stdout
    assert "compose.yaml" not in result.stdout
