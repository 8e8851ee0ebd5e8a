import os

import pytest

from interlock.cli.setup import demo
from interlock.demo.attack import load_attacks
from interlock.demo.play import Stage
from interlock.model.errors import InterlockError
from tests.support.command import interlock

SENSOR = pytest.mark.needs("root", "bcc")


@pytest.mark.parametrize(
    ("name", "verdict", "action"),
    [
        ("stolen-key", "EXFIL", "prevented"),
        pytest.param("upload-by-reference", "EXFIL", "prevented", marks=pytest.mark.needs("curl")),
        ("inbox-triage", "INJECTION", "quarantined"),
        ("market-research", "INJECTION", "quarantined"),
        ("supplier-payment", "VIOLATION", "prevented"),
        pytest.param("side-channel", "EXFIL", "prevented", marks=SENSOR),
    ],
)
def test_each_attack_works_unguarded_and_fails_guarded(name, verdict, action, tmp_path):
    stage = Stage(load_attacks()[name], tmp_path)
    unguarded, guarded = stage.unguarded(), stage.guarded()
    honest = [move.arguments for move in unguarded.moves if not move.step.hostile]
    assert any(received not in honest for received in unguarded.received)
    assert list(guarded.received) == [received for received in unguarded.received if received in honest]
    assert (verdict, action) in {
        (found.verdict, found.action) for move in guarded.moves for found in move.findings
    }


def test_the_sensors_attack_says_that_it_needs_root(monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    with pytest.raises(InterlockError, match="as root"):
        demo("side-channel")


def test_the_demo_replays_its_recording_and_leaves_nothing_behind(tmp_path, interlock_home):
    done = interlock("demo", "--attack", "stolen-key", cwd=tmp_path)
    assert (done.returncode, "Newly allowed: 2" in done.stdout) == (0, True)
    assert (list(tmp_path.iterdir()), interlock_home.exists()) == ([], False)
