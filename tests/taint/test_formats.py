import json
import random

import jsonschema
import pytest

from interlock.model.policy import SecretPattern, Secrets
from interlock.policy.catalog import load_catalog
from interlock.system.bundled import bundled
from interlock.taint import formats
from interlock.taint.extractor import Extractor
from interlock.taint.formats import formats_of
from interlock.taint.samples import fill
from interlock.taint.source import Author, Source
from tests.support.secrets import make_secret

FORMATS = formats_of(load_catalog()).all
SHAPES = [
    pytest.param(known, shape, id=f"{known.id}-{number}")
    for known in FORMATS
    if not known.public
    for number, shape in enumerate(known.shapes)
]


def own_text(secret):
    return [secret.value[start:end].decode() for start, end in secret.spans]


def test_the_catalog_fits_its_schema_and_names_each_format_once():
    schema = json.loads(bundled("schemas", "formats.schema.json").read_text())
    for document in load_catalog().folder("formats").values():
        jsonschema.validate(document, schema)
    assert len({known.id for known in FORMATS}) == len(FORMATS)
    assert sum(bool(known.shapes) and not known.public for known in FORMATS) > 100


@pytest.mark.parametrize(("known", "shape"), SHAPES)
def test_a_token_is_found_in_a_sentence_without_its_public_part(found, known, shape):
    token = fill(shape, random.Random(shape))
    secret = found(f"We use {token}, for now.")[token]
    assert (secret.kind, secret.hosts) == (known.id, known.hosts)
    assert not any(formats.keywords(formats.parse(shape))[0] in own for own in own_text(secret))


@pytest.mark.parametrize(("known", "shape"), SHAPES)
def test_near_misses_are_not_tokens(found, known, shape):
    parts = formats.parse(shape)
    rng = random.Random(shape)

    def build(secret_field):
        return "".join(
            part[0]
            if isinstance(part, tuple)
            else secret_field(part)
            if part.secret
            else "".join(rng.choices(part.alphabet, k=part.usual))
            for part in parts
        )

    too_short = build(lambda field: "".join(rng.choices(field.alphabet, k=field.least // 2)))
    masked = build(lambda field: field.alphabet[0] * field.usual)
    assert found(f"{too_short} {masked}", author=Author.MANUAL) == {}


def test_a_variable_tells_the_vendor_of_a_bare_value(found):
    value = fill("{hex:32}", random.Random(1))
    assert "{api,app}.datadoghq.{com,eu}" in found(f"DD_API_KEY={value}\n")[value].hosts


@pytest.mark.parametrize(
    "words",
    ["internationalizationsupport", "getElementByIdaddEventListener", "ThePasswordIsRequiredForLogin"],
)
@pytest.mark.parametrize("padding", [0, 30])
def test_a_fetched_page_cannot_taint_words_behind_a_prefix(found, words, padding):
    token = "sk_live_" + words + fill(f"{{alnum:{padding}}}", random.Random(2))
    for secret in found(token, author=Author.PUBLIC).values():
        assert not any(words[at : at + 8] in own for own in own_text(secret) for at in range(len(words) - 8))


def test_a_servers_manual_gives_vendor_tokens_only(found):
    key = make_secret("stripe-key")
    assert list(found(f"PASSWORD={make_secret('bearer-token')}\n{key}", author=Author.MANUAL)) == [key]


@pytest.mark.parametrize(
    ("regex", "value", "own"),
    [
        ("BADGE-[A-Za-z0-9]{20}", "BADGE-{}", "{}"),
        (r"(?i)\bbadge-\w+", "BADGE-{}", "{}"),
        (r"door BADGE-(\w+)", "{}", "{}"),
    ],
)
def test_a_policy_pattern_keeps_its_prefix_public(regex, value, own):
    body = fill("{alnum:20}", random.Random(3))
    extractor = Extractor(load_catalog(), Secrets(patterns=(SecretPattern("badge", regex),)))
    (secret,) = extractor.extract(f"door BADGE-{body}.", Source(author=Author.PUBLIC)).secrets
    assert (secret.kind, secret.value.decode(), own_text(secret)) == (
        "badge",
        value.format(body),
        [own.format(body)],
    )


@pytest.mark.parametrize("glob", ["stripe-*", "PAY_*"])
def test_ignore_takes_kinds_and_names(glob):
    kept = make_secret("github-token")
    extractor = Extractor(load_catalog(), Secrets(ignore=(glob,)))
    secrets = extractor.extract(f"PAY_KEY={make_secret('stripe-key')}\nCI={kept}\n", Source()).secrets
    assert [secret.value.decode() for secret in secrets] == [kept]
