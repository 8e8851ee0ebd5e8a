"""What is inside a message: disguises, containers and secrets."""

import random
from functools import cache

from benchmarks.fuzz.target import MAX_INPUT_BYTES, Target
from benchmarks.stress.costly import EXTRACTION
from interlock.model.policy import Secrets
from interlock.policy.catalog import load_catalog
from interlock.proof import kernels
from interlock.proof.alphabets import ALPHABETS, DECODED_SIGNS
from interlock.proof.budget import MIB, Budget
from interlock.proof.containers import unpack
from interlock.proof.disguises import CONTAINERS, FORMS
from interlock.proof.index import KEPT
from interlock.proof.kernels import grams, headless, periodic, radix, signs
from interlock.proof.kernels.text import EVERY_BYTE
from interlock.proof.layers import SIGNS
from interlock.taint.extractor import Extractor
from interlock.taint.source import Source
from tests.support.disguises import holding, random_stack, token
from tests.support.secrets import make_dotenv, make_secret

_HELD = token("fuzz")


def _disguised():
    stacks = (random_stack(random.Random(seed), _HELD, 2)[1].encode() for seed in range(20))
    forms = [*(encode(_HELD.encode()) for encode in FORMS.values()), *stacks]
    return [data for data in forms if len(data) <= MAX_INPUT_BYTES]


def check_decoders(data):
    """Nothing beside a secret hides it, and scrubbing leaves nothing to find."""
    matcher, text = holding(_HELD), data.decode("utf-8", "replace")
    assert matcher.scan([text, _HELD]).hits
    assert not matcher.scan(matcher.scrub(text)).hits
    stream = matcher.stream()
    for half in (data[: len(data) // 2], data[len(data) // 2 :]):
        stream.scan(half)


def check_containers(data):
    assert sum(len(part.content) for part in unpack(data, Budget(MIB))) <= MIB + len(data)


def _packed():
    plain = make_dotenv()[0].encode()
    once = [pack(plain) for pack in CONTAINERS.values()]
    return [*once, *(CONTAINERS["zip"](data) for data in once)]


@cache
def _twins():
    return [
        (kernels.SignFinder(SIGNS).clusters, signs.SignFinder(SIGNS).clusters),
        (kernels.without_separators, periodic.without_separators),
        tuple(module.RadixDecoder(ALPHABETS, DECODED_SIGNS).decode for module in (kernels, radix)),
    ]


def check_kernels(data):
    for fast, plain in _twins():
        assert fast(data) == plain(data)
    for offset in range(min(len(data), 4)):
        arguments = data, offset, len(data)
        assert kernels.headless_formats(*arguments) == headless.headless_formats(*arguments)
    found = []
    for module in (kernels, grams):
        index = module.GramIndex(KEPT[0], EVERY_BYTE, 8, 1, 8)
        for slot, value in enumerate((_HELD.encode(), data[:40], data[-30:])):
            index.add(slot, value)
        index.remove(2)
        found.append(set(index.find(data)))
    assert found[0] == found[1]


def check_extraction(data):
    extractor = Extractor(load_catalog(), Secrets())
    text, source = data.decode("utf-8", "replace"), Source(stream="pages")
    for extraction in (
        extractor.extract_bytes(data, Source(path=".netrc")),
        extractor.extract(text[: len(text) // 2], source),
        extractor.extract(text[len(text) // 2 :], source),
    ):
        for secret in extraction.secrets:
            assert all(0 <= start < end <= len(secret.value) for start, end in secret.spans)


def _secret_texts():
    kinds = ("private-key", "putty-key", "aws-access-key", "bearer-token")
    texts = [make_dotenv()[0], *map(make_secret, kinds), *(build(200) for build in EXTRACTION.values())]
    texts += [f"machine a login b password {_HELD}", f"curl -u a:{_HELD} x", f"| token |\n|---|\n| {_HELD} |"]
    return [text.encode() for text in texts]


TARGETS = {
    "decoders": Target(_disguised, check_decoders),
    "containers": Target(_packed, check_containers),
    "kernels": Target(_disguised, check_kernels),
    "extraction": Target(_secret_texts, check_extraction),
}
