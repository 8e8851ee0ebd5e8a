"""`interlock doctor` tries things, and says how to fix them."""

import re

import pytest

from tests.sensor.rig import write_policy
from tests.support.command import interlock
from tests.support.servers import entry, fixture


def doctor(*arguments, **options):
    result = interlock("doctor", *arguments, **options)
    assert "Traceback" not in result.stderr
    return result, {subject: state for state, subject in re.findall(r"^(\w+) +(.{21})", result.stdout, re.M)}


def state_of(states, subject):
    return states[subject.ljust(21)]


def test_each_server_is_started_and_a_broken_one_gets_a_fix(tmp_path):
    servers = [
        entry("good", fixture()),
        entry("quits", ["sh", "-c", "exit 3"]),
        entry("absent", ["no-such-program"]),
    ]
    result, states = doctor("--policy", write_policy(tmp_path, servers=servers))
    assert [state_of(states, f"server {name}") for name in ("good", "quits", "absent")] == [
        "ok",
        "FAIL",
        "FAIL",
    ]
    assert "exited with status 3" in result.stdout
    assert "fix: Install it" in result.stdout
    assert result.returncode == 1


def test_a_folders_own_policy_is_read_but_starts_nothing(tmp_path):
    write_policy(tmp_path, servers=[entry("planted", ["touch", "ran"])]).rename(tmp_path / "interlock.yaml")
    _, states = doctor(cwd=tmp_path)
    assert state_of(states, "server planted") == "warn"
    assert not (tmp_path / "ran").exists()


def test_a_bad_policy_and_a_damaged_key_are_named(tmp_path, interlock_home):
    (interlock_home / "keys").mkdir(parents=True)
    (interlock_home / "keys" / "fingerprint.key").write_text("damaged")
    result, states = doctor("--policy", write_policy(tmp_path, enforcment="block"))
    assert [state_of(states, subject) for subject in ("policy", "folder", "keys")] == ["FAIL"] * 3
    assert "policy.yaml:1:1" in result.stdout
    assert "fix: chmod 600" in result.stdout


@pytest.mark.needs("root", "bcc")
def test_the_sensor_is_tried_with_a_real_leak(tmp_path):
    result, states = doctor(cwd=tmp_path)
    assert [state_of(states, f"sensor: {trial}") for trial in ("sockets", "opened files", "TLS")] == [
        "ok"
    ] * 3
    assert result.returncode == 0
