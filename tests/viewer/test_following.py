import json
import random
from itertools import takewhile

import pytest

from interlock.audit.log import AuditLog, rotated_files
from interlock.viewer import reader
from interlock.viewer.reader import LogReader
from interlock.viewer.server import PageFeed
from tests.viewer.logs import allowed, leak, trip, write


class Page:
    """What a page that reconnects for every look would hold."""

    def __init__(self, path):
        self._feed = PageFeed()
        self._reader = LogReader(path, self._feed)
        self._last_id = ""
        self.resets = 0

    def look(self):
        self._reader.chain.check()
        self._reader.catch_up()
        for message in takewhile(bool, self._feed.read(self._last_id)):
            self._last_id = message.id or self._last_id
            data = json.loads(message.data)
            if message.event == "reset":
                self.rows, self.resets = {}, self.resets + 1
            elif message.event == "batch":
                self.rows |= {row[0]: (row[1], data["texts"][row[3][0]]) for row in data["rows"]}
            elif message.event == "state":
                self.state, self.chain = data, data["chain"]
        return self

    @property
    def seqs(self):
        return [self.rows[number][0] for number in sorted(self.rows)]

    @property
    def types(self):
        return [self.rows[number][1] for number in sorted(self.rows)]


def calls(count):
    return (allowed(number) for number in range(count))


@pytest.mark.parametrize(("keep", "most_at_once"), [(1000, 25), (0, 1)])
def test_every_record_arrives_once_through_rotations(path, keep, most_at_once):
    rng, log, page = random.Random(keep), AuditLog(path, 1500, keep), Page(path).look()
    for _ in range(40):
        for record in calls(rng.randint(0, most_at_once)):
            log.append(record)
        assert page.look().chain["status"] != "broken"
    log.close()
    assert page.types.count("continued") > 2
    assert page.seqs == list(range(1, json.loads(path.read_bytes().splitlines()[-1])["seq"] + 1))
    assert (page.resets, page.chain["status"]) == (1, "intact")
    assert bool(rotated_files(path)) == bool(keep)


def test_a_line_is_shown_only_once_it_is_whole(log, tmp_path):
    growing, whole, rng = tmp_path / "growing.jsonl", log.read_bytes(), random.Random(2)
    page = Page(growing)
    with growing.open("wb", buffering=0) as file:
        while file.tell() < len(whole):
            file.write(whole[file.tell() : file.tell() + rng.randint(1, 400)])
            assert page.look().state["unreadable"] == 0
    assert (page.seqs, page.resets) == (list(range(1, 18)), 1)


def test_a_torn_line_gives_way_to_the_record_that_replaces_it(path):
    whole = write(path, calls(3)).read_bytes()
    path.write_bytes(whole[:-90])
    page = Page(path).look()
    assert (page.seqs, page.chain["status"]) == ([1, 2], "intact")
    assert "cut off" in page.chain["detail"]
    write(path, calls(1))
    assert (page.look().types, page.resets) == (["allowed", "allowed", "recovered", "allowed"], 1)


@pytest.mark.parametrize(
    "variant",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\n \n").encode(),
        lambda text: text.rstrip().encode(),
    ],
)
def test_an_editors_way_of_saving_changes_nothing(log, variant):
    expected = Page(log).look()
    log.write_bytes(variant(log.read_text()))
    found = Page(log).look()
    assert (found.rows, found.state) == (expected.rows, expected.state)


def test_damage_hides_no_other_record(log):
    lines = log.read_bytes().splitlines(keepends=True)
    lines[1] = lines[1].replace(b".env", b".txt")
    lines[3] = b"\xff\x00 not a record\n"
    lines[5] = b'{"type":"notice","x":' + b"[" * 50_000 + b"\n"
    log.write_bytes(b"".join(lines))
    page = Page(log).look()
    assert page.seqs == [1, 0, 3, 0, 5, 0, *range(7, 18)]
    assert page.state["unreadable"] == 2
    assert page.chain == {"status": "broken", "detail": "audit.jsonl:2:1: record 2 was edited.", "head": ""}


@pytest.mark.parametrize("kept", [0, 5])
def test_a_log_that_is_cut_short_while_watched_is_broken_for_good(log, kept):
    page = Page(log).look()
    log.write_bytes(b"".join(log.read_bytes().splitlines(keepends=True)[:kept]))
    assert (len(page.look().rows), page.chain["status"]) == (kept, "broken")
    write(log, calls(20))
    assert (len(page.look().rows), page.chain["status"]) == (kept + 20, "broken")


def test_routine_calls_push_out_only_each_other(path, monkeypatch):
    monkeypatch.setattr(reader, "MAX_LANE_ENTRIES", 30)
    monkeypatch.setattr(reader, "MAX_BATCH_ENTRIES", 10)
    page = Page(write(path, [trip(leak()), *calls(99)])).look()
    assert page.seqs == [1, *range(71, 101)]
    assert page.state["dropped"] == {"trips": [0, 0], "others": [69, 70]}
