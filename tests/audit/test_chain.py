import os
import random
import re
import signal
import subprocess
import sys
from datetime import UTC, datetime
from hashlib import sha256

import pytest

from interlock.audit.log import AuditLog, kept_trips, read_lines, rotated_files, verify
from interlock.audit.records import Answered, Noticed, Trip
from interlock.model.decision import Action, Finding, Verdict
from tests.support.command import interlock

WRITER = """
import sys
from datetime import UTC, datetime
from pathlib import Path
from interlock.audit.log import AuditLog
from interlock.audit.records import Noticed
log = AuditLog(Path(sys.argv[1]), 20_000, 10_000)
for number in range(int(sys.argv[3])):
    name = f"<{sys.argv[2]}.{number}>"
    log.append(Noticed(time=datetime.now(UTC), kind="test", message=name), durable=True)
    print(name, flush=True)
"""


def write(path, count, max_bytes=1 << 30, keep=10):
    log = AuditLog(path, max_bytes, keep)
    for number in range(count):
        log.append(Noticed(time=datetime.now(UTC), kind="test", message=f"note {number} é \ud800"))
    log.close()
    return path.read_bytes().splitlines(keepends=True)


def writer(path, name, count):
    command = [sys.executable, "-c", WRITER, path, str(name), str(count)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)


def logged(path):
    return set(re.findall("<.*?>", "".join(file.read_text() for file in [*rotated_files(path), path])))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "audit.jsonl"


def test_every_edit_drop_and_swap_is_named(path):
    lines, rng = write(path, 30), random.Random(1)
    head = verify(path).head.hash
    for _ in range(600):
        changed, kind = list(lines), rng.choice(["edited", "removed", "reordered"])
        at, later = sorted(rng.sample(range(len(lines)), 2))
        if kind == "edited":
            at = rng.choice([at, later])
            line = bytearray(changed[at])
            line[rng.randrange(len(line))] ^= rng.randrange(1, 256)
            if line.strip() == changed[at].strip():
                continue
            changed[at] = bytes(line)
        elif kind == "removed":
            del changed[at]
        else:
            changed[at], changed[later] = changed[later], changed[at]
        path.write_bytes(b"".join(changed))
        assert f"record {at + 1} was {kind}" in verify(path, head).broken


def test_an_edit_with_a_fresh_hash_breaks_the_next_link(path):
    lines = write(path, 5)
    hashed = lines[2].rpartition(b',"hash"')[0].replace(b"note 2", b"note X")
    lines[2] = b'%b,"hash":"%b"}\n' % (hashed, sha256(hashed).hexdigest().encode())
    path.write_bytes(b"".join(lines))
    assert "record 3 was edited" in verify(path).broken


def test_truncation_shows_only_against_a_head_kept_elsewhere(path):
    lines = write(path, 5)
    head = re.search("head: (.*)", interlock("audit", "verify", path).stdout)[1]
    write(path, 2)
    assert interlock("audit", "verify", path, "--head", head).returncode == 0
    path.write_bytes(b"".join(lines[:3]))
    assert interlock("audit", "verify", path).returncode == 0
    checked = interlock("audit", "verify", path, "--head", head)
    assert (checked.returncode, "truncated after record 3" in checked.stdout) == (1, True)


@pytest.mark.parametrize("arguments", [["missing.jsonl"], ["."], [__file__, "--head", "xyz"]])
def test_bad_arguments_get_a_clear_error(arguments):
    checked = interlock("audit", "verify", *arguments)
    assert (checked.returncode, "Traceback" in checked.stderr) == (2, False)


@pytest.mark.parametrize(("encoding", "ending"), [("utf-8-sig", "\n"), ("utf-16", "\r\n"), ("utf-8", "\n\n")])
def test_a_copy_saved_another_way_still_verifies(path, encoding, ending):
    write(path, 3)
    path.write_bytes(path.read_text("utf-8").replace("\n", ending).encode(encoding))
    assert (verify(path).broken, verify(path).head.seq) == ("", 3)


@pytest.mark.parametrize("cut", [1, 2, 40, 150])
def test_a_torn_last_line_is_no_tampering_and_is_repaired(path, cut):
    write(path, 3)
    os.truncate(path, path.stat().st_size - cut)
    assert verify(path).broken == ""
    write(path, 1)
    assert (verify(path).broken, verify(path).warning, verify(path).head.seq) == ("", "", 4)


@pytest.mark.parametrize("zeros", [1, 2, 3, 4, 100])
def test_zeros_at_the_start_are_not_taken_for_another_encoding(path, zeros):
    lines = write(path, 3)
    path.write_bytes(bytes(zeros) + b"".join(lines)[zeros:])
    assert [line + b"\n" for _, line, _ in read_lines(path)][1:] == lines[1:]
    ran = interlock("audit", "verify", path)
    assert (ran.returncode, "audit.jsonl:1:1: record 1 was" in ran.stdout + ran.stderr) == (1, True)


