"""Files that a release wrote must open whole in every later one. Never regenerate a folder: add a new one.

Each trace's key is a test key, and the secrets in it are made up.
"""

import json
import shutil
from pathlib import Path

from tests.support.command import interlock

V1 = Path(__file__).with_name("v1")


def test_a_version_1_policy_still_lints_clean():
    linted = interlock("lint", V1 / "policy.yaml")
    assert (linted.returncode, linted.stdout) == (0, "")


def test_a_version_1_recording_still_replays_to_its_verdicts():
    arguments = ("--key", V1 / "trace.key", "--policy", V1 / "policy.yaml", "--format", "json")
    report = json.loads(interlock("replay", V1 / "trace.jsonl", *arguments).stdout)
    [session] = report["sessions"]
    assert (report["complete"], report["problems"]) == (True, [])
    assert [(found["event"], found["verdict"], found["action"]) for found in session["findings"]] == [
        (6, "INJECTION", "quarantined"),
        (7, "EXFIL", "prevented"),
        (12, "EXFIL", "prevented"),
        (15, "UNCHECKED", "allowed_monitor"),
    ]


def test_a_version_1_recording_still_gives_its_own_policy_and_live_decisions():
    arguments = ("--key", V1 / "trace.key", "--as-recorded", "--fail-on", "difference")
    replayed = interlock("replay", V1 / "trace.jsonl", *arguments)
    assert replayed.returncode == 0, replayed.stdout


def test_a_version_1_audit_log_still_verifies_shows_and_continues(tmp_path):
    log = shutil.copy(V1 / "audit.jsonl", tmp_path)
    head = json.loads(Path(log).read_text().splitlines()[-1])["hash"]
    (tmp_path / "policy.yaml").write_text("audit: {path: audit.jsonl}")
    interlock("run", "--policy", tmp_path / "policy.yaml", "--sensor", "disabled", "--", "cat", input="")
    assert "from record 1 to record 20" in interlock("audit", "verify", log, "--head", head).stdout
    assert interlock("view", log, "--output", tmp_path / "page.html").returncode == 0
    assert '"unreadable":0' in (tmp_path / "page.html").read_text()
