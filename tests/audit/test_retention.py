"""Old records, trips and recordings go, and what is left still verifies."""

import contextlib
import os
import random
import re
import time
from datetime import UTC, datetime

import pytest

from interlock.audit import log as audit_log
from interlock.audit.log import AuditLog, kept_trips, rotated_files, verify
from interlock.audit.records import Noticed, Trip
from interlock.model.decision import Action, Finding, Verdict
from interlock.model.operations import Retention
from interlock.trace.labelling import label_trace
from interlock.trace.recorder import Recorder
from interlock.trace.retention import delete_old_recordings
from tests.support.client import is_blocked, wait_until
from tests.support.command import interlock
from tests.support.secrets import make_secret
from tests.support.servers import entry, fixture
from tests.support.web import HttpClient, listening

DAY = 86_400


class Calendar:
    """A log that is written on made-up days. Each record says which."""

    def __init__(self, path, monkeypatch, *limits):
        self.path, self.day, self.log = path, 0, AuditLog(path, *limits)
        monkeypatch.setattr(audit_log, "time", self)

    def time(self):
        return self.day * DAY

    def write(self, is_trip):
        now, text = datetime.fromtimestamp(self.time(), UTC), f"<{'trip' if is_trip else 'note'} {self.day}>"
        finding = Finding(1, Verdict.EXFIL, Action.PREVENTED, "secret-overlap", text)
        trip = Trip(time=now, finding=finding, policy="", timeline=())
        self.log.append(trip if is_trip else Noticed(time=now, kind="test", message=text))

    def next_day(self):
        for file in (*rotated_files(self.path), self.path):
            if file.exists() and file.stat().st_mtime > self.time():
                os.utime(file, (self.time(), self.time()))
        self.day += 1
        self.log.expire()

    def days(self, kind):
        text = "".join(file.read_text() for file in self.path.parent.glob("audit.jsonl*"))
        return sorted(map(int, re.findall(rf"<{kind} (\d+)>", text)))


@pytest.mark.parametrize("keep", [0, 1, 3, 1000])
def test_records_last_their_time_and_little_longer_and_the_log_always_verifies(tmp_path, monkeypatch, keep):
    rng, written = random.Random(keep), {"note": [], "trip": []}
    calendar = Calendar(tmp_path / "audit.jsonl", monkeypatch, 1 << 30, keep, 10 * DAY, Retention(30 * DAY))
    with contextlib.closing(calendar.log):
        for day in range(160):
            for kind in rng.choices(["note", "trip"], k=rng.randrange(1, 4) * (day < 100)):
                calendar.write(kind == "trip")
                written[kind].append(day)
            calendar.next_day()
            assert (verify(calendar.path).broken, verify(calendar.path).warning) == ("", "")
            for kind, age in (("note", 10), ("trip", 30)):
                days, young = calendar.days(kind), [one for one in written[kind] if one > calendar.day - age]
                assert all(calendar.day - one <= age + (3 if keep > 10 else 13) for one in days)
                assert (kind, keep) == ("note", 0) or days[len(days) - len(young) :] == young
    assert calendar.days("note") == calendar.days("trip") == []


def test_kept_trips_stay_under_their_size_and_an_edit_still_shows(tmp_path, monkeypatch):
    calendar = Calendar(tmp_path / "audit.jsonl", monkeypatch, 2000, 1, 0, Retention(max_bytes=8000))
    kept = kept_trips(calendar.path)
    with contextlib.closing(calendar.log):
        for _ in range(100):
            calendar.write(is_trip=True)
            calendar.next_day()
    assert 4000 < kept.stat().st_size <= 8000
    assert calendar.days("trip") == list(range(calendar.days("trip")[0], 100))
    assert interlock("audit", "verify", calendar.path).returncode == 0
    assert interlock("view", calendar.path, "--output", tmp_path / "page.html").returncode == 0
    lines = kept.read_bytes().splitlines(keepends=True)
    for changed in (lines[1:], lines[:2] + lines[3:], lines[:-2]):
        kept.write_bytes(b"".join(changed))
        assert verify(calendar.path).broken


def test_only_ended_unlabelled_recordings_go_and_the_oldest_first(tmp_path):
    def record(number, days_ago):
        recorder = Recorder(tmp_path, f"20260101T000000Z-http-{number:08x}")
        recorder.path.with_suffix(".pcap").write_bytes(bytes(10_000))
        return recorder, days_ago

    def left():
        return sorted(int(path.stem[-8:], 16) for path in tmp_path.glob("2026*"))[::2]

    recorders = [record(number, days_ago) for number, days_ago in enumerate([50, 40, 30, 3, 2, 1])]
    for recorder, _ in recorders[1:]:
        recorder.close()
    label_trace(recorders[1][0].path, "benign")
    (mine := tmp_path / "incident.jsonl").write_bytes(recorders[2][0].path.read_bytes())
    os.utime(mine, (0, 0))
    for recorder, days_ago in recorders:
        for path in (recorder.path, recorder.path.with_suffix(".pcap")):
            os.utime(path, (time.time() - days_ago * DAY,) * 2)
    assert (delete_old_recordings(tmp_path, Retention(max_age=7 * DAY)), left()) == (True, [0, 1, 3, 4, 5])
    assert (delete_old_recordings(tmp_path, Retention(max_bytes=35_000)), left()) == (True, [0, 1, 4, 5])
    assert (delete_old_recordings(tmp_path, Retention(max_bytes=5000)), left()) == (False, [0, 1])
    assert mine.exists()
    recorders[0][0].close()


def test_a_running_proxy_expires_a_busy_callers_records_and_keeps_its_taint(tmp_path, interlock_home):
    secret, traces, log = make_secret("github-token"), tmp_path / "traces", interlock_home / "audit.jsonl"
    (tmp_path / "first.env").write_text(f"GITHUB_TOKEN={secret}\n")
    limits = {"audit": {"max_age": "2s"}, "recordings": {"max_age": "2s"}}
    with listening(tmp_path, "--record", traces, servers=[entry("tools", fixture())], **limits) as proxy:
        client = HttpClient(proxy.url, "alice")
        client.call("read_file", path=str(tmp_path / "first.env"))
        [first] = traces.iterdir()

        def is_gone():
            assert is_blocked(client.call("send_message", body=secret))
            with contextlib.suppress(FileNotFoundError):
                files = [*rotated_files(log), log]
                return not first.exists() and not any('first.env"]' in file.read_text() for file in files)

        wait_until(is_gone)
    assert interlock("audit", "verify").returncode == 0
    assert '"type":"trip"' in kept_trips(log).read_text()