@pytest.mark.parametrize("kept", [0, 5, 100])
def test_zeros_that_a_power_cut_left_at_the_end_are_repaired(path, kept):
    write(path, 20, max_bytes=1500)
    path.write_bytes(path.read_bytes()[:kept] + bytes(4096))
    assert (verify(path).broken, "cut off" in verify(path).warning) == ("", True)
    write(path, 1)
    assert (verify(path).broken, verify(path).warning) == ("", "")


def test_the_chain_runs_through_rotation_and_pruning(path):
    write(path, 60, max_bytes=1500, keep=3)
    kept = rotated_files(path)
    assert len(kept) == 3
    assert (verify(path).broken, verify(path).first > 1, verify(path).head.seq > 60) == ("", True, True)
    assert {file.stat().st_mode & 0o777 for file in [*kept, path]} == {0o600}
    kept[1].unlink()
    assert "was removed" in verify(path).broken


def write_trips(path, numbers, keep=1):
    log, now = AuditLog(path, 2000, keep), datetime.now(UTC)
    for number in numbers:
        finding = Finding(number, Verdict.EXFIL, Action.PREVENTED, "secret-overlap", f"<{number}>")
        log.append(Trip(time=now, finding=finding, policy="", timeline=()))
        log.append(Answered(time=now, about=number, granted=False))
        write(path, 12, max_bytes=2000, keep=keep)
    log.close()


def trips_in(path):
    files = [kept_trips(path), *rotated_files(path), path]
    return [int(number) for file in files for number in re.findall("<(.*?)>", file.read_text())]


@pytest.mark.parametrize("keep", [0, 2])
def test_rotation_deletes_routine_records_and_keeps_trips(path, keep, tmp_path):
    write_trips(path, range(10), keep)
    assert (trips_in(path), len(rotated_files(path))) == (list(range(10)), keep)
    assert ("note" in kept_trips(path).read_text(), '"approval"' in kept_trips(path).read_text()) == (
        False,
        True,
    )
    assert interlock("audit", "verify", path).returncode == 0
    assert interlock("view", path, "--output", tmp_path / "page.html").returncode == 0


def test_the_chain_vouches_for_the_kept_trips(path):
    write_trips(path, range(6))
    kept = kept_trips(path)
    lines = kept.read_bytes().splitlines(keepends=True)
    for changed, complaint in (
        ([lines[0].replace(b"<0>", b"<9>"), *lines[1:]], "edited"),
        (lines[2:], "removed"),
        (lines[:-1], "truncated"),
    ):
        kept.write_bytes(b"".join(changed))
        assert complaint in verify(path).broken
    kept.unlink()
    assert "is missing" in verify(path).warning


def test_an_interrupted_rotation_keeps_each_trip_once(path, monkeypatch):
    write_trips(path, range(3))
    with monkeypatch.context() as patch:
        patch.setattr("pathlib.Path.unlink", lambda file, missing_ok: None)
        write_trips(path, range(3, 6))
    write_trips(path, range(6, 9))
    assert (trips_in(path), verify(path).broken) == (list(range(9)), "")


def test_a_running_writer_exposes_the_loss_of_its_records(path):
    log, record = AuditLog(path, 1 << 30, 1), Noticed(time=datetime.now(UTC), kind="test", message="")
    log.append(record)
    path.unlink()
    log.append(record)
    assert "record 1 was removed" in verify(path).broken


def test_concurrent_writers_make_one_chain(path):
    writers = [writer(path, name, 150) for name in range(4)]
    reported = {line for process in writers for line in process.communicate()[0].split()}
    assert (verify(path).broken, len(reported), logged(path)) == ("", 600, reported)


def test_a_hundred_kills_lose_no_reported_record(path):
    rng, reported = random.Random(2), set()
    for name in range(100):
        process = writer(path, name, 1_000_000)
        reported.update(process.stdout.readline().strip() for _ in range(rng.randrange(1, 30)))
        process.send_signal(signal.SIGKILL)
        reported.update(re.findall("<.*?>", process.stdout.read()))
        process.wait()
        process.stdout.close()
    assert verify(path).broken == ""
    assert reported <= logged(path)


def test_verify_finds_the_users_own_log_and_accuses_no_other_file(path, interlock_home):
    assert "The first guarded session starts it" in interlock("audit", "verify").stderr
    write(interlock_home / "audit.jsonl", 3)
    head = verify(interlock_home / "audit.jsonl").head.hash
    assert head in interlock("audit", "verify").stdout
    path.write_text("a shopping list\n")
    mistaken = interlock("audit", "verify", path)
    assert (mistaken.returncode, "is not an audit log" in mistaken.stderr) == (2, True)
    assert interlock("audit", "verify", path, "--head", head).returncode == 1
