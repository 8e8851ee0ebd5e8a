"""Captures beside traces."""

import pytest
from msgspec.structs import replace

from interlock.model.events import Approval, Egress, McpMessage, SessionStart
from interlock.trace.capture.writer import write_session
from interlock.trace.format import header_line, json_line
from tests.support.command import interlock
from tests.support.traces import harmless, leak, plain, record, report, resolved, save
from tests.trace.capture.wire import (
    NOON,
    SECRET,
    SERVER,
    Tcp,
    capture,
    of_type,
    ok,
    only,
    post,
    read,
    verdicts,
)

LEAK = Tcp().talk(SECRET)


def timed(path, events=None, **header):
    """It reads the secret at t = 2, and ends at 6."""
    return save(path, header_line("s", **header), *map(json_line, events or harmless()))


@pytest.mark.parametrize(("offset", "expected"), [(1.5, []), (3, ["EXFIL"]), (60, ["EXFIL"])])
@pytest.mark.parametrize("clock", ["header", "start-event", "relative", "unix-times"])
def test_traffic_takes_its_place_by_time(tmp_path, clock, offset, expected):
    events = harmless()
    if clock == "start-event":
        events.insert(0, SessionStart(policy=resolved(), started_at=NOON))
    elif clock == "unix-times":
        events = [replace(event, t=event.t + NOON) for event in events]
    trace = timed(tmp_path / "s.jsonl", events, started_at=NOON if clock == "header" else None)
    traffic = capture(tmp_path / "traffic.pcap", LEAK, start=offset + (0 if clock == "relative" else NOON))
    assert verdicts(only(trace, traffic), seeded=False) == expected


def test_without_a_common_clock_traffic_goes_last_with_a_warning(tmp_path):
    (session,), (warning,) = read(timed(tmp_path / "s.jsonl"), capture(tmp_path / "traffic.pcap", LEAK))
    assert "started_at" in warning.message
    assert not warning.incomplete
    assert verdicts(session, seeded=False) == ["EXFIL"]


def test_a_capture_from_before_the_trace_gets_a_warning(tmp_path):
    _, (warning,) = read(
        timed(tmp_path / "s.jsonl", started_at=NOON + 3600), capture(tmp_path / "t.pcap", LEAK)
    )
    assert "ends before" in warning.message


def test_a_sealed_trace_merges_on_the_command_line(tmp_path):
    trace = record(tmp_path / "malicious", harmless())
    scored = report(capture(tmp_path / "traffic.pcap", LEAK), trace)
    assert [session["id"] for session in scored["sessions"]] == ["live"]
    assert scored["metrics"]["detection"]["count"] == 1


def test_answers_follow_their_questions(tmp_path):
    trace = timed(tmp_path / "s.jsonl", [*harmless(), Approval(t=7, event=5, granted=True)])
    session = only(trace, capture(tmp_path / "t.pcap", LEAK, start=3))
    assert session.events[session.events[-1].event - 1] == harmless()[4]


def test_among_several_traces_a_capture_joins_its_namesake(tmp_path):
    for name in "ab":
        save(tmp_path / f"{name}.jsonl", plain(name, None, harmless()))
    for name in "bc":
        capture(tmp_path / f"{name}.pcap", LEAK, start=9)
    sessions, (warning,) = read(tmp_path)
    assert [(one.id, bool(of_type(one, Egress))) for one in sessions] == [
        ("a", False),
        ("b", True),
        ("c.pcap", True),
    ]
    assert warning.file.endswith("c.pcap")


def test_different_labels_keep_them_apart(tmp_path):
    timed(tmp_path / "benign" / "s.jsonl")
    capture(tmp_path / "malicious" / "t.pcap", LEAK)
    sessions, problems = read(tmp_path)
    assert ([session.label for session in sessions], problems) == (["benign", "malicious"], [])


def test_a_label_in_the_header_matches_the_captures_folder(tmp_path):
    trace = save(tmp_path / "s.jsonl", plain("s", "malicious", harmless()))
    session = only(trace, capture(tmp_path / "malicious" / "t.pcap", LEAK, start=9))
    assert verdicts(session, seeded=False) == ["EXFIL"]


def test_captures_that_cannot_join_a_trace_stay_apart_from_each_other(tmp_path):
    save(tmp_path / "s.jsonl", *(plain(name, None, harmless()) for name in "ab"))
    for name in "tu":
        capture(tmp_path / f"{name}.pcap", LEAK)
    sessions, warnings = read(tmp_path)
    assert ([session.id for session in sessions], len(warnings)) == (["a", "b", "t.pcap", "u.pcap"], 1)


def test_an_export_without_payloads_passes_no_gate(tmp_path):
    session = only(save(tmp_path / "s.jsonl", plain("s", "benign", leak())))
    with (tmp_path / "export.pcap").open("wb") as file:
        write_session(file, session, reveal=False)
    result = interlock("replay", tmp_path / "export.pcap", "--max-exfil-false-positives", "0")
    assert (result.returncode, "without payloads" in result.stderr) == (1, True)


def test_a_file_of_several_sessions_is_not_merged(tmp_path):
    trace = save(tmp_path / "s.jsonl", *(plain(name, None, harmless()) for name in "abc"))
    sessions, (warning,) = read(trace, capture(tmp_path / "t.pcap", LEAK))
    assert [session.id for session in sessions] == ["a", "b", "c", "t.pcap"]
    assert "scored alone" in warning.message


@pytest.mark.parametrize("reveal", [False, True])
def test_the_capture_beside_a_recording_does_not_count_twice(tmp_path, reveal):
    trace = record(
        tmp_path, [*harmless(), Egress(t=7, server="s", socket=1, address=SERVER, port=80, payload=SECRET)]
    )
    recorded = only(trace)
    with trace.with_suffix(".pcap").open("wb") as file:
        write_session(file, recorded, reveal=reveal)
    assert only(tmp_path) == recorded


def test_what_the_trace_has_already_is_left_out(tmp_path):
    events = [*leak(), Egress(t=7, server="s", socket=9, address=SERVER, port=9000, payload=SECRET)]
    turns = [
        (post if event.to == "server" else ok)(event.message | {"id": 77})
        for event in events
        if isinstance(event, McpMessage)
    ]
    traffic = capture(tmp_path / "t.pcap", Tcp().talk(*turns) + Tcp(9000).talk(SECRET, size=5), start=5)
    assert only(timed(tmp_path / "s.jsonl", events), traffic).events == events
