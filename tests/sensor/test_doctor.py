"""`interlock doctor` tries things, and says how to fix them."""

import asyncio
import os
import re
import subprocess
from types import SimpleNamespace

import pytest

from interlock.doctor import sensor
from interlock.model.policy import Policy
from interlock.sensor.loader.machine import kernel_advice
from tests.sensor.rig import clean_environment, write_policy
from tests.support.command import INTERLOCK, interlock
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


@pytest.mark.each_kernel
@pytest.mark.needs("root", "bcc")
def test_the_sensor_is_tried_with_a_real_leak(tmp_path):
    result, states = doctor(cwd=tmp_path)
    assert [state_of(states, f"sensor: {trial}") for trial in ("sockets", "opened files", "TLS")] == [
        "ok"
    ] * 3
    assert (state_of(states, "sensor: kernel"), result.returncode, result.stderr) == ("ok", 0, "")


@pytest.mark.needs("root", "bcc")
def test_a_trial_that_runs_out_of_time_says_only_that(monkeypatch, caplog):
    async def examine():
        return [check async for check in sensor.check_sensor(Policy()) if check.state == "FAIL"]

    monkeypatch.setattr(sensor, "TRIAL_SECONDS", 0)
    failed = asyncio.run(examine())
    assert [("did not end" in check.detail, "Linux" in check.fix) for check in failed] == [(True, False)] * 3
    assert caplog.text == ""


@pytest.mark.parametrize(
    ("release", "advises_newer"),
    [("5.15.0-91-generic", True), ("6.1.0-59-amd64", False), ("6.12.9+deb12", False)],
)
def test_a_newer_kernel_is_advised_only_on_an_older_one(monkeypatch, release, advises_newer):
    monkeypatch.setattr(os, "uname", lambda: SimpleNamespace(release=release))
    assert ("or later" in kernel_advice(), release in kernel_advice()) == (advises_newer, True)


@pytest.mark.needs("root", "bcc", "unshare", "chroot")
def test_opened_files_are_seen_under_chroot(tmp_path):
    script = f'mount --rbind / {tmp_path} && exec chroot {tmp_path} "$@"'
    command = ["unshare", "--mount", "sh", "-c", script, "sh", INTERLOCK, "doctor"]
    result = subprocess.run(command, capture_output=True, text=True, env=clean_environment())
    assert re.search(r"^ok +sensor: opened files", result.stdout, re.M), result.stdout
