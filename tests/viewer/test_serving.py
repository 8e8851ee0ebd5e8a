import http.client
import socket
import stat
from contextlib import ExitStack, closing
from urllib.parse import urlsplit

import pytest

from interlock.viewer.server import MAX_CLIENTS
from tests.support.command import interlock
from tests.viewer import logs


def ask(url, target=None, method="GET", **headers):
    parts = urlsplit(url)
    connection = http.client.HTTPConnection(parts.netloc, timeout=60)
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    connection.request(method, target or f"/?{parts.query}", headers={"Connection": "close", **headers})
    return connection.getresponse()


def events(url, **headers):
    return ask(url, f"/events?{urlsplit(url).query}", **headers)


def read_until(stream, words):
    """The last id, and all that was said up to the line that holds `words`."""
    last_id, said = "", ""
    while words not in said:
        line = stream.readline().decode()
        assert line
        last_id = line[4:].strip() if line.startswith("id: ") else last_id
        said += line
    return last_id, said


@pytest.mark.parametrize("demo", [False, True])
def test_only_the_printed_address_opens_the_page(serving, log, demo):
    url = serving("demo", "--web", "--attack", "stolen-key") if demo else serving("view", log)
    parts = urlsplit(url)
    assert parts.hostname == "127.0.0.1"
    for target in ("/", "/events", "/?token=", "/events?token=wrong", "/?token=%C3%A9", f"/?{parts.query}x"):
        assert ask(url, target).status == 403
    for host in (
        "evil.example",
        f"evil.example:{parts.port}",
        "127.0.0.1",
        f"127.0.0.1.evil.example:{parts.port}",
    ):
        assert (ask(url, Host=host).status, events(url, Host=host).status) == (403, 403)
    assert ask(url, method="POST").status == 405
    assert ask(url, f"/../audit.jsonl?{parts.query}").status == 404
    with socket.create_connection((parts.hostname, parts.port)) as raw:
        raw.sendall(b"not http\r\n\r\n")
        assert b" 400 " in raw.recv(100)
    page = ask(url, Host=f"localhost:{parts.port}")
    policy = page.headers["Content-Security-Policy"]
    assert (page.status, page.headers["Referrer-Policy"]) == (200, "no-referrer")
    assert "default-src 'none'" in policy
    assert "frame-ancestors 'none'" in policy
    assert "unsafe" not in policy


def test_a_client_that_reconnects_gets_only_what_it_missed(serving, log):
    url = serving("view", log)
    with closing(events(url)) as stream:
        last_id, _ = read_until(stream, '"reading":false')
    logs.write(log, [logs.allowed(30, paths=("/srv/later",))])
    with closing(events(url, Last_Event_ID=last_id)) as stream:
        _, said = read_until(stream, "/srv/later")
    assert "reset" not in said
    assert "orders.csv" not in said
    with closing(events(url, Last_Event_ID="nonsense-²")) as stream:
        assert "event: reset" in read_until(stream, "orders.csv")[1]


def test_clients_are_capped_and_a_closed_one_frees_its_place(serving, log):
    url = serving("view", log)
    with ExitStack() as stack:
        streams = [stack.enter_context(closing(events(url))) for _ in range(MAX_CLIENTS + 1)]
        assert [stream.status for stream in streams] == [200] * MAX_CLIENTS + [503]
        streams[0].close()
        assert any(events(url).status == 200 for _ in range(1000))


def test_with_no_file_it_waits_for_the_users_own_log(serving, interlock_home):
    with closing(events(serving("view"))) as stream:
        read_until(stream, "There is no audit log")
        logs.write(interlock_home / "audit.jsonl", logs.everything())
        assert "orders.csv" in read_until(stream, "orders.csv")[1]


def test_the_written_page_is_private_and_names_no_folder(log, tmp_path):
    output = tmp_path / "page.html"
    output.write_text("old")
    log.write_bytes(log.read_bytes().replace(b"orders", b"others") + b"hunter2-is-no-record\n")
    done = interlock("view", log, "--output", output)
    assert (done.returncode, stat.S_IMODE(output.stat().st_mode)) == (0, 0o600)
    assert "The chain does not verify. audit.jsonl:4:1: record 4 was edited." in done.stderr
    assert "others.csv" in output.read_text()
    assert str(tmp_path) not in output.read_text()
    assert "hunter2" not in output.read_text()


def test_wrong_arguments_are_named_and_harm_nothing(log, tmp_path):
    before = log.read_bytes()
    (tmp_path / "notes.txt").write_text("a shopping list\n")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for arguments, words in [
            ([tmp_path / "missing"], "no audit log"),
            ([tmp_path / "notes.txt"], "not an audit log"),
            ([log, "--output", log], "part of the log"),
            ([log, "--output", tmp_path], "not a regular file"),
            ([log, "--port", taken.getsockname()[1]], "Cannot listen"),
        ]:
            done = interlock("view", *arguments)
            assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
            assert words in done.stderr
    assert log.read_bytes() == before
