"""Decides when pieces amount to proof, and remembers those that have left.

Eight hex digits of some secret turn up by chance in a busy session. So a piece counts for its bits less the
bits of all the places where it could have matched, and pieces are proof only if together they are still
MARGIN bits more surprising than the number of secrets held.
"""

import math
from collections.abc import Iterable
from typing import TypeAlias

from msgspec import Struct
from msgspec.structs import replace

from interlock.matching.index import PIECE, PROOF
from interlock.matching.pieces import Document, Piece, Profile
from interlock.matching.result import Hit, Traffic
from interlock.matching.unwrap import CONTAINER_NAMES

MARGIN = 16
PROOF_BITS = 32
"""What makes 16 bytes distinctive: three uncommon words, or seven random characters."""
LOOSE_PROOF_BITS = 44
SPELT_BITS_PER_BYTE = 3
"""Whole words are worth less than this, and words that were cut up are worth more."""
MIN_SURPRISE = 2
MAX_PASSAGES = 4096


class _Account(Struct):
    pieces: list[Piece] = []
    left: int = 0
    refused: int = 0
    """Masks of the secret's bytes: those that have left, and those that were only tried."""
    step: int = 1
    """How many bytes the latest piece added."""


Balance: TypeAlias = tuple[_Account, list[tuple[int, int]]]
"""All that a ledger has on one secret."""


class Ledger:
    def __init__(self) -> None:
        self._accounts: dict[int, _Account] = {}
        self._passages: dict[int, list[tuple[int, int]]] = {}
        self.traffic = Traffic()

    def forget(self, secret_id: int) -> None:
        self._accounts.pop(secret_id, None)
        self._passages.pop(secret_id, None)

    def balance(self, secret_id: int) -> Balance:
        return replace(self._accounts.get(secret_id) or _Account()), self._passages.get(secret_id, [])

    def restore(self, secret_id: int, balance: Balance) -> None:
        self._accounts[secret_id], self._passages[secret_id] = balance

    def judge(
        self, profile: Profile, pieces: list[Piece], message: Traffic, held: int
    ) -> tuple[Hit | None, list[Piece]]:
        """The hit, if any, and the pieces that are more than chance."""
        session, needed = self.traffic + message, MARGIN + math.log2(held)
        pieces = sorted(pieces, key=lambda piece: _rank(piece, profile.mask(piece).bit_count()))
        proof = next((piece for piece in pieces if _is_proof(profile, piece, session, needed)), None)
        telling = [
            piece for piece in pieces if piece is proof or _surprise(profile, piece, message) > MIN_SURPRISE
        ]
        account = self._accounts.get(profile.secret_id) or _Account()
        carried = _union(profile, telling)
        left = account.left | _earlier(profile, telling) & ~account.refused
        if proof is None and carried & ~left:
            at_once = needed + math.log2(session.messages)
            if _add_up(profile, telling, message, at_once) or _add_up(
                profile, telling + account.pieces, session, needed
            ):
                proof = telling[0]
        if proof is not None:
            fresh = carried & ~_earlier(profile, telling)
            return Hit(
                profile.secret_id, proof.chain or ("literal",), fresh.bit_count(), left.bit_count()
            ), telling
        return None, [piece for piece in telling if _surprise(profile, piece, session) > MIN_SURPRISE]

    def record(self, profile: Profile, pieces: list[Piece], *, left: bool) -> bool:
        """True if they go a whole step beyond what was tried before. A retry can add a letter by chance."""
        account = self._accounts.setdefault(profile.secret_id, _Account())
        step = (_union(profile, pieces) & ~(account.left | account.refused)).bit_count()
        advanced, account.step = step >= account.step, step or account.step
        account.left |= _earlier(profile, pieces) & ~account.refused
        if not left:
            account.refused |= _union(profile, pieces) & ~account.left
            pieces = [_earlier_part(piece) for piece in pieces if piece.earlier]
        for piece in pieces:
            mask = profile.mask(piece)
            if mask & ~_union(profile, account.pieces):
                account.pieces = [known for known in account.pieces if profile.mask(known) & ~mask] + [piece]
            if left:
                account.left |= mask & ~(account.refused & _earlier(profile, [piece]))
        return advanced

    def judge_passages(self, document: Document, pieces: list[Piece]) -> Hit | None:
        """Parts of a text add up only where they join into one passage."""
        known = self._passages.get(document.secret_id, [])
        pieces = sorted(pieces, key=lambda piece: _rank(piece, piece.end - piece.start))
        fresh = _joined((piece.start, piece.end) for piece in pieces)
        for start, end in _joined(known + fresh):
            if document.size_of(start, end) < document.needed:
                continue
            if inside := next((piece for piece in pieces if start <= piece.start < end), None):
                matched, left = (sum(document.size_of(*span) for span in spans) for spans in (fresh, known))
                return Hit(document.secret_id, inside.chain or ("literal",), matched, left)
        return None

    def record_passages(self, secret_id: int, pieces: list[Piece]) -> None:
        spans = self._passages.get(secret_id, []) + [(piece.start, piece.end) for piece in pieces]
        self._passages[secret_id] = _joined(spans)[-MAX_PASSAGES:]


