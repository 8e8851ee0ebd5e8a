"""The policy's own patterns, which run on RE2."""

from functools import lru_cache
from itertools import takewhile

from interlock.model.policy import SecretPattern
from interlock.taint.distinct import MIN_LENGTH
from interlock.taint.text import Find, Rank, Text

_MAX_PREFIX = 128


class Pattern:
    def __init__(self, declared: SecretPattern) -> None:
        import re2  # Few policies have patterns.

        self._declared = declared
        self._regex = re2.compile(declared.regex.encode())
        try:
            lowest, highest = self._regex.possiblematchrange(_MAX_PREFIX)
        except re2.error:
            lowest = highest = b""
        pairs = zip(lowest.lower(), highest.lower(), strict=False)
        self._prefix_length = len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))

    def read(self, text: Text) -> None:
        for match in self._regex.finditer(text.data):
            start, end = match.span(1 if self._regex.groups else 0)
            if end - start < MIN_LENGTH:
                start, end = match.span()
            if end - start < MIN_LENGTH:
                continue
            own = max(start, match.start() + self._prefix_length)
            # When too little follows the prefix, only the two together are distinctive.
            span = (own if end - own >= MIN_LENGTH else start, end)
            text.finds.append(
                Find(start, end, self._declared.id, Rank.PATTERN, [span], hosts=self._declared.hosts)
            )


compiled = lru_cache(maxsize=1024)(Pattern)
