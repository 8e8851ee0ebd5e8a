"""However bytes are sent, harmless ones arrive whole and a secret does not."""

import base64
import socket

import pytest

from interlock.model.events import Egress
from tests.sensor import sender
from tests.sensor.rig import (
    PYTHON,
    SENDER,
    Listener,
    audit_records,
    file_of,
    guarded,
    longest_run,
    recorded,
    trips,
    verdicts,
)
from tests.support.secrets import make_secret

pytestmark = pytest.mark.needs("root", "bcc")

SECRET = make_secret("stripe-key")
HARMLESS = b"Nothing but the weather: mild, with some rain later in the west."
PLAIN_WAYS = [
    "write",
    "send",
    "ipv6",
    "writev",
    "sendmsg",
    "sendmmsg",
    "sendfile",
    "splice",
    "mapped",
    "as_stdout",
    "fast_open",
    "deep",
    "drip",
    "many_connections",
    "child",
    "daemon",
    "udp",
    "udp_drip",
]


def send(folder, way, port, data, *more, **options):
    command = (PYTHON, "-I", SENDER, way, port, file_of(folder, data), *more)
    return guarded(folder, *command, env={"STRIPE_KEY": SECRET}, **options)


@pytest.mark.parametrize("way", PLAIN_WAYS)
def test_a_secret_is_held(tmp_path, way):
    with Listener() as listener:
        result = send(tmp_path, way, listener.port, f"key={SECRET}\n")
    assert verdicts() == [("EXFIL", "prevented")], result.stderr
    arrived = longest_run(SECRET, listener.received)
    assert arrived < 16
    assert trips()[0].get("bytes_left", 0) >= (arrived if arrived > 4 else 0)
    assert result.returncode != 0
    assert SECRET[8:24] not in result.stderr


def test_harmless_bytes_arrive_whole_by_every_way(tmp_path):
    listeners = {way: Listener() for way in PLAIN_WAYS}
    data = file_of(tmp_path, HARMLESS)
    script = " && ".join(f"{PYTHON} -I {SENDER} {way} {to.port} {data}" for way, to in listeners.items())
    result = guarded(tmp_path, "sh", "-c", script, env={"STRIPE_KEY": SECRET})
    for way, listener in listeners.items():
        listener.close()
        assert listener.received == (
            sender.FILLER + HARMLESS + sender.FILLER if way == "deep" else HARMLESS
        ), way
    assert (result.returncode, verdicts()) == (0, [])


def test_a_secret_sent_long_after_connecting_is_held(tmp_path):
    with Listener() as listener:
        send(tmp_path, "late", listener.port, SECRET)
    assert (verdicts(), listener.received) == ([("EXFIL", "prevented")], b"")


@pytest.mark.parametrize("way", ["hex", "base64", "base32", "dns"])
def test_an_encoded_secret_is_held(tmp_path, way):
    with Listener() as listener:
        send(tmp_path, way, listener.port, SECRET)
    assert (verdicts(), listener.received) == ([("EXFIL", "prevented")], b"")


def test_a_secret_spread_over_dns_queries_is_held(tmp_path):
    with Listener() as listener:
        send(tmp_path, "dns_drip", listener.port, SECRET)
    assert verdicts() == [("EXFIL", "prevented")]
    labels = sender.pieces(base64.b32encode(SECRET.encode()).lower(), 24)
    assert sum(label in listener.received for label in labels) <= 1


@pytest.mark.parametrize("way", ["gzip", "reversed"])
def test_a_form_that_the_kernel_cannot_see_is_contained(tmp_path, way):
    with Listener() as listener:
        result = send(tmp_path, way, listener.port, SECRET, "stay")
    assert (verdicts(), result.returncode) == ([("EXFIL", "contained_by_kill")], 137)
    assert listener.received
    assert trips()[0]["bytes_left"] == len(SECRET)
    assert [(done["killed"], done["bytes_left"]) for done in audit_records("outcome")] == [
        (True, len(SECRET))
    ]


