"""The journal's file: torn, damaged, lost, and rewritten while others use it."""

import contextlib
import fcntl
import os
import random
import shutil
import subprocess
import sys

import pytest

from interlock.scope import journal, store
from interlock.scope.store import JOURNAL, DamagedError, FileStore
from tests.scope.members import Scope
from tests.support.conversation import verdicts
from tests.support.secrets import make_secret

RECORDS = [b"first", b"", b"third" * 9]
WRITER = """
import os, sys
from pathlib import Path
from interlock.scope.store import FileStore
store = FileStore(Path(sys.argv[1]), "")
for number in range(10**9):
    store.append([b"keep %d %d" % (os.getpid(), number), b"spare" * 3000])
    os.write(1, b"keep %d %d\\n" % (os.getpid(), number))
    if number % 7 == 0:
        store.read()
        store.remove({number for number, record in store.records().items() if record.startswith(b"spare")})
"""


def opened(folder):
    return contextlib.closing(FileStore(folder, "work"))


@pytest.fixture
def whole(tmp_path):
    with opened(tmp_path) as writer:
        writer.append(RECORDS)
    return (tmp_path / JOURNAL).read_bytes()


@pytest.fixture
def scope(tmp_path):
    with Scope(tmp_path) as scope:
        yield scope


@pytest.fixture
def path(scope, interlock_home):
    return interlock_home / "scopes" / scope.name / JOURNAL


def test_a_write_cut_at_any_byte_loses_only_itself(tmp_path, whole):
    for size in range(whole.index(b"first") + 5, len(whole)):
        (tmp_path / JOURNAL).write_bytes(whole[:size])
        with opened(tmp_path) as reader, opened(tmp_path) as writer:
            assert reader.read() in (RECORDS[:1], RECORDS[:2])
            writer.append([b"next"])
            assert reader.read() == [b"next"]


def test_the_zeros_that_a_power_cut_leaves_are_no_damage(tmp_path, whole):
    (tmp_path / JOURNAL).write_bytes(whole + bytes(500))
    with opened(tmp_path) as reader:
        assert reader.read() == RECORDS


def test_any_changed_byte_is_damage(tmp_path, whole):
    for at in range(len(whole)):
        (tmp_path / JOURNAL).write_bytes(whole[:at] + bytes([whole[at] ^ 16]) + whole[at + 1 :])
        with opened(tmp_path) as reader, pytest.raises(DamagedError, match="--forget"):
            reader.read()


def test_writers_that_rewrite_and_are_killed_lose_and_repeat_nothing(tmp_path):
    def start():
        return subprocess.Popen([sys.executable, "-c", WRITER, tmp_path], stdout=subprocess.PIPE)

    rng, seen, written, writers = random.Random(0), [], set(), [start() for _ in range(3)]
    with opened(tmp_path) as reader:
        for turn in range(9):
            with writers.pop(0) as writer:
                for _ in range(rng.randrange(1, 30)):
                    written.add(writer.stdout.readline().strip())
                    seen += reader.read()
                writer.kill()
                written.update(writer.stdout.read().splitlines())
            writers += [start()] if turn < 6 else []
        kept = [record for record in seen + reader.read() if record.startswith(b"keep")]
    with opened(tmp_path) as late:
        assert [record for record in late.read() if record.startswith(b"keep")] == kept
    assert len(set(kept)) == len(kept)
    assert written <= set(kept)


def test_a_busy_scope_stays_small_and_keeps_its_secrets(scope, path, key, monkeypatch):
    monkeypatch.setattr(store, "GROWTH_BYTES", 1 << 20)
    monkeypatch.setitem(journal.KEPT, journal.RecordKind.RESULTS, (5, 1 << 20))
    idle, busy = scope.join(), scope.join(record=False)
    scope.once(lambda member: member.read_file(f"KEY={key}"))
    for number in range(150):
        busy.read("web/fetch", f"page {number} " * 8000)
    assert path.stat().st_size < 4 << 20
    assert idle.send(key).blocked
    assert scope.join().send(key).blocked


def test_secrets_that_are_read_again_and_again_are_kept_once(scope, path, monkeypatch):
    monkeypatch.setattr(journal, "FRESH_FRACTION", 0)
    monkeypatch.setattr(journal, "_MIB", 1000)
    monkeypatch.setitem(journal.KEPT, journal.RecordKind.RESULTS, (1, 1))
    keys = [make_secret("stripe-key", seed) for seed in range(50)]
    for _ in range(12):
        scope.once(lambda member: member.read_file("\n".join(keys)))
    member = scope.join()
    with opened(path.parent) as reader:
        assert sum(record[0] == journal.RecordKind.TAINT for record in reader.read()) <= 2
    assert member.engine.taint_size[0] == len(keys)


@pytest.mark.parametrize("fail_closed", [True, False])
def test_a_full_disk_follows_the_policy_and_what_was_learnt_is_saved_later(
    scope, key, monkeypatch, fail_closed
):
    def half_written(file, data, offset, write=os.pwrite):
        write(file, data[: len(data) // 2], offset)
        raise OSError(28, "No space left on device")

    member = scope.join(fail_closed=fail_closed)
    with monkeypatch.context() as patched:
        patched.setattr(os, "pwrite", half_written)
        decision = member.read_file(f"KEY={key}")
    assert (decision.findings[0].verdict, decision.blocked) == ("UNCHECKED", fail_closed)
    assert not member.send("hello").findings
    assert scope.join().send(key).blocked


def test_a_running_member_refuses_while_the_journal_is_damaged(scope, path):
    member = scope.join()
    with path.open("ab") as file:
        file.write(b"not a record, and no torn one either")
    refused = member.send("hello")
    assert (verdicts(refused), "--forget" in refused.findings[0].message) == (
        [("UNCHECKED", "prevented")],
        True,
    )
    FileStore(path.parent, scope.name).forget()
    assert not member.send("hello").findings


def test_a_journal_sealed_under_another_key_is_refused(scope, key, interlock_home):
    scope.once(lambda member: member.read_file(f"KEY={key}"))
    (interlock_home / "keys" / "scope.key").unlink()
    with pytest.raises(DamagedError, match="another key"):
        scope.join()


def test_running_members_write_their_secrets_again_when_the_folder_is_lost(scope, path, key):
    member = scope.join()
    member.read_file(f"KEY={key}")
    shutil.rmtree(path.parent)
    assert member.send(key).blocked
    assert scope.join().send(key).blocked


def test_a_suspended_writer_is_named_and_not_waited_for_without_end(scope, path, monkeypatch):
    monkeypatch.setattr(store, "LOCK_SECONDS", 0.01)
    member = scope.join()
    with path.open("rb") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        assert "suspended" in member.send("hello").findings[0].message
    assert not member.send("hello").findings
