"""What the gateway held is recorded sealed, replays to the live decisions, and survives an export."""

import random

import pytest

from interlock.engine.engine import Engine
from interlock.gateway.judge import Peer
from interlock.matching.disguises import CONTAINERS
from interlock.policy.catalog import load_catalog
from interlock.trace.recorder import Recorder
from tests.support.command import interlock
from tests.support.disguises import prose, random_stack, token
from tests.support.judged import STRANGER, https
from tests.support.traces import found, report, resolved
from tests.trace.test_recording import load

KEY, ISSUED = token(1), token(2, 40)
PEERS = [STRANGER, https("crm.example"), Peer(host="127.0.0.1", port=6379), https("denied.example")]


def play(gate, rng):
    for _ in range(40):
        value, peer = rng.choice([KEY, ISSUED, token(rng.random()), token(rng.random())]), rng.choice(PEERS)
        start = rng.randrange(20)
        text = rng.choice([value, value[start : start + 9], random_stack(rng, value, 2)[1]])
        body = f"{prose(rng, rng.randrange(900))} {text} ".encode()
        body = CONTAINERS["gzip"](body) if rng.random() < 0.3 else body
        size = rng.randrange(50, 3000)
        pieces = [body[at : at + size] for at in range(0, len(body), size)]
        match rng.randrange(6):
            case 0:
                gate.request(peer, headers={"Authorization": value}, reply=f'{{"access_token": "{ISSUED}"}}')
            case 1:
                gate.pump(gate.exchange(peer).request(), pieces, pause=rng.choice([0, 1, 60]))
            case 2:
                gate.pump(gate.judge.stream(peer), pieces, pause=rng.choice([0, 1]), end=rng.random() < 0.5)
            case 3:
                gate.passes(gate.judge.name(f"{value[start : start + 6]}.drop.example"))
            case 4:
                gate.passes(gate.judge.datagram(peer, body))
            case 5:
                gate.passes(gate.judge.unread(peer, "SSH"))


def recorded(judged, folder, seed):
    recorder = Recorder(folder, "live")
    dotenv = f"CRM_URL=https://crm.example\nCRM_API_KEY={KEY}\n"
    gate = judged(dotenv, trace=recorder, agent=seed % 2 == 0, rules={"hosts": {"deny": ["denied.example"]}})
    play(gate, random.Random(seed))
    gate.run(gate.session.close())
    assert KEY.encode() not in recorder.path.read_bytes()
    return recorder.path


@pytest.mark.parametrize("seed", range(6))
def test_a_replay_gives_exactly_the_live_decisions(judged, tmp_path, seed):
    session = load(recorded(judged, tmp_path, seed))
    assert {finding.verdict for one in session.live for finding in one.findings} == {"EXFIL", "VIOLATION"}
    engine = Engine(resolved(), load_catalog(), as_recorded=True)
    assert list(map(engine.feed, session.events)) == list(session.live)


def test_an_export_replays_alike_and_a_timeline_shows_no_secret(judged, tmp_path):
    path, capture = recorded(judged, tmp_path, 0), tmp_path / "a.pcapng"
    assert interlock("trace", "export", path, "-o", capture, "--reveal").returncode == 0
    live, exported = (found(report(one)["sessions"][0]) for one in (path, capture))
    assert live == exported != []
    shown = interlock("trace", "show", path).stdout
    assert "asked to send to drop.example:443" in shown
    assert KEY[:16] not in shown
    assert ISSUED[:16] not in shown