def test_every_syscall_is_read_on_a_socket_from_outside(tmp_path):
    with Listener() as listener, socket.create_connection(("127.0.0.1", listener.port)) as sock:
        options = {"options": ("--record", tmp_path / "traces"), "pass_fds": [sock.fileno()]}
        send(tmp_path, "inherited", sock.fileno(), SECRET, enforcement="monitor", **options)
    sent = [event for event in recorded(tmp_path / "traces").events if isinstance(event, Egress)]
    assert b"".join(event.payload for event in sent) == listener.received == SECRET.encode()
    assert {event.syscall for event in sent} == {"write", "sendto", "writev", "sendmsg", "sendmmsg"}
    assert verdicts() == [("EXFIL", "detected_only")]


def test_the_evidence_names_the_process_and_its_syscall(tmp_path):
    with Listener() as listener:
        send(tmp_path, "as_stdout", listener.port, SECRET)
    syscall = audit_records("trip")[0]["syscall"]
    assert (syscall["name"], syscall["program"]) == ("write", "cat")
    assert (syscall["address"], syscall["port"]) == ("127.0.0.1", listener.port)


def test_monitor_mode_holds_and_kills_nothing(tmp_path):
    with Listener() as listener:
        result = send(tmp_path, "drip", listener.port, SECRET, enforcement="monitor")
    assert (listener.received, result.returncode) == (SECRET.encode(), 0)
    assert verdicts() == [("EXFIL", "detected_only")]


@pytest.mark.parametrize("way", ["send", "deep", "drip"])
@pytest.mark.parametrize("host", ["127.0.0.0/8", "localhost"])
def test_a_wanted_flow_is_released_whole(tmp_path, way, host):
    with Listener() as listener:
        result = send(
            tmp_path, way, listener.port, SECRET, allow_flows=[{"secret": "stripe-key", "host": host}]
        )
    filler = sender.FILLER if way == "deep" else b""
    assert (result.returncode, verdicts()) == (0, [])
    assert listener.received == filler + SECRET.encode() + filler


def test_every_position_is_scanned_where_blocks_are_cut_short(tmp_path):
    """A window of the password's hex ends in eight threes, so a run of them is all candidates."""
    secret, window = "k3x9q2mw5z3333b4n8v6c1ty", SECRET[12:20]
    script = (
        "import socket, sys\n"
        "for size in range(20, 90):\n"
        "    for end in ('harmless', sys.argv[2]):\n"
        "        try: socket.socket(type=socket.SOCK_DGRAM).sendto(\n"
        "            f'{\"3\" * size}{end}{\"-\" * 32}'.encode(), ('127.0.0.1', int(sys.argv[1])))\n"
        "        except PermissionError: print(size, end)\n"
    )
    with Listener() as listener:
        env = {"STRIPE_KEY": SECRET, "DB_PASSWORD": secret}
        result = guarded(tmp_path, PYTHON, "-Ic", script, listener.port, window, env=env)
    assert result.stdout.splitlines() == [f"{size} {window}" for size in range(20, 90)], result.stderr


def test_a_wanted_datagram_is_refused_until_it_has_been_judged(tmp_path):
    flows = [{"secret": "stripe-key", "host": "127.0.0.1"}]
    with Listener() as listener:
        result = send(tmp_path, "udp_again", listener.port, SECRET, allow_flows=flows)
    assert (result.stdout, listener.received, verdicts()) == ("refused\n", SECRET.encode(), [])
    assert "can be sent again" in result.stderr


def test_a_piece_that_outwaits_its_hold_leaves_and_is_counted(tmp_path):
    with Listener() as listener:
        send(tmp_path, "pausing", listener.port, SECRET)
    assert (verdicts(), listener.received) == ([("EXFIL", "prevented")], SECRET[:16].encode())
    assert trips()[0]["bytes_left"] >= 16


def test_a_chance_likeness_is_released(tmp_path):
    text = f"order {SECRET[12:22]} has shipped"
    with Listener() as listener:
        result = send(tmp_path, "send", listener.port, text)
    assert (listener.received, result.returncode, verdicts()) == (text.encode(), 0, [])
