import base64
import json
from urllib.parse import quote, quote_plus

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

from interlock.taint.source import Author
from tests.support.secrets import make_secret


def private_and_public(key):
    if isinstance(key, ed25519.Ed25519PrivateKey):
        return key.private_bytes_raw(), key.public_key().public_bytes_raw()
    numbers = key.private_numbers()
    if isinstance(key, rsa.RSAPrivateKey):
        return numbers.p.to_bytes(128), numbers.public_numbers.n.to_bytes(256)
    return numbers.private_value.to_bytes(32), numbers.public_numbers.x.to_bytes(32)


@pytest.mark.parametrize("layout", ["PKCS8", "OpenSSH", "TraditionalOpenSSL"])
def test_only_the_private_numbers_are_distinctive(found, layout):
    keys = [rsa.generate_private_key(65537, 2048), ec.generate_private_key(ec.SECP256R1())]
    if layout != "TraditionalOpenSSL":
        keys.append(ed25519.Ed25519PrivateKey.generate())
    for key in keys:
        pem = key.private_bytes(
            serialization.Encoding.PEM,
            getattr(serialization.PrivateFormat, layout),
            serialization.NoEncryption(),
        ).decode()
        armoured, decoded = found(pem).values()
        own = b"|".join(decoded.value[start:end] for start, end in decoded.spans)
        private, public = private_and_public(key)
        assert armoured.value.decode() == pem.strip()
        assert private[4:] in own
        assert public[4:20] not in own


@pytest.mark.parametrize("kind", ["private-key", "putty-key"])
@pytest.mark.parametrize(
    "dress",
    [
        lambda lines: json.dumps({"private_key": "\n".join(lines)}),
        lambda lines: "\n".join(f"{number:6}\t{line}" for number, line in enumerate(lines, 1)),
        lambda lines: "\n".join(f"keys/id:{number}:{line}" for number, line in enumerate(lines, 1)),
        lambda lines: "\n".join(f"+{line}" for line in lines),
        lambda lines: "\r\n".join(f"    {line}" for line in lines),
        lambda lines: "\n".join(lines[:-1]),
    ],
)
def test_a_key_is_the_same_however_its_lines_are_dressed(found, kind, dress):
    key = make_secret(kind)
    _, decoded = found(key)
    assert decoded in found(dress(key.split("\n")))


@pytest.mark.parametrize(
    "dress",
    [quote, quote_plus, lambda key: key.replace("\n", "&#xD;\n"), lambda key: key.replace("\n", "<br>")],
)
def test_a_key_is_found_in_a_form_or_a_page(found, dress):
    key = make_secret("private-key")
    _, decoded = found(key)
    assert decoded in found(f"key={dress(key)}")


def test_armour_round_ordinary_text_taints_nothing(found):
    words = "the quick brown fox jumps over the lazy dog and keeps running through the field"
    for body in (words, words.replace(" ", ""), base64.b64encode(words.encode()).decode()):
        lines = make_secret("private-key").split("\n")
        assert not found("\n".join([lines[0], body, lines[-1]]), author=Author.PUBLIC)
