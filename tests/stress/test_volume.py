"""The drills assert for themselves; see benchmarks/stress/volume.py."""

from benchmarks.stress import volume


def test_a_long_pipelined_session_loses_nothing_and_blocks_only_leaks(tmp_path):
    volume.long_session(tmp_path, calls=8000)


def test_waves_of_sessions_leave_nothing_behind(tmp_path):
    volume.many_sessions(tmp_path, sessions=8, calls=5, waves=2)


def test_other_sessions_go_on_beside_a_large_message(tmp_path):
    assert volume.beside_a_costly_message(tmp_path, volume.large_text(4 << 20))["small calls meanwhile"] > 5
