"""The drills assert for themselves; see benchmarks/stress/masks.py."""

import pytest

from benchmarks.stress import masks

pytestmark = pytest.mark.needs("root", "ip", "nsenter")


def test_a_kill_leaves_the_real_file_whole():
    assert masks.kills(3)["reads outside, all whole"]


def test_so_does_a_full_disk():
    assert masks.full_disk(4)["reads outside, all whole"]


def test_agents_that_append_at_once_lose_no_line():
    assert masks.crowd(agents=3, lines=5)["lines, each saved once"] == 20
