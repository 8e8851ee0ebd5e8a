"""The official SDK's server on a loopback port, captured by dumpcap."""

import gzip
import http.client
import subprocess
import sys
from contextlib import closing, contextmanager
from urllib.parse import urlsplit

import pytest

from tests.support.client import wait_until
from tests.support.servers import FOLDER
from tests.support.traces import KEY
from tests.support.web import HttpClient, serving
from tests.trace.capture.wire import SECRET, findings, messages, only

pytestmark = pytest.mark.needs("root", "dumpcap")


@pytest.fixture(scope="module")
def url():
    with serving([sys.executable, str(FOLDER / "conformance.py")]) as address:
        yield address


def send(url, verb, path, body=None, headers=()):
    with closing(http.client.HTTPConnection(urlsplit(url).netloc, timeout=60)) as connection:
        connection.request(verb, path, body, dict(headers))
        connection.getresponse().read()


@contextmanager
def capturing(url, path, *options):
    def has_seen(mark):
        send(url, "GET", f"/{mark}")
        return path.exists() and mark.encode() in path.read_bytes()

    only_ours = f"host 127.0.0.1 and tcp port {urlsplit(url).port}"
    command = ["dumpcap", "-q", *options, "-f", only_ours, "-w", "-"]
    with (
        path.open("wb") as file,
        subprocess.Popen(command, stdout=file, stderr=subprocess.DEVNULL) as process,
    ):
        try:
            wait_until(lambda: has_seen("first-mark"))
            yield
            wait_until(lambda: has_seen("last-mark"))
        finally:
            process.terminate()


@pytest.mark.parametrize(
    ("era", "options"),
    [("session", ["-i", "lo"]), ("stateless", ["-P", "-i", "any"])],
    ids=["pcapng", "pcap"],
)
def test_real_calls_and_uploads_are_found(tmp_path, url, era, options):
    with capturing(url, tmp_path / "a.pcap", *options):
        client = HttpClient(url)
        if era == "session":
            client.initialize()
        answers = [
            client.call("test_simple_text"),
            client.call("test_simple_text", pad="x" * 300_000, note=KEY),
        ]
        packed = gzip.compress(b"log " * 99 + SECRET)
        send(url, "POST", "/upload", iter([packed[:30], packed[30:]]), {"Content-Encoding": "gzip"})
    session = only(tmp_path / "a.pcap")
    assert [message for to, message in messages(session) if to == "client"][-2:] == answers
    leaks = [finding for finding in findings(session) if finding.verdict == "EXFIL"]
    assert [finding.server for finding in leaks] == [urlsplit(url).netloc, "capture"]
