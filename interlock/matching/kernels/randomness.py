"""Tells tokens that could spell binary data from words, names, numbers and paths.

Encoded binary data is uniformly random. Each pair of neighbours scores how much likelier it is in source
code, logs and JSON than in noise, and a token is passed over only if every window of it scores well.
"""

from itertools import accumulate, pairwise

from interlock.matching.kernels.text import DIGITS, UPPER

WINDOW = 12
"""Pairs in the shortest token that can hold a compressed secret."""
HONEST_SCORE = 6
_MEMBERS = (
    b"ae",
    b"bcdf",
    b"iou",
    b"ghlmnprst",
    b"jkqvwxyz",
    UPPER,
    DIGITS,
    b"\"'(),-./:=[]_",
    b"!#$%&*+;<>?@\\^`{|}~",
)
UNSCORED = len(_MEMBERS)
KINDS = bytes(
    next((kind for kind, members in enumerate(_MEMBERS) if byte in members), UNSCORED) for byte in range(256)
)
GAINS = (
    (2, 4, -2, 5, 0, -8, -4, -1, -8),
    (6, 1, 5, 2, -2, -6, -1, 1, -8),
    (4, 3, 3, 6, -2, -8, -8, -6, -8),
    (8, 2, 5, 3, -3, -8, -8, 1, -8),
    (7, -1, 6, 3, -5, -8, -6, 1, -8),
    (3, -6, 2, 1, -4, 2, 0, 0, -8),
    (1, 1, -8, -8, -8, -3, 5, 1, -8),
    (2, 3, 1, 2, -4, -4, 2, 3, -8),
    (0, 0, -2, 1, -2, -6, -3, 0, 3),
)
"""In half bits, by the kinds of the first and the second byte."""


def looks_random(token: bytes) -> bool:
    kinds = token.translate(KINDS).replace(bytes([UNSCORED]), b"")
    totals = list(accumulate((GAINS[left][right] for left, right in pairwise(kinds)), initial=0))
    return any(end - start < HONEST_SCORE for start, end in zip(totals, totals[WINDOW:], strict=False))
