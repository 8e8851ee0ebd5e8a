import codecs
import gzip

import pytest

from interlock.model.errors import InterlockError
from interlock.trace import format as trace_format
from interlock.trace.inputs import find_inputs, read_inputs
from interlock.trace.keys import Keyring
from interlock.trace.session import Problem, RecordedSession
from tests.support.traces import KEY, exchanges, harmless, leak, plain, record, save

EVENTS = exchanges(("say", {"text": "naïve \u2028 \x85 🙂", "inner": {"interlock_trace": 1}}, "é"))
ONE, TWO = plain("one", "benign", EVENTS), plain("two", None, harmless())


def read(*paths):
    pending = read_inputs(find_inputs(paths))
    return [item if isinstance(item, Problem) else item.load(Keyring()) for item in pending]


SAVED_AS = {
    "bom": codecs.BOM_UTF8 + ONE + codecs.BOM_UTF8 + TWO,
    "crlf": (ONE + TWO).replace(b"\n", b"\r\n"),
    "cr": (ONE + TWO).replace(b"\n", b"\r"),
    "blank lines": b"\n" + (ONE + TWO).replace(b"\n", b"\n \t\n\n"),
    "utf-16": ONE.decode().encode("utf-16") + TWO.decode().encode("utf-16"),
    "utf-16-be without a mark": (ONE + TWO).decode().encode("utf-16-be"),
    "gzip members": gzip.compress(ONE) + gzip.compress(TWO),
    "gzipped utf-16": gzip.compress((ONE + TWO).decode().encode("utf-16")),
    "no final newlines": ONE.rstrip() + TWO.rstrip(),
}


@pytest.mark.parametrize("way", SAVED_AS)
def test_how_a_file_was_saved_changes_nothing(tmp_path, way):
    sessions = read(save(tmp_path / "t.jsonl", SAVED_AS[way]))
    assert [(one.id, one.label, one.events, one.problems) for one in sessions] == [
        ("one", "benign", EVENTS, ()),
        ("two", None, harmless(), ()),
    ]


def test_utf16_that_is_cut_inside_a_character_names_the_fix(tmp_path):
    found = read(save(tmp_path / "t.jsonl", (ONE + TWO).decode().encode("utf-16")[:-1]))
    assert found[0].events == EVENTS
    problems = [problem for one in found for problem in getattr(one, "problems", [one])]
    assert any(problem.incomplete and "save it as UTF-8" in problem.message for problem in problems)


def test_plain_traces_take_lone_surrogates_and_huge_integers(tmp_path):
    line = '{"type":"mcp","server":"s","to":"server","message":{"\\ud800":1' + "0" * 5000 + "}}\n"
    [session] = read(save(tmp_path / "t", '{"interlock_trace":1}\n', line))
    assert session.events[0].message == {"\ud800": 10**5000}
    assert session.id == "t#1"


def test_a_cut_recording_can_have_others_appended(tmp_path):
    cut = record(tmp_path, leak()).read_bytes()[:-200]
    first, second = read(save(tmp_path / "all", cut, TWO))
    assert "cut off" in first.problems[0].message
    assert second.events == harmless()


@pytest.mark.parametrize(
    "line",
    [
        f"STRIPE_KEY={KEY}",
        f'{{"type":"mcp","server":"s","to":"{KEY}","message":{{}}}}',
        f'{{"type":"mcp","t":"{KEY}"}}',
        f'{{"type":"server","server":"s","env":{{"{KEY}":1}}}}',
        f'{{"type":"mcp","message":"{KEY}',
        f'["{KEY}"]',
        "[" * 100_000,
        b'{"type":"skipped","reason":"\xff"}',
    ],
    ids=range(8),
)
def test_a_damaged_line_costs_one_session_and_is_never_quoted(tmp_path, line):
    problem, session = read(save(tmp_path / "t", ONE, line, "\n", ONE.split(b"\n", 1)[1], TWO))
    assert (problem.line, problem.incomplete) == (4, True)
    assert KEY[8:16].lower() not in problem.message.lower()
    assert session.id == "two"


def test_an_unknown_event_keeps_later_numbers_and_is_reported(tmp_path):
    header, rest = ONE.split(b"\n", 1)
    [session] = read(save(tmp_path / "t", header, '\n{"type":"mpc"}\n', rest))
    assert session.events[1:] == EVENTS
    assert [problem.incomplete for problem in session.problems] == [True]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "empty"),
        (b'{"role":"user"}\n', "not an Interlock trace"),
        (b'{"interlock_trace":2}\n', "newer format"),
        (b'{"interlock_trace":"x"}\n', "version"),
        (gzip.compress(ONE)[:-12], "cut off"),
        (b"\x1f\x8b" + bytes(30), "damaged"),
    ],
    ids=range(6),
)
def test_a_bad_file_names_its_cause(tmp_path, content, words):
    assert words in read(save(tmp_path / "t", content))[-1].message


def test_older_formats_pass_through_each_converter(monkeypatch):
    monkeypatch.setattr(trace_format, "VERSION", 3)
    monkeypatch.setitem(trace_format.CONVERTERS, 1, lambda old: {**old, "reason": "a"})
    monkeypatch.setitem(trace_format.CONVERTERS, 2, lambda old: {**old, "reason": old["reason"] + "b"})
    assert trace_format.upgraded({"type": "skipped"}, 1).reason == "ab"


def test_a_folder_supplies_only_a_missing_label(tmp_path):
    save(tmp_path / "malicious" / "a.jsonl", ONE, TWO)
    save(tmp_path / "malicious" / "gaps" / "may" / "b.jsonl.gz", gzip.compress(TWO))
    save(tmp_path / "other" / "c.txt", TWO)
    save(tmp_path / "other" / "notes.txt", "not a trace")
    (tmp_path / "other" / "loop").symlink_to(tmp_path)
    sessions = read(tmp_path, tmp_path / "other" / "c.txt")
    assert all(isinstance(session, RecordedSession) for session in sessions)
    assert [session.label for session in sessions] == ["benign", "malicious", "gap", None]


def test_nothing_to_read_is_an_error(tmp_path):
    with pytest.raises(InterlockError, match="no traces"):
        read(tmp_path)
    with pytest.raises(InterlockError, match="does not exist"):
        read(tmp_path / "missing")
