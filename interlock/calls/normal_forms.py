"""Unicode's normal forms, in linear time."""

import re
import unicodedata
from itertools import pairwise
from typing import Literal

MAX_MARKS_IN_A_ROW = 64
_MAY_BE_MARKS = re.compile(rf"(?:[^\w\0-\x7f]|[\uff9e\uff9f]){{{MAX_MARKS_IN_A_ROW}}}")


def normalized(form: Literal["NFC", "NFKC"], text: str) -> str:
    """Python takes quadratic time to sort a run of marks, so a run longer than any script needs is cut."""
    cuts = [0, *(run.end() for run in _MAY_BE_MARKS.finditer(text)), len(text)]
    return "".join(unicodedata.normalize(form, text[start:end]) for start, end in pairwise(cuts))
