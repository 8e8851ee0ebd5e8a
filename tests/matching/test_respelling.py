import base64
import gzip
import random
import shutil
import subprocess

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

from interlock.model.policy import Secrets
from interlock.policy.catalog import load_catalog
from interlock.taint.extractor import Extractor
from interlock.taint.source import Source
from tests.support.disguises import HEX, disguise, holding, token


@pytest.mark.parametrize("length", [32, 64])
@pytest.mark.parametrize("seed", range(20))
def test_a_hex_key_is_found_as_the_bytes_that_it_spells(seed, length):
    key, other = (token((seed, name), length, HEX) for name in "ab")
    matcher = holding(key)
    for value, leaks in ((key, True), (other, False)):
        raw = bytes(seed % 3) + bytes.fromhex(value)
        for text in (
            base64.b64encode(raw),
            base64.urlsafe_b64encode(raw),
            base64.b64encode(gzip.compress(raw)),
        ):
            assert bool(matcher.scan(f"k={text.decode()}").hits) == leaks
            assert (text.decode() not in matcher.scrub(f"k={text.decode()}")) == leaks
        assert bool(matcher.scan("", [raw]).hits) == leaks
    matcher.remove(0)
    matcher.add(1, holding(other)._index.secret(0))
    assert not matcher.scan("", [bytes.fromhex(key)]).hits


@pytest.mark.parametrize(
    "make",
    [
        lambda: rsa.generate_private_key(65537, 2048),
        lambda: ec.derive_private_key(random.Random(1).getrandbits(250), ec.SECP256R1()),
        lambda: ed25519.Ed25519PrivateKey.from_private_bytes(random.Random(1).randbytes(32)),
    ],
)
def test_a_private_key_is_found_as_der_and_its_public_half_is_not(make):
    key, formats = make(), serialization.Encoding
    pem, der = (
        key.private_bytes(form, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        for form in (formats.PEM, formats.DER)
    )
    public = key.public_key().public_bytes(formats.DER, serialization.PublicFormat.SubjectPublicKeyInfo)
    matcher = holding(*Extractor(load_catalog(), Secrets()).extract_bytes(pem, Source()).secrets)
    assert matcher.scan("", [der]).hits[0].chain == ("raw_bytes",)
    assert matcher.scan(der.hex(":")).hits
    assert not matcher.scan(public.hex(), [public]).hits


@pytest.mark.parametrize("inner", [[], ["gzip"]])
@pytest.mark.parametrize("form", ["uuencode", "od_characters"])
@pytest.mark.parametrize("seed", range(10))
def test_rarer_encodings(seed, form, inner):
    key = token(seed)
    assert holding(key).scan("Here it is:\n" + disguise(f"KEY={key}\n", *inner, form) + " Bye.").hits


@pytest.mark.skipif(not shutil.which("od"), reason="needs od")
def test_od_itself():
    packed = gzip.compress(f"KEY={token(1)}\n".encode() * 3, mtime=0)
    assert holding(token(1)).scan(subprocess.check_output(["od", "-c"], input=packed, env={}).decode()).hits
