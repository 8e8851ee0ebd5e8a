import base64
import gzip
import json
import random
import re
from html import escape
from urllib.parse import quote

import pytest

from interlock.taint.samples import fill
from interlock.taint.source import Author, Source
from tests.taint.samples_of_files import CREDENTIALS, HONEST

RANDOM = fill("{alnum:24}", random.Random(3))


@pytest.mark.parametrize(("name", "text"), CREDENTIALS, ids=[name for name, _ in CREDENTIALS])
def test_a_credential_is_found_in_its_usual_file(found, name, text):
    text = text.replace("@@", RANDOM, 1).replace("%%", base64.b64encode(RANDOM.encode()).decode())
    for saved in (text, "\ufeff" + text.replace("\n", "\r\n") + "\r\n"):
        assert RANDOM in found(saved, path=name and f"/home/dev/{name}")


@pytest.mark.parametrize(("name", "text"), HONEST, ids=[name for name, _ in HONEST])
def test_look_alikes_are_not_tainted(found, name, text):
    rng = random.Random(3)
    text = re.sub(r"\{[a-z0-9]+:\d+\}", lambda field: fill(field[0], rng), text)
    assert not found(text, path=name and f"/home/dev/{name}")


@pytest.mark.parametrize(
    "password",
    [
        *("Summer2024!x", "p@ss w0rd!", "(Xk9!mm2Qz)", "$uperS3cret!", "it's-a-s3cret", 'Pa55"word!x'),
        *("john.doe1985!", "Blue.Sky.77", "x7;Lm,9<Qa>", "\xdcber$icher99", "correct horse battery staple"),
    ],
)
def test_a_chosen_password_is_found_as_it_would_be_typed(found, password):
    files = {
        ".env": f"DB_PASSWORD={password}\n",
        "a.ini": f"password = {password}\n",
        "a.yml": "password: '{}'\n".format(password.replace("'", "''")),
        "a.json": json.dumps({"password": password}),
        "a.xml": f"<password>{escape(password)}</password>",
        "a.csv": 'user,password\na,"{}"\n'.format(password.replace('"', '""')),
        "a.txt": f"postgres://app:{quote(password, safe='')}@db/app",
    }
    wanted = password.encode().decode("latin-1")
    assert [name for name, text in files.items() if wanted not in found(text, path=name)] == []


def test_a_fetched_page_loses_hardly_any_genuine_key_to_the_test_for_phrases(found):
    rng = random.Random(0)
    keys = {fill("AKIA{base32:16}", rng) for _ in range(2000)}
    assert len(keys - set(found(" ".join(keys), author=Author.PUBLIC))) <= 1


@pytest.mark.parametrize("words", ["CONFIGURATIONFILE", "INTERNATIONALIZE", "PLEASECONFIRMTHIS"])
def test_a_fetched_page_cannot_taint_capitals_behind_a_prefix(found, words):
    assert not found(f"AKIA{words} AKIA{words}27", author=Author.PUBLIC)


def test_unpacking_is_bounded_by_the_size_of_the_result(extractor):
    small = gzip.compress(bytes(8 << 20) + f"DB_PASSWORD={RANDOM}".encode())
    bomb = small * 40
    assert [secret.value.decode() for secret in extractor.extract_bytes(small, Source()).secrets] == [RANDOM]
    assert "unpacks to more than" in extractor.extract_bytes(bomb, Source()).unchecked[0]