def _rank(piece: Piece, size: int) -> tuple[int, bool, int, int]:
    """What a container stores as it is can also be seen without it; the fuller chain is the truer one."""
    return -size, piece.dripped, -len(CONTAINER_NAMES.intersection(piece.chain)), len(piece.chain)


def _is_proof(profile: Profile, piece: Piece, session: Traffic, needed: float) -> bool:
    mask, facts = profile.mask(piece), profile.information
    if mask.bit_count() >= PROOF and piece.bits >= (PROOF_BITS if piece.tidy else LOOSE_PROOF_BITS):
        return True
    if mask != profile.distinctive:
        return False
    unchanged = not {"case", "separators", "unicode"}.intersection(piece.chain[-4:]) and not piece.dripped
    if (unchanged and (not facts.narrow or profile.size >= PROOF)) or (piece.standalone and piece.tidy):
        return True
    return _surprise(profile, piece, session) >= needed


def _surprise(profile: Profile, piece: Piece, traffic: Traffic) -> float:
    if not piece.tidy and piece.bits < PROOF_BITS:
        return 0.0  # such as the digits of a date
    places = 2 * traffic.digits if profile.information.narrow else traffic.size
    if piece.standalone or piece.dripped:
        places //= 16
    return piece.bits - math.log2((places + traffic.messages) * (profile.size - min(profile.size, PIECE) + 1))


def _add_up(profile: Profile, pieces: list[Piece], traffic: Traffic, needed: float) -> bool:
    covered, count, bits, surprise = 0, 0, 0.0, 0.0
    for piece in sorted(pieces, key=lambda piece: -piece.bits):
        mask = profile.mask(piece)
        share = (mask & ~covered).bit_count() / mask.bit_count()
        worth = _surprise(profile, piece, traffic)
        if share and worth > 0:
            count += 2 if piece.dripped else share >= 0.4
            covered, bits, surprise = covered | mask, bits + share * piece.bits, surprise + share * worth
    if profile.information.wordy and bits < PROOF_BITS and bits < SPELT_BITS_PER_BYTE * covered.bit_count():
        return False
    return covered.bit_count() >= profile.limit and surprise >= needed and (count > 1 or profile.size < PROOF)


def _union(profile: Profile, pieces: Iterable[Piece]) -> int:
    covered = 0
    for piece in pieces:
        covered |= profile.mask(piece)
    return covered


def _earlier_part(piece: Piece) -> Piece:
    bits = piece.bits * piece.earlier / (piece.end - piece.start)
    start = piece.end - piece.earlier if "reversed" in piece.chain else piece.start
    return Piece(piece.secret_id, start, start + piece.earlier, bits, piece.chain, dripped=True)


def _earlier(profile: Profile, pieces: Iterable[Piece]) -> int:
    return _union(profile, [_earlier_part(piece) for piece in pieces if piece.earlier])


def _joined(spans: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    joined: list[tuple[int, int]] = []
    for start, end in sorted(spans):
        if joined and start <= joined[-1][1] + 2:  # a space or line break may be lost at the cut
            joined[-1] = joined[-1][0], max(end, joined[-1][1])
        else:
            joined.append((start, end))
    return joined
