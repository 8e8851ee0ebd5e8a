"""Held secrets, honest text, and random stacks of disguises that lose no information."""

import random
import string

from interlock.matching.disguises import CONTAINERS, FORMS, separated
from interlock.matching.matcher import Matcher
from interlock.model.secret import Secret

BASE62 = string.ascii_letters + string.digits
HEX = "0123456789abcdef"
_SENTENCE = (
    "the build failed because a test of the parser timed out after we merged your change please look at "
    "it again tomorrow and tell me whether customers should still expect an update this week"
)
WORDS = _SENTENCE.split()

BINARY_SAFE = [
    "base64",
    "base64_urlsafe",
    "base64_wrapped",
    "base32",
    "base85",
    "ascii85",
    "hex",
    "hex_upper",
]
_CASELESS = {"hex", "hex_upper", "base32", "url_encoded", "byte_list"}
_ENCODINGS = [*BINARY_SAFE, "url_encoded", "url_quoted", "backslash", "html", "byte_list", "hex_list"]
_ON_ASCII = ["utf16", "invisible", "fullwidth", "unicode_tags"]


def token(seed, length=32, alphabet=BASE62):
    return "".join(random.Random(f"token {seed}").choices(alphabet, k=length))


def secret(body, prefix="", **fields):
    value = (prefix + body).encode()
    return Secret(value, "test", ((len(prefix), len(value)),), **fields)


def holding(*secrets, depth=5):
    """A matcher whose secrets are numbered from 0. A string stands for a secret with no public part."""
    matcher = Matcher(depth)
    for number, held in enumerate(secrets):
        matcher.add(number, secret(held) if isinstance(held, str) else held)
    return matcher


def prose(rng, words):
    return " ".join(rng.choices(WORDS, k=words))


def disguise(text, *innermost_first):
    data = text.encode()
    for name in innermost_first:
        data = FORMS[name](data)
    return data.decode()


def random_stack(rng, text, depth):
    """The names of the layers, innermost first, and the disguised text."""
    data, names, respelt = text.encode(), [], False
    while len(names) < depth:
        caseless = not names or names[-1] in _CASELESS
        choices = [*_ENCODINGS, "container", "container", "reversed", "reversed", "rot13", "rot13"]
        if caseless:
            choices += ["case", "upper", "lower"]
        if data.isascii() and not respelt:
            choices += [*_ON_ASCII, "separators", "separators", "separators"]
        name = rng.choice(choices)
        if name == "container":
            container, outer = rng.choice(sorted(set(CONTAINERS) - {"tar"})), rng.choice(BINARY_SAFE)
            data, name = FORMS[outer](FORMS[container](data)), f"{container}+{outer}"
        elif name == "separators":
            separator, group = (
                rng.choice([b" ", b"-", b".", b"\n", b" / ", b"|"]),
                rng.choice([1, 1, 2, 4, 5]),
            )
            data, name = separated(separator, group)(data), f"separators({separator}, {group})"
        else:
            data = FORMS[name](data)
        # Two spellings laid over each other, with nothing encoded between, cannot be told apart.
        respelt = name in _ON_ASCII or name.startswith("sep") or (respelt and name in ("reversed", "rot13"))
        names.append(name)
    return names, data.decode()
