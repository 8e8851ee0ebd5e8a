"""Masks whatever a scan could find."""

import re
from functools import partial

from interlock.matching.budget import MAX_IN_MEMORY, Budget
from interlock.matching.evidence import Evidence
from interlock.matching.index import SecretIndex
from interlock.matching.unwrap import FREE_WORK, WORK_PER_BYTE, Unwrapping
from interlock.model.values import utf8

MASK = "[secret]"
MAX_PROBES = 256
MAX_WEIGHED_MATCHES = 1024
"""Of more than this, even those that could be chance are masked."""
FREE_UNPACKED_BYTES = 64 * 1024
UNPACKED_RATIO = 32
"""A text that unpacks to more is masked unread: one message may bring thousands of texts to scrub."""
_TOKEN = re.compile(r"\S+")
_WORD = re.compile(r"""[("']?[A-Z]?[a-z]+[.,:;!?)"']*""")
_RUN = re.compile(r"(?<![^\s=\"':])[\w+/%-]++=*+(?![^\s&\"'])")
"""An encoded value with clear ends, as in a URL's query, so that the rest of its token can stay."""


class Scrubber:
    def __init__(self, index: SecretIndex, evidence: Evidence, max_depth: int) -> None:
        self._index, self._evidence, self._max_depth = index, evidence, max_depth
        self._probes = MAX_PROBES
        self._work_left = FREE_WORK

    def scrub(self, text: str) -> str:
        """Masks as little as leaves nothing to find: the bytes, else their token, else the whole text."""
        self._work_left += 2 * WORK_PER_BYTE * len(text)
        for mask in (self._mask_visible, partial(self._mask, _RUN), partial(self._mask, _TOKEN)):
            if not self._carries(text):
                return text
            if self._work_left <= 0:
                return MASK
            text = mask(text)
        return MASK if self._carries(text) else text

    def _carries(self, text: str) -> bool:
        if self._work_left <= 0:
            return True
        budget = Budget(min(MAX_IN_MEMORY, FREE_UNPACKED_BYTES + UNPACKED_RATIO * len(text)))
        unwrapping = Unwrapping(utf8(text), self._index.search, self._max_depth, budget)
        # Too much unpacked costs little here, so its place can still be narrowed down.
        gives_up = unwrapping.caps and budget.bytes_left
        self._work_left = 0 if gives_up else self._work_left - unwrapping.searched()
        return bool(unwrapping.caps) or any(
            self._evidence.piece(found, chain) for chain, matches in unwrapping.found for found in matches
        )

    def _mask_visible(self, text: str) -> str:
        data = utf8(text)
        shown: set[bytes] = set()
        matches = self._index.search(data)
        for found in matches:
            if len(matches) > MAX_WEIGHED_MATCHES or self._evidence.piece(found):
                shown.add(found[1][5])
                if held := self._index.held.get(found[1][0]):
                    shown.add(held[1].value)
        return _masked(data, shown).decode(errors="replace")

    def _mask(self, pattern: re.Pattern[str], text: str) -> str:
        """A neighbour that is no word goes too: it may be the rest of a wrapped or compressed text."""
        spans = [match.span() for match in pattern.finditer(text)]
        carriers = set(self._carriers(text, spans, 0, len(spans)))
        for step, order in ((1, range(1, len(spans))), (-1, range(len(spans) - 2, -1, -1))):
            for at in order:
                left, right = sorted((spans[at - step], spans[at]))
                token = text[slice(*spans[at])]
                if (
                    at - step in carriers
                    and text[left[1] : right[0]].isspace()
                    and not _WORD.fullmatch(token)
                ):
                    carriers.add(at)
        kept, end = [], 0
        for at in sorted(carriers):
            if at - 1 not in carriers or text[end : spans[at][0]].strip():
                kept.append(text[end : spans[at][0]] + MASK)
            end = spans[at][1]
        return "".join(kept) + text[end:]

    def _carriers(self, text: str, spans: list[tuple[int, int]], low: int, high: int) -> list[int]:
        """By halving. Out of probes, a suspect half is masked whole."""
        if low == high or not self._carries(text[spans[low][0] : spans[high - 1][1]]):
            return []
        self._probes -= 1
        if high - low == 1 or self._probes < 0:
            return list(range(low, high))
        middle = (low + high) // 2
        return self._carriers(text, spans, low, middle) + self._carriers(text, spans, middle, high)


def _masked(data: bytes, runs: set[bytes]) -> bytes:
    if len(runs) * len(data) <= FREE_WORK:
        for run in sorted(runs, key=lambda run: (-len(run), run)):
            data = data.replace(run, MASK.encode())
        return data
    # One pass for all of them costs more to set up.
    from interlock.matching.literals import literals

    finder = literals(list(runs), longest=True)
    kept, reached = [], 0
    for _, start, end in finder.find_matches_as_indexes(data):
        kept.append(data[reached:start])
        reached = end
    return MASK.encode().join([*kept, data[reached:]])
