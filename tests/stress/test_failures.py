"""The drills assert for themselves; see benchmarks/stress/failures.py."""

import pytest

from benchmarks.stress import failures, sensor


def test_a_killed_proxy_has_logged_every_refusal_that_the_client_saw(tmp_path):
    assert failures.killed_proxies(tmp_path, kills=3)["refusals seen, all in the log"] >= 3


def test_servers_and_the_scope_may_be_killed_or_stalled_at_any_moment(tmp_path):
    counts = failures.random_strikes(tmp_path, 60, "--scope", failures.SCOPE)
    assert counts.keys() >= {"kills", "stalls"}


@pytest.mark.needs("root", "bcc")
def test_so_may_the_sensor(tmp_path):
    assert sensor.struck_sensor(tmp_path, turns=2).keys() == {"kills", "stalls"}


@pytest.mark.parametrize("scope", [False, True])
def test_a_full_disk_refuses_calls_until_there_is_room(tmp_path, scope):
    assert failures.full_disk(tmp_path, room=30_000, scope=scope)["keys read before it filled"]
