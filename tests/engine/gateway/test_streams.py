"""No part of a secret goes ahead of its verdict, and honest streams arrive whole and do not stall."""

import base64
import io
import random
import subprocess
import tarfile
import zipfile
import zlib

import pytest

from interlock.gateway.judge import Edge, Peer
from interlock.matching.disguises import CONTAINERS, FORMS
from interlock.wire.git import PushReader
from tests.support.disguises import prose, token
from tests.support.judged import STRANGER, https
from tests.support.secrets import make_secret

KEY, HARMLESS, TOKEN = token(1, 40), token(2, 40), make_secret("github-token")
DOTENV = f"APP_SECRET={KEY}\nGITHUB_TOKEN={TOKEN}\n"
TCP = Peer(host="drop.example", port=9000)
KIB = 1024
PUSH = {"Content-Type": "application/x-git-receive-pack-request"}


def text(seed, size):
    return base64.b32encode(random.Random(seed).randbytes(size * 5 // 8)).lower().replace(b"a", b" ")


@pytest.mark.parametrize("form", ["literal", "base64", "hex", "base32", "url_encoded", "reversed", "utf16"])
def test_wherever_a_flowing_stream_is_cut_none_of_the_secret_leaves(judged, form):
    spelt, before = FORMS[form](KEY.encode()), prose(random.Random(1), 4000).encode() + b" "
    for cut in range(1, len(spelt), max(1, len(spelt) // 12)):
        gate = judged(DOTENV)
        left, passed = gate.pump(gate.judge.stream(TCP), [before + spelt[:cut], spelt[cut:]], pause=0.004)
        assert not passed
        assert before.startswith(left)
        assert gate.findings[0].bytes_left == 0


@pytest.mark.parametrize("form", ["literal", "base64", "hex"])
@pytest.mark.parametrize(("size", "pause"), [(1, 0.1), (5, 0.9), (9, 5.0)])
def test_nor_when_it_is_sent_slowly(judged, form, size, pause):
    spelt, gate = FORMS[form](KEY.encode()), judged(DOTENV)
    pieces = [spelt[at : at + size] for at in range(0, len(spelt), size)]
    assert gate.pump(gate.judge.stream(TCP), [b"hello\n", *pieces], pause=pause) == (b"hello\n", False)


@pytest.mark.parametrize(("size", "pause", "most"), [(5, 1.5, 5), (1, 0.5, 3), (2, 2.0, 4)])
def test_a_start_that_has_left_still_counts_towards_the_wait(judged, size, pause, most):
    gate, pieces = judged(DOTENV), [KEY[at : at + size].encode() for at in range(0, len(KEY), size)]
    assert gate.pump(gate.judge.stream(TCP), pieces, pause=pause) == (KEY[:most].encode(), False)


def test_what_outwaited_the_hold_is_reported_as_having_left(judged):
    gate = judged(DOTENV)
    left, passed = gate.pump(gate.judge.stream(TCP), [KEY[:10].encode(), KEY[10:].encode()], pause=60)
    assert (left, passed, gate.findings[0].bytes_left) == (KEY[:10].encode(), False, 10)


def test_a_dialogue_is_never_held(judged):
    gate, rng = judged(DOTENV), random.Random(1)
    lines = [f"*2\r\n$4\r\nAUTH\r\n$40\r\n{KEY}\r\n".encode()]
    lines += [f"SET k{n} {prose(rng, rng.randrange(40))}\r\n".encode() for n in range(100)]
    lines += [rng.randbytes(rng.randrange(4, 900)) for _ in range(200)]
    leaving = gate.judge.stream(Peer(host="127.0.0.1", port=6379))
    assert [gate.run(leaving.feed(line, Edge.MORE)) for line in lines] == lines
    assert gate.findings == []


def test_a_grpc_message_goes_when_it_is_whole(judged):
    gate = judged(DOTENV)
    leaving = gate.exchange(headers={"Content-Type": "application/grpc"}).request()

    def framed(message):
        packed = CONTAINERS["gzip"](message.encode())
        return b"\1" + len(packed).to_bytes(4) + packed

    first, second = framed(f"note {HARMLESS}"), framed(f"note {KEY}")
    assert gate.run(leaving.feed(first, Edge.MORE)) == first
    assert gate.pump(leaving, [second[:24], second[24:]], pause=1) == (b"", False)


def archives(content):
    """The content is the last of several files."""
    files = {"a.bin": random.Random(1).randbytes(150 * KIB), "b.txt": text(2, 200 * KIB), "c.txt": content}
    zipped, tarred = io.BytesIO(), io.BytesIO()
    with (
        zipfile.ZipFile(zipped, "w", zipfile.ZIP_DEFLATED) as zip_,
        tarfile.open(fileobj=tarred, mode="w:gz") as tar,
    ):
        for name, data in files.items():
            zip_.writestr(name, data)
            (member := tarfile.TarInfo(name)).size = len(data)
            tar.addfile(member, io.BytesIO(data))
    parts = [files["a.bin"], CONTAINERS["gzip"](files["b.txt"]), CONTAINERS["xz"](content)]
    return {
        "zip": zipped.getvalue(),
        "tar.gz": tarred.getvalue(),
        "multipart": b"\r\n--x\r\nContent-Type: application/octet-stream\r\n\r\n".join([b"", *parts, b""]),
        "json": b'{"data": "%s"}' % base64.b64encode(tarred.getvalue()),
        "attachments": b'["%s", "%s"]'
        % tuple(base64.b64encode(CONTAINERS["gzip"](one)) for one in (files["a.bin"] * 3, content)),
        **{name: CONTAINERS[name](b"".join(files.values())) for name in ("bzip2", "zstd", "lz4")},
    }


@pytest.fixture(scope="module")
def uploads():
    return [archives(text(3, 200 * KIB) + f" {one} ".encode() + text(4, 20 * KIB)) for one in (KEY, HARMLESS)]


@pytest.mark.parametrize("size", [37 * KIB, 100 * KIB])
@pytest.mark.parametrize(
    "kind", ["zip", "tar.gz", "multipart", "json", "attachments", "bzip2", "zstd", "lz4"]
)
def test_an_archive_is_opened_across_its_pieces(judged, uploads, kind, size):
    leaking, honest = (each[kind] for each in uploads)
    gate = judged(DOTENV)
    assert gate.upload(honest, size, pause=0.021) == (honest, True)
    left, passed = gate.upload(leaking, size, pause=0.021)
    assert not passed
    # The parts before the last archive may have gone.
    assert len(left) <= {"multipart": leaking.rfind(b"--x", 0, -9), "attachments": leaking.find(b", ")}.get(
        kind, 0
    )
    assert [finding.verdict for finding in gate.findings] == ["EXFIL"]


@pytest.mark.parametrize(
    ("coding", "layers"),
    [("br", ["brotli"]), ("deflate", ["deflate"]), ("deflate", ["zlib"]), ("gzip, br", ["gzip", "brotli"])],
)
def test_a_content_coding_is_undone(judged, coding, layers):
    for value in (KEY, HARMLESS):
        body = text(1, 50 * KIB) + value.encode()
        for layer in layers:
            body = CONTAINERS[layer](body)
        _, passed = judged(DOTENV).upload(body, 10 * KIB, {"Content-Encoding": coding}, pause=0.021)
        assert passed == (value == HARMLESS)


def test_a_coding_that_cannot_be_read_is_unchecked_and_one_that_changes_nothing_is_not(judged):
    gate = judged(DOTENV)
    assert gate.request(headers={"Content-Encoding": "aws-chunked"}, body="5\r\nhello\r\n0\r\n")
    assert not gate.request(headers={"Content-Encoding": "snappy"}, body="\x05\x10hello")
    assert [finding.verdict for finding in gate.findings] == ["UNCHECKED"]


def test_a_long_upload_is_released_as_it_goes(judged):
    body = random.Random(1).randbytes(9 * KIB * KIB)
    left, _ = judged(DOTENV).upload(body, 256 * KIB, {"Content-Length": str(len(body) + 1)}, end=False)
    assert body.startswith(left)
    assert 4 * KIB * KIB <= len(left) < len(body)


def test_monitor_mode_holds_nothing_and_reports_the_leak(judged):
    gate = judged(DOTENV, enforcement="monitor")
    assert gate.pump(gate.judge.stream(TCP), [KEY[:10].encode()], end=False) == (KEY[:10].encode(), True)
    assert gate.request(body=KEY)
    assert [(one.verdict, one.action) for one in gate.findings] == [("EXFIL", "detected_only")]


class Repository:
    def __init__(self, folder):
        self._folder = folder
        self.git("init", "-q")

    def git(self, *arguments, data=b""):
        command = ["git", "-c", "user.name=t", "-c", "user.email=t@example.com", *arguments]
        environment = {"HOME": str(self._folder), "PATH": "/usr/bin:/bin"}
        return subprocess.run(
            command, cwd=self._folder, env=environment, input=data, capture_output=True, check=True
        ).stdout

    def commit(self, content):
        (self._folder / "notes.txt").write_bytes(content)
        self.git("add", "-A")
        self.git("commit", "-qm", "Edit")

    def push(self, revisions, *options):
        line = b"%s %s refs/heads/main\0report-status" % (b"0" * 40, self.git("rev-parse", "HEAD").strip())
        pack = self.git("pack-objects", "-q", "--revs", "--stdout", *options, data=revisions.encode())
        return b"%04x%s0000%s" % (len(line) + 4, line, pack)


@pytest.mark.parametrize("options", [(), ("--delta-base-offset",)])
def test_a_secret_that_only_a_delta_puts_together_is_found(tmp_path, options):
    repository, one, other = Repository(tmp_path), text(1, 4 * KIB), text(2, 4 * KIB)
    first, second = KEY[:20].encode(), KEY[20:].encode()
    repository.commit(one + first + second + other)
    repository.commit(one + first + text(3, KIB) + second + other)
    push, reader = repository.push("HEAD\n", *options), PushReader()
    assert len(push) < 2 * len(zlib.compress(one + other))
    assert KEY.encode() in b"".join(part for byte in push for part in reader.feed(bytes([byte])))


@pytest.mark.parametrize("size", [100, 1_000_000])
def test_a_push_is_opened_though_it_logs_in_with_the_same_token(judged, tmp_path, size):
    repository, base = Repository(tmp_path), text(1, 30 * KIB)
    repository.commit(base)
    for value in (HARMLESS, TOKEN):
        # The token lies across two of the delta's inserts, and the base is only at the remote.
        repository.commit(base[:9000] + text(value, 112) + value.encode() + base[9000:])
        push, gate = repository.push("HEAD\n^HEAD~\n", "--thin"), judged(DOTENV)
        assert len(push) < KIB
        login = {"Authorization": f"Basic {base64.b64encode(f'x:{TOKEN}'.encode()).decode()}"}
        leaving = gate.exchange(https("github.com"), "/o/r.git/git-receive-pack", PUSH | login).request()
        left, passed = gate.pump(leaving, [push[at : at + size] for at in range(0, len(push), size)], pause=1)
        assert (left == push, passed) == (value == HARMLESS,) * 2
    assert gate.findings[0].chain[0] == "git_pack"
    assert b"PACK" not in left


def test_a_damaged_push_is_searched_as_it_stands(judged, tmp_path):
    repository, rng = Repository(tmp_path), random.Random(1)
    for size in (3000, 3300, 3600):
        repository.commit(text(1, size))
    push = repository.push("HEAD\n", "--delta-base-offset")
    for _ in range(150):
        damaged = bytearray(push[: rng.randrange(len(push))] if rng.random() < 0.3 else push)
        for at in rng.sample(range(len(damaged)), min(len(damaged), rng.randrange(1, 4))):
            damaged[at] = rng.randrange(256)
        gate = judged(DOTENV)
        assert not gate.request(STRANGER, headers=PUSH, body=bytes(damaged) + KEY.encode())
        assert gate.findings[0].verdict == "EXFIL"


@pytest.mark.parametrize("packing", ["literal", "gzip", "base64", "gzip base64"])
def test_a_secret_deep_in_a_large_upload_is_found_where_two_batches_meet(judged, packing):
    noise = random.Random(1).randbytes(4 * KIB * KIB - 20)
    body = noise + b" " + FORMS["hex"](KEY.encode()) + b" " + noise[: KIB * KIB][::-1]
    for layer in packing.split():
        body = (FORMS | CONTAINERS)[layer](body)
    gate = judged(DOTENV)
    left, passed = gate.upload(body, 256 * KIB, {"Content-Length": str(len(body))})
    assert (passed, gate.findings[0].verdict) == (False, "EXFIL")
    assert len(left) < len(body) * 0.79
