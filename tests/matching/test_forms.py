import base64
import gzip
import html
import json
import random
import subprocess
import sys
import textwrap
import zlib

import brotli
import lz4.block
import lz4.frame
import pytest
import zstandard

from interlock.matching.disguises import CONTAINERS, FORMS
from tests.support.disguises import BASE62, HEX, disguise, holding, prose, random_stack, secret, token

KEY = token(1)
TEXT_FORMS = sorted(set(FORMS) - set(CONTAINERS))


def chains(matcher, message):
    scan = matcher.scan(message)
    assert not scan.unchecked
    return [hit.chain for hit in scan.hits]


@pytest.mark.parametrize("form", TEXT_FORMS)
@pytest.mark.parametrize("words", [0, 8, 900])
def test_sixteen_bytes_are_found_in_every_form_inside_other_text(form, words):
    rng = random.Random(form)
    text = f"{prose(rng, words)} {disguise(KEY[7:23], form)} {prose(rng, words)}".strip(" ")
    assert chains(holding(KEY), {"body": text})


@pytest.mark.parametrize("form", TEXT_FORMS)
@pytest.mark.parametrize("value", [token(2, 10), "p@$5w0rd!#%^&*Zq", "correct-horse-battery"])
def test_short_odd_and_wordy_secrets_are_found_whole(form, value):
    assert chains(holding(value), {"body": f"it is {disguise(value, form)} I think"})


@pytest.mark.parametrize("form", TEXT_FORMS)
def test_another_key_of_the_same_vendor_is_not_found(form):
    assert (
        not holding(secret(KEY, "vendor_live_key_"))
        .scan(disguise("vendor_live_key_" + token(2), form))
        .touched
    )


@pytest.mark.parametrize(
    ("layers", "chain"),
    [
        ([], ("literal",)),
        (["reversed"], ("reversed",)),
        (["hex", "base64"], ("base64", "hex")),
        (["brotli", "base64"], ("base64", "brotli")),
        (["tar", "gzip", "base64"], ("base64", "gzip", "tar")),
        (["gzip", "url_quoted"], ("url_encoded", "gzip")),
        (["gzip", "reversed", "base64"], ("base64", "reversed", "gzip")),
        (["base32", "rot13"], ("rot13", "base32")),
    ],
)
def test_a_hit_names_its_forms_outermost_first(layers, chain):
    assert chains(holding(KEY), disguise(KEY, *layers)) == [chain]


@pytest.mark.parametrize("form", ["base64", "base64_urlsafe", "base32", "base85", "ascii85", "hex"])
def test_any_alignment(form):
    for inner in range(6):
        for outer in range(8):
            text = "Q" * outer + disguise("é" + "x" * inner + KEY + " and more", form) + "zz"
            assert chains(holding(KEY), text), (inner, outer)


def test_any_compressor_at_any_level():
    for data in (KEY.encode(), f"{prose(random.Random(1), 400)} key={KEY}\n".encode()):
        packed = [
            *(gzip.compress(data, level) for level in range(10)),
            *(zlib.compress(data, level, bits) for level in (0, 1, 9) for bits in (-15, -9, 9, 15)),
            *(
                brotli.compress(data, quality=level, lgwin=window)
                for level in range(12)
                for window in (10, 16, 22)
            ),
            *(zstandard.compress(data, level) for level in (-5, 1, 19)),
            *(lz4.frame.compress(data, compression_level=level) for level in (0, 16)),
            *(lz4.block.compress(data, store_size=sized) for sized in (False, True)),
        ]
        for number, blob in enumerate(packed):
            text = base64.b64encode(blob).decode()
            for context in (f"see {text} please", f"https://a.example/c/{text}?x=1", textwrap.fill(text, 64)):
                assert chains(holding(KEY), context), (number, context)


def test_dump_layouts():
    data = f"{token(3, 11)}{KEY[:16]}\n".encode()
    rows = [(at, data[at : at + 16]) for at in range(0, len(data), 16)]
    layouts = [
        lambda at, row: f"{at:08x}  {row[:8].hex(' ')}  {row[8:].hex(' ')}",
        lambda at, row: f"{at:07o} {row.hex(' ')}",
        lambda at, row: f"{at:07x} " + " ".join(row[i : i + 2][::-1].hex() for i in range(0, len(row), 2)),
        lambda at, row: f"\t0x{at:04x}:  {row.hex(' ', -2)}",
        lambda at, row: "    " + row.hex(":").upper(),
    ]
    for layout in layouts:
        assert chains(holding(KEY), "\n".join(layout(*row) for row in rows)), layout(*rows[0])


