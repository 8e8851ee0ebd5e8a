"""`trace export`."""

import stat
import subprocess

import pytest
from scapy.utils import rdpcap

from interlock.model import events as ev
from interlock.trace.capture.writer import write_session
from interlock.trace.session import RecordedSession
from tests.support.command import interlock
from tests.support.needs import ROOT
from tests.support.traces import KEY, found, leak, plain, record, report, resolved, save
from tests.trace.capture.wire import (
    DOTENV,
    SECRET,
    Tcp,
    call,
    capture,
    findings,
    messages,
    only,
    post,
    read,
    tshark,
    verdicts,
)

FAULTS = '_ws.malformed || _ws.expert.severity == "error"'
CHECKSUMS = [f"-o{protocol}.check_checksum:TRUE" for protocol in ("ip", "tcp", "udp")]
SOCKET = {"server": "s", "socket": 1, "address": "2001:db8::9", "port": 4444, "host": KEY, "program": KEY}
EVERY_KIND = [
    ev.SessionStart(policy=resolved(), fingerprint_key=b"k" * 32, started_at=1.8e9),
    ev.ServerStart(server="tools", env={"TOKEN": KEY}, profile="claude-code"),
    *leak(),
    ev.McpMessage(
        server=f"{KEY} é\ud800", to="server", message=call(9, "\udc00", n=10**30, text="x" * 200_000)
    ),
    ev.McpMessage(
        server="s", to="client", message={}, channel="c", real_paths={"a" * 70_000: KEY}, held=False
    ),
    ev.Approval(t=6.123456789, event=7, granted=True),
    ev.FileOpen(server="s", path="/srv/.env", content=DOTENV),
    ev.Lookup(name=KEY, addresses=("2001:db8::9",)),
    ev.Connect(**SOCKET),
    ev.Egress(**SOCKET, payload=SECRET * 3000, held=True),
    ev.Egress(**SOCKET, unread=True),
    ev.SocketClose(**SOCKET),
    ev.Egress(server="s", socket=2, address="192.0.2.9", port=9999, protocol="udp", payload=SECRET),
    ev.Egress(server="s", socket=3, address=f"/run/{KEY}", protocol="unix", payload=SECRET),
    ev.Loss(where="ring", count=2),
    ev.Fault(cause="none"),
    ev.Outcome(event=14, killed=True),
    ev.PolicyReload(policy=resolved(enforcement="monitor")),
    ev.Skipped(),
]


def exported(path, *sessions, reveal=True):
    with path.open("wb") as file:
        for session in sessions:
            write_session(file, session, reveal=reveal)
    return path


def whole(events=EVERY_KIND):
    return RecordedSession("all", "malicious", "", events)


def test_every_kind_of_event_comes_back_exactly(tmp_path):
    session = only(exported(tmp_path / "a.pcap", whole()))
    assert (session.id, session.label, session.events) == ("all", "malicious", EVERY_KIND)


def test_without_reveal_only_headers_are_written(tmp_path):
    path = exported(tmp_path / "a.pcap", whole(), reveal=False)
    assert SECRET[8:16] not in path.read_bytes()
    packets = rdpcap(str(path))
    assert max(map(len, packets)) <= 60
    assert sum(packet.wirelen for packet in packets) > 200_000
    (session,), (problem,) = read(path)
    assert (set(verdicts(session)), problem.incomplete) == ({"UNCHECKED"}, True)


@pytest.mark.needs("tshark")
@pytest.mark.parametrize("reveal", [False, True])
def test_tshark_finds_no_fault(tmp_path, reveal):
    path = exported(tmp_path / "a.pcap", whole(), whole(leak()), reveal=reveal)
    assert tshark(path, *CHECKSUMS, "-Y", FAULTS) == ""
    hosts = tshark(path, "-Y", 'http.host == "tools" && json')
    assert len(hosts.splitlines()) == (6 if reveal else 0)


@pytest.fixture(scope="module")
def corpus():
    sessions, _ = read(ROOT / "corpus")
    assert len(sessions) > 50
    return sessions


def test_the_corpus_replays_to_the_same_findings(tmp_path, corpus):
    again, problems = read(exported(tmp_path / "a.pcap", *corpus))
    assert not problems
    assert [(one.id, one.label, one.events, one.adapt_policy) for one in again] == [
        (one.id, one.label, one.events, one.adapt_policy) for one in corpus
    ]
    for before, after in list(zip(corpus, again, strict=True))[::10]:
        assert findings(after) == findings(before)


@pytest.mark.needs("tshark")
def test_tshark_finds_no_fault_in_the_corpus(tmp_path, corpus):
    assert tshark(exported(tmp_path / "a.pcap", *corpus), "-Y", FAULTS) == ""


@pytest.mark.needs("editcap")
def test_without_its_comments_an_export_is_ordinary_traffic(tmp_path):
    session = whole([EVERY_KIND[1], *leak()])
    subprocess.run(["editcap", "-F", "pcap", exported(tmp_path / "a", session), tmp_path / "b"], check=True)
    again = only(tmp_path / "b")
    assert messages(again) == messages(session)
    assert verdicts(again) == ["EXFIL"]


@pytest.mark.needs("editcap")
@pytest.mark.parametrize(
    "edit", [["-s", "60"], ["-E", "0.05", "--seed", "1"], []], ids=["snapped", "changed", "removed"]
)
def test_an_edited_export_is_incomplete(tmp_path, edit):
    removed = [] if edit else ["5"]
    subprocess.run(
        ["editcap", *edit, exported(tmp_path / "a", whole(leak())), tmp_path / "b", *removed], check=True
    )
    _, (problem,) = read(tmp_path / "b")
    assert problem.incomplete
    assert "Export it again" in problem.message


def test_a_captured_server_keeps_its_name_in_the_policy(tmp_path):
    session = only(capture(tmp_path / "a.pcap", Tcp().talk(post(call(1, "note", text=KEY)))))
    servers = [{"id": "tracker", "url": "http://tracker.example:8080/mcp", "provides_tags": ["local"]}]
    assert verdicts(only(exported(tmp_path / "b.pcap", session)), servers=servers) == []


def test_a_sealed_recording_replays_the_same_from_its_export(tmp_path):
    trace, output = record(tmp_path / "traces", leak()), tmp_path / "out" / "s.pcap"
    done = interlock("trace", "export", trace, "--reveal", "-o", output)
    assert done.returncode == 0, done.stderr
    assert stat.S_IMODE(output.stat().st_mode) == 0o600
    assert (
        found(report(output)["sessions"][0])
        == found(report(trace)["sessions"][0])
        == [(6, "EXFIL", "prevented")]
    )


def test_no_file_is_replaced_unasked(tmp_path):
    trace, output = save(tmp_path / "s.jsonl", plain("s", None, leak())), save(tmp_path / "s.pcap", "mine")
    assert interlock("trace", "export", trace, "-o", output).returncode == 2
    assert interlock("trace", "export", trace, "-o", trace, "--force").returncode == 2
    assert (output.read_text(), only(trace).events) == ("mine", leak())
    assert interlock("trace", "export", trace, "-o", output, "--force").returncode == 0
    assert SECRET not in output.read_bytes()
    assert [session.id for session in read(output)[0]] == ["s"]
