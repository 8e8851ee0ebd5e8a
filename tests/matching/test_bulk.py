"""Large honest files pass, and a secret in one is found. The sizes that matter are scaled down."""

import base64
import gzip
import io
import random
import tarfile
import uuid

import pytest

from interlock.matching import containers, inflate, layers, unwrap
from interlock.matching.disguises import CONTAINERS, FORMS
from interlock.model.policy import Secrets
from interlock.policy.catalog import load_catalog
from interlock.taint.extractor import Extractor
from interlock.taint.source import Source
from tests.matching.test_containers import zipped
from tests.support.disguises import BINARY_SAFE, disguise, holding, prose, token
from tests.support.secrets import make_secret

KEY = token(1)
SLICE = 128 * 1024
RNG = random.Random(1)
LOG = "".join(
    f"2026-03-01T10:00:{line % 60:02}Z GET /api/v1/orders/{uuid.UUID(int=RNG.getrandbits(128))}?q=a%20b "
    f"trace={RNG.randbytes(16).hex()} {prose(RNG, 6)}\n"
    for line in range(4000)
).encode()


@pytest.fixture
def scaled(monkeypatch):
    for module in (inflate, containers, unwrap):
        monkeypatch.setattr(module, "SLICE", SLICE)
    for module in (containers, unwrap):
        monkeypatch.setattr(module, "OVERLAP", 1024)
    for module in (layers, unwrap):
        monkeypatch.setattr(module, "MIN_ATTACHMENT", 16 * 1024)
    monkeypatch.setattr(unwrap, "MAX_PEELED", SLICE)


def tarred(files):
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return file.getvalue()


def outcome(value, files=()):
    scan = holding(KEY, depth=32).scan(value, files)
    return "hit" if scan.hits else scan.unchecked or "clean"


def test_the_last_of_twelve_thousand_files_is_read():
    files = {f"src/{number}.py": f"print({number})" for number in range(12_000)}
    assert outcome("", [zipped(files)]) == "clean"
    assert outcome(base64.b64encode(zipped(files | {".env": f"KEY={KEY}"})).decode()) == "hit"


@pytest.mark.parametrize("encode", [base64.b64encode, base64.encodebytes, base64.urlsafe_b64encode])
@pytest.mark.parametrize("container", ["gzip", "zip", "zstd", "tar"])
def test_a_large_attachment_is_read_to_its_end_and_so_is_what_follows(scaled, container, encode):
    honest = encode(CONTAINERS[container](LOG)).decode()
    assert outcome(honest) == "clean"
    assert outcome(encode(CONTAINERS[container](LOG + KEY.encode())).decode()) == "hit"
    assert outcome(honest.rstrip("=\n") + "x" + disguise(KEY, "base64")) == "hit"


@pytest.mark.parametrize(
    "form",
    [
        *("literal", "reversed", "rot13", "utf16", "separators", "gzip", "zip", "zlib", "base64_wrapped"),
        *("base64", "base64_urlsafe", "base32", "hex", "hex_upper", "hex_list", "hex_dump", "byte_list"),
        *(
            "url_encoded",
            "backslash",
            "unicode_escape",
            "html",
            "quoted_printable",
            "base64_hex",
            "gzip_base64",
        ),
    ],
)
def test_a_file_too_large_to_decode_in_every_way_still_gives_up_these_forms(scaled, form):
    for seed in range(4):
        at = LOG.index(b"\n", random.Random(seed).randrange(len(LOG) - 999)) + 1
        text = LOG[:at] + FORMS[form](KEY.encode()) + b"\n" + LOG[at:]
        assert outcome("", [gzip.compress(text, 1) if seed else text]) == "hit"


@pytest.mark.parametrize("shift", range(-40, 1, 8))
def test_a_secret_on_the_border_of_two_slices_is_found(scaled, shift):
    streams = (LOG + KEY.encode()[:-shift], KEY.encode()[-shift:] + LOG)
    assert outcome("", [b"".join(gzip.compress(stream, 1) for stream in streams)]) == "hit"


@pytest.mark.parametrize("inner", ["gzip", "zip", "xz", "gzip_base64"])
def test_a_container_that_spans_many_slices_is_opened_whole(scaled, inner):
    def packed(last):
        noise = random.Random(2).randbytes(4 * SLICE)
        return gzip.compress(tarred({"a.log": LOG, "b": FORMS[inner](noise + last), "c.log": LOG}), 1)

    assert outcome("", [packed(b"")]) == "clean"
    assert outcome("", [packed(b"compressible " * 9999 + KEY.encode())]) == "hit"


@pytest.mark.parametrize(
    "line",
    ["{0},{1},{2},{1},{2},{0}\n", '<c r="A{0}" t="s"><v>{1}</v></c>', "GET /a?b=%22{1}%22&c=%5B{2}%5D\\n\n"],
)
def test_text_that_compresses_well_earns_the_work_to_read_it(line):
    text = "".join(line.format(number, number % 97, number % 1013) for number in range(8000))
    assert outcome(base64.b64encode(CONTAINERS["xz"](text.encode())).decode()) == "clean"


@pytest.mark.parametrize("pack", [gzip.compress, lambda text: gzip.compress(tarred({"users.csv": text}))])
def test_a_large_result_is_searched_to_its_end_under_its_header(scaled, pack):
    key, password = make_secret("stripe-key"), token(2, 14)
    table = b"name,password,note\n" + b"".join(b"user%d,,%s\n" % (n, b"none " * 9) for n in range(12_000))
    table += f"ann,{password},\nbob,,{key}\n".encode()
    found = Extractor(load_catalog(), Secrets()).extract_bytes(pack(table), Source())
    assert ({secret.value.decode() for secret in found.secrets}, found.unchecked) == ({key, password}, ())


@pytest.mark.parametrize("seed", range(12))
def test_many_layers_are_followed_to_the_end(seed):
    rng, layers = random.Random(seed), []
    for _ in range(7 if seed % 2 else 20):
        layers += rng.choice(
            [[rng.choice(BINARY_SAFE[:6])], ["gzip", "base64"], ["url_quoted"], ["reversed"]]
        )
    assert outcome(f"see {disguise(KEY, *layers)} for more") == "hit", layers
    assert outcome(disguise(prose(rng, 9), *layers)) == "clean", layers


@pytest.mark.parametrize("layers", [["base64"] * 20, ["base64", "base85", "base64_urlsafe", "base32"] * 5])
def test_layers_past_the_depth_are_unchecked(layers):
    text = disguise(KEY, *layers)
    assert holding(KEY, depth=20).scan(text).hits
    assert "max_decode_depth" in holding(KEY, depth=18).scan(text).unchecked[0]


@pytest.mark.parametrize(
    "layers", [["base64"], ["base64"] * 7, ["gzip", "base85", "hex"], ["url_encoded", "base32"]]
)
def test_text_that_decodes_in_hundreds_of_ways_passes_and_hides_nothing(layers):
    paths = "".join(f"C:\\\\Users\\\\bob\\\\t{n}\\\\new%20file_{n % 9}.txt\\r\\n" for n in range(700))
    assert outcome(paths) == "clean"
    assert outcome(f"{paths} {disguise(KEY, *layers)} {paths}") == "hit"
