"""What is inside a message: disguises, containers and secrets."""

import random

from benchmarks.fuzz.target import MAX_INPUT_BYTES, Target
from benchmarks.stress.costly import EXTRACTION
from interlock.matching.budget import MIB, Budget
from interlock.matching.containers import unpack
from interlock.matching.disguises import CONTAINERS, FORMS
from interlock.matching.stream import StreamScanner
from interlock.model.policy import Secrets
from interlock.policy.catalog import load_catalog
from interlock.taint.extractor import Extractor
from interlock.taint.source import Source
from tests.support.disguises import holding, random_stack, token
from tests.support.secrets import make_dotenv, make_secret

HELD = token("fuzz")


def disguised():
    stacks = (random_stack(random.Random(seed), HELD, 2)[1].encode() for seed in range(20))
    forms = [*(encode(HELD.encode()) for encode in FORMS.values()), *stacks]
    return [data for data in forms if len(data) <= MAX_INPUT_BYTES]


def check_decoders(data):
    """Nothing beside a secret hides it, and scrubbing leaves nothing to find."""
    matcher, text = holding(HELD), data.decode("utf-8", "replace")
    assert matcher.scan([text, HELD]).hits
    assert not matcher.scan(matcher.scrub(text)).hits
    stream = StreamScanner(matcher)
    for half in (data[: len(data) // 2], data[len(data) // 2 :]):
        stream.scan(half)


def check_containers(data):
    parts = []
    unpack(data, Budget(MIB), parts.append)
    assert sum(len(part.content) for part in parts) <= MIB + len(data)


def _packed():
    plain = make_dotenv()[0].encode()
    once = [pack(plain) for pack in CONTAINERS.values()]
    return [*once, *(CONTAINERS["zip"](data) for data in once)]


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
    texts += [f"machine a login b password {HELD}", f"curl -u a:{HELD} x", f"| token |\n|---|\n| {HELD} |"]
    return [text.encode() for text in texts]


TARGETS = {
    "decoders": Target(disguised, check_decoders),
    "containers": Target(_packed, check_containers),
    "extraction": Target(_secret_texts, check_extraction),
}
