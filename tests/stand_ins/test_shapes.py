import base64
import json
import random
import uuid

import pytest

from interlock.model.policy import Secrets
from interlock.policy.catalog import load_catalog
from interlock.taint.extractor import Extractor
from interlock.taint.formats import formats_of
from interlock.taint.source import Source
from interlock.taint.stand_ins import marks_in, stand_in_for
from tests.support.secrets import make_secret

KEY = b"k" * 32
CATALOG = load_catalog()


def stand_in(value, key=KEY):
    return stand_in_for(value.encode(), key, CATALOG).decode()


def kinds(text):
    return [one.kind for one in Extractor(CATALOG, Secrets()).extract(f"x {text} y", Source()).secrets]


@pytest.mark.parametrize("kind", [one.id for one in formats_of(CATALOG).all if one.shapes and one.hosts])
def test_it_has_its_vendors_shape_and_none_of_the_secret(kind):
    real = make_secret(kind)
    fake = stand_in(real)
    assert marks_in(fake.encode())
    assert 0 <= len(fake) - len(real) <= 8
    assert kinds(fake) == kinds(real) or kind == "matrix-token"  # its alphabet lacks the marker's digit
    (secret, *_) = Extractor(CATALOG, Secrets()).extract(f"x {real} y", Source()).secrets
    for start, end in secret.spans:
        assert not any(secret.value[at : at + 8].decode() in fake for at in range(start, end - 7))


def test_it_depends_on_the_secret_and_the_users_key_alone():
    one, other = make_secret("github-token", 1), make_secret("github-token", 2)
    assert stand_in(one) == stand_in(one)
    assert len({stand_in(one), stand_in(other), stand_in(one, b"another")}) == 3


def test_a_jwt_keeps_its_claims():
    parts = [json.dumps(part).encode() for part in ({"alg": "HS256"}, {"sub": "ana", "exp": 1})]
    parts.append(random.Random(1).randbytes(32))
    real = ".".join(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in parts)
    assert stand_in(real).rpartition(".")[0] == real.rpartition(".")[0]
    assert stand_in(real).rpartition(".")[2].startswith("STANDIN0")


def test_hex_and_uuids_stay_what_they_are():
    value = uuid.UUID(bytes=random.Random(2).randbytes(16))
    assert uuid.UUID(stand_in(str(value))) != value
    assert len(bytes.fromhex(stand_in(value.hex))) == 16
    assert stand_in(value.hex.upper()).startswith("00FACADE")


def test_a_login_in_base64_keeps_its_user():
    token = make_secret("github-token")
    wrapped = stand_in(base64.b64encode(f"ana:{token}".encode()).decode())
    assert base64.b64decode(wrapped).decode() == f"ana:{stand_in(token)}"
    assert marks_in(wrapped.encode()) == marks_in(stand_in(token).encode())