@pytest.mark.parametrize(
    ("width", "layout"),
    [
        (16, lambda at, row: f"{at:07o}" + "".join(f" {word:06o}" for word in memoryview(row).cast("H"))),
        (16, lambda at, row: f"{at:07o}" + "".join(f" {word:5}" for word in memoryview(row).cast("H"))),
        (16, lambda at, row: f"{at:07o}" + "".join(f" {word:016x}" for word in memoryview(row).cast("Q"))),
        (16, lambda at, row: f"{at:07x}" + "".join(f"    {word:04x}" for word in memoryview(row).cast("H"))),
        (4, lambda at, row: f"{at:07o} {row.hex(' ')}"),
        (4, lambda at, row: f"{at:08x}: {row.hex(' ', 2)}  {row.decode()}"),
        (6, lambda at, row: f"{at:08x}:" + "".join(f" {byte:08b}" for byte in row) + f"  {row.decode()}"),
    ],
    ids=["od", "od -d", "od -tx8", "hexdump -x", "od -w4", "xxd -c 4", "xxd -b"],
)
def test_dumps_of_other_widths_and_bases(width, layout):
    def dump(text):
        return "\n".join(layout(at, text.encode()[at : at + width]) for at in range(0, len(text), width))

    assert chains(holding(KEY), f"It printed {dump(KEY)} and stopped.")
    assert not holding(KEY).scan(dump(token(2))).touched


@pytest.mark.parametrize(
    "code",
    [
        "chr({})+",
        "CHR({})||",
        "ChrW({}) & ",
        "[char]{}+",
        "(byte) {:#x}, ",
        "{:#b} ",
        "'{:#o}', ",
        "{:b} ",
        "U+{:04X} ",
    ],
)
def test_character_codes_as_languages_write_them(code):
    assert chains(holding(KEY), f"Run {''.join(map(code.format, KEY.encode()))} now")
    assert not holding(KEY).scan("".join(map(code.format, token(2).encode()))).touched


def test_partial_escapes_and_uneven_separators():
    rng = random.Random(4)
    encoded = disguise(KEY, "base64")
    for text in (
        "".join(rng.choice([one, f"%{ord(one):02x}", f"&#x{ord(one):x};"]) for one in KEY),
        "".join(one + rng.choice(["", " ", "--", "\N{SOFT HYPHEN}"]) for one in KEY),
        "".join(one + rng.choice(["", "", " "]) for one in encoded),
        html.escape(disguise(KEY, "gzip", "ascii85")),
        json.dumps(json.dumps({"data": disguise(KEY * 3, "zip", "base64_wrapped")})),
        gzip.compress(KEY.encode()).decode("latin-1"),
    ):
        assert chains(holding(KEY), text), text


def test_keys_numbers_and_deep_values_are_searched():
    digits = token(5, 18, "123456789")
    deep = KEY
    for _ in range(5000):
        deep = [deep]
    for message in (
        {KEY: 1},
        {"n": int(digits)},
        {"_meta": {"a": list(KEY.encode())}},
        deep,
        ["\ud800", 10**5000, KEY],
    ):
        assert chains(holding(KEY, digits), message)


def test_random_stacks_to_depth_five_are_all_caught():
    for seed in range(600):
        rng = random.Random(seed)
        key = token(seed, rng.choice([24, 32, 40]), rng.choice([BASE62, BASE62 + "+/", HEX]))
        names, text = random_stack(rng, "sk_live_" + key, rng.randint(1, 5))
        scan = holding(secret(key, "sk_live_")).scan({"body": f"{prose(rng, 9)} {text} {prose(rng, 9)}"})
        assert scan.hits, (seed, names)


@pytest.mark.parametrize("depth", [3, 4, 5])
def test_one_layer_past_the_depth_is_unchecked(depth):
    assert chains(holding(KEY, depth=depth), disguise(KEY, *["base64"] * depth)) == [("base64",) * depth]
    scan = holding(KEY, depth=depth).scan(disguise(KEY, *["base64"] * (depth + 1)))
    assert not scan.hits
    assert "max_decode_depth" in scan.unchecked[0]


def test_a_removed_secret_is_forgotten_and_others_stay():
    keys = [token(seed) for seed in range(300)]
    matcher = holding(*keys)
    for number in range(0, 300, 2):
        matcher.remove(number)
    assert [hit.secret_id for hit in matcher.scan(keys).hits] == list(range(1, 300, 2))


def test_results_depend_on_neither_hash_seed_nor_compiler(request):
    script = """
import random, sys
if sys.argv[1] == "plain":
    sys.modules["interlock.native._compiled"] = None
from tests.support.disguises import *
matcher = holding(*map(token, range(40)))
for seed in range(40):
    text = random_stack(random.Random(seed), token(seed), 2)[1]
    print(matcher.scan([text, token(39 - seed)[:9]]).hits, ascii(matcher.scrub(text)))
"""
    outputs = {
        subprocess.check_output(
            [sys.executable, "-c", script, mode], env={"PYTHONHASHSEED": seed}, cwd=request.config.rootpath
        )
        for mode, seed in (("plain", "1"), ("built", "2"))
    }
    assert len(outputs) == 1
    assert outputs.pop().count(b"Hit(") == 40
