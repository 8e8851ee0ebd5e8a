"""The bounds that keep costly input cheap, and what must stay true within them."""

import base64
import random
import unicodedata
from textwrap import wrap

import pytest

from benchmarks.stress.costly import COSTLY, KEY
from interlock.calls.hosts import canonical_host
from interlock.calls.paths import is_within, touches
from interlock.calls.reach import PathUse
from interlock.engine.files import TaintedFiles
from interlock.matching.budget import MIB, Budget
from interlock.matching.disguises import FORMS
from interlock.matching.index import SecretIndex
from interlock.matching.scrub import MASK, MAX_WEIGHED_MATCHES
from interlock.matching.unwrap import Unwrapping
from interlock.model.secret import Origin, Secret
from interlock.native.search import CROWD
from interlock.text.unicode import normalized
from tests.support.disguises import holding, token


def packed_zeros(size):
    return base64.b64encode(FORMS["bzip2"](bytes(size))).decode()


@pytest.mark.parametrize("name", ["pictures", "damaged bombs"])
def test_all_that_is_unpacked_is_paid_for(name):
    unwrapping = Unwrapping(COSTLY[name](4000).encode(), lambda _: [], 5, Budget(MIB))
    assert "compressed data unpacks to more than 1 MiB" in unwrapping.caps


def test_a_bomb_in_pieces_is_a_cap():
    matcher = holding(KEY)
    bombs = {name: wrap(packed_zeros(40 * MIB + ord(name)), 8) for name in "ab"}
    assert not matcher.scan({"a": wrap(packed_zeros(1000), 8)}).unchecked
    assert "64 MiB" in " ".join(
        matcher.scan({name: [f"{name}: {x}." for x in bombs[name]] for name in bombs}).unchecked
    )


def test_a_bomb_is_masked_unread_and_its_neighbours_stay():
    assert holding(KEY).scrub(f"Please see {packed_zeros(MIB)} for more.") == f"Please see {MASK} for more."


def test_a_flood_of_secrets_is_scrubbed_one_by_one():
    secrets = [token(number) for number in range(MAX_WEIGHED_MATCHES + 1)]
    assert holding(*secrets).scrub(" and ".join(secrets)) == " and ".join([MASK] * len(secrets))


@pytest.mark.parametrize("form", ["NFC", "NFKC"])
def test_only_an_endless_run_of_marks_is_normalised_in_parts(form):
    text = unicodedata.normalize("NFD", "한국어" * 100 + "ệ" * 100 + "ｶﾞ" * 100 + "─" * 100 + "é")
    assert normalized(form, text) == unicodedata.normalize(form, text)
    assert normalized(form, "e" + "\u0301" * 200) == "é" + "\u0301" * 199


def test_a_foreign_label_too_long_to_resolve_is_no_host():
    assert canonical_host("é" * 40 + ".example").startswith("xn--")
    assert canonical_host("é" * 64 + ".example") == ""


def test_a_tainted_file_is_found_as_if_each_were_compared():
    rng = random.Random(0)

    def path():
        names = rng.choices(["a", "b", "ab", "a-"], k=rng.randint(1, 3))
        return rng.choice(["/", "~/", ""]) + "/".join(names) if rng.random() < 0.98 else "/"

    def covers(use, marked):
        one_is_loose = use.path.startswith(("/", "~")) != marked.startswith(("/", "~"))
        ends_alike = use.path.endswith("/" + marked) or marked.endswith("/" + use.path)
        return touches(use, marked) or is_within(use.path, marked) or (one_is_loose and ends_alike)

    for _ in range(200):
        files, marked = TaintedFiles(), []
        for _ in range(6):
            marked.append(path())
            files.mark(marked[-1], Origin(0, 0.0, path=marked[-1]))
            for named in (path(), path(), path().replace("b", "*")):
                use = PathUse(named, named, "", recursive=rng.random() < 0.5, pattern="*" in named)
                found = files.holding(use)
                assert covers(use, found.path) if found else not any(covers(use, one) for one in marked)


def test_a_text_that_repeats_itself_matches_itself_in_few_ways():
    text = b"2026 worker seven finished the job without any error\n" * 100
    index = SecretIndex()
    index.add(0, Secret(text, "whole-text", ((0, len(text)),), whole_text=True))
    assert len(text) - 1 <= sum(len(match[5]) for _, match in index.search(text)) < 2 * CROWD * len(text)
