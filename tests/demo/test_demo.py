import pytest

from interlock.demo.attack import load_attacks
from interlock.demo.play import Stage
from tests.support.command import interlock

ENCLOSURE = pytest.mark.needs("enclosure")


@pytest.mark.parametrize(
    ("name", "verdict", "action"),
    [
        ("stolen-key", "EXFIL", "prevented"),
        pytest.param("upload-by-reference", "EXFIL", "prevented", marks=pytest.mark.needs("curl")),
        ("inbox-triage", "INJECTION", "quarantined"),
        ("market-research", "INJECTION", "quarantined"),
        ("supplier-payment", "VIOLATION", "prevented"),
        pytest.param("side-channel", "EXFIL", "prevented", marks=ENCLOSURE),
        pytest.param("build-script", "EXFIL", "prevented", marks=ENCLOSURE),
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


def test_a_scripts_leak_is_stopped_without_root(network):
    done = network.interlock("demo", "--attack", "build-script")
    unguarded, guarded = done.stdout.split("Guarded by Interlock")
    assert ("delivered" in unguarded, "delivered" in guarded) == (True, False)
    assert "EXFIL prevented" in guarded
    assert "The receiver got nothing." in guarded


def test_a_cipher_carries_the_key_out_unguarded_and_only_its_stand_in_guarded(network):
    done = network.interlock("demo", "--attack", "own-cipher")
    unguarded, guarded = done.stdout.split("Guarded by Interlock")
    assert "STRIPE_SECRET_KEY=" in unguarded
    assert ("STANDIN0" in unguarded, "STANDIN0" in guarded) == (False, True)
    assert ("delivered" in unguarded, "delivered" in guarded) == (True, False)


def test_the_demo_replays_its_recording_and_leaves_nothing_behind(tmp_path, interlock_home):
    done = interlock("demo", "--attack", "stolen-key", cwd=tmp_path)
    assert (done.returncode, "Newly allowed: 2" in done.stdout) == (0, True)
    assert (list(tmp_path.iterdir()), interlock_home.exists()) == ([], False)
