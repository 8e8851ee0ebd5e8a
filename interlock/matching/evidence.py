"""Gathers the pieces of held secrets that a text carries, or a column of short values (a drip)."""

from msgspec.structs import replace

from interlock.matching.budget import MIB, Budget
from interlock.matching.index import MIN_BYTES, PIECE, Found, Respelling, SecretIndex, View, searched_range
from interlock.matching.layers import PEELERS
from interlock.matching.pieces import Document, Piece, Profile
from interlock.matching.unwrap import Unwrapping
from interlock.native import extend_lanes, is_plain
from interlock.native.lanes import Column, Lane, Lanes, columns_of, is_evenly_cut, mirrored, readings, repeats
from interlock.native.search import Match
from interlock.native.text import ORIENTATION_NAMES

MAX_LANES = 8192
MAX_REMEMBERED = 4 * 1024 * 1024


class Drips:
    """Recent values, so that pieces too small to recognise can be put back together."""

    def __init__(self) -> None:
        self.lanes: Lanes = {}
        self.refused: set[Lane] = set()
        """The lanes whose last value was in a refused message."""
        self._remembered = 0

    def remember(self, additions: Lanes) -> None:
        self._remembered += extend_lanes(additions, self.lanes, self.refused)
        while len(self.lanes) > MAX_LANES or self._remembered > MAX_REMEMBERED:
            self._forget_half()

    def remember_refused(self, additions: Lanes, *, retry: bool) -> None:
        """Refused values are kept too, or the piece after each would start afresh and get through."""
        again = {
            lane for lane, fresh in additions.items() if retry and repeats(self.lanes.get(lane, []), fresh)
        }
        self.remember({lane: [] if lane in again else fresh for lane, fresh in additions.items()})
        self.refused.update(lane for lane in additions if lane in self.lanes)

    def _forget_half(self) -> None:
        """The stalest first, sparing lanes that hold a series."""
        stalest = [lane for lane, values in self.lanes.items() if len(values) == 1]
        stalest += [lane for lane, values in self.lanes.items() if len(values) != 1]
        del stalest[len(stalest) // 2 + 1 :]
        self._remembered -= sum([len(value) for lane in stalest for value in self.lanes.pop(lane)])
        self.refused.difference_update(stalest)


MAX_PROFILES = 4096
"""Kept from one text to the next. One text may need more, and would otherwise make each several times."""
MAX_DRIPPED_BYTES = 64 * MIB
"""What the texts that are put together from short values may unpack to."""
_READINGS_OF_A_COLUMN = 3
"""Its old values, its last, and all of them."""
_BETWEEN_COLUMNS = b"\nq\xffQ\n"


class Evidence:
    def __init__(self, index: SecretIndex) -> None:
        self._index = index
        self._subjects: dict[int, Profile | Document] = {}

    def subject(self, secret_id: int) -> Profile | Document | None:
        subject = self._subjects.get(secret_id)
        if subject is None and (secret := self._index.secret(secret_id)):
            subject = self._subjects[secret_id] = (Document if secret.whole_text else Profile)(
                secret_id, secret
            )
        return subject

    def forget(self, secret_id: int) -> None:
        self._subjects.pop(secret_id, None)

    def piece(self, found: Found, chain: tuple[str, ...] = (), dripped: bool = False) -> Piece | None:
        view, match = found
        if match[0] in self._index.respelt:
            return self._respelt_piece(*self._index.respelt[match[0]], match, chain)
        subject = self.subject(self._index.held[match[0]][0])
        if isinstance(subject, Profile):
            return subject.piece(view, match, chain, dripped)
        return subject.piece(match, chain) if subject else None

    def _respelt_piece(
        self, secret_id: int, respelling: Respelling, match: Match, chain: tuple[str, ...]
    ) -> Piece | None:
        """Only a run that is proof by itself counts. Its place in the secret may be a few bytes off."""
        _, orientation, symbol, length, _, text, _ = match
        profile, secret = self.subject(secret_id), self._index.secret(secret_id)
        size = int(min(len(text), length * 5 // 4) / respelling.per_byte)
        if size < MIN_BYTES or len(set(text)) < PIECE or not (secret and isinstance(profile, Profile)):
            return None
        start = respelling.start - searched_range(secret)[0]
        start += int(symbol / respelling.per_byte * respelling.spread)
        end = min(len(profile.value), start + int(size * respelling.spread))
        bits = profile.information.bits[end] - profile.information.bits[start]
        return Piece(secret_id, start, end, bits, chain + ORIENTATION_NAMES[orientation] + respelling.chain)

    def in_text(self, unwrapping: Unwrapping) -> list[Piece]:
        if len(self._subjects) > MAX_PROFILES:
            self._subjects.clear()
        pieces = (self.piece(found, chain) for chain, matches in unwrapping.found for found in matches)
        return list(dict.fromkeys(filter(None, pieces)))

    def in_drips(
        self, ends: list[bytes], evenly_cut: list[bytes], additions: Lanes, drips: Drips, max_depth: int
    ) -> tuple[list[Piece], list[str]]:
        """Also gives the cap on unpacking, if that was hit.

        One look at what `column_texts` gave nearly always shows that no column needs a look of its own.
        """
        found: list[Piece] = []
        if self._index.search_drips(_BETWEEN_COLUMNS.join(ends)):
            columns = columns_of(additions, drips.lanes, drips.refused)
            read = [reading for column in columns for reading in readings(column)]
            read += [((*chain, "reversed"), mirrored(one)) for chain, one in read if len(one.pieces[-1]) > 1]
            for chain, column in read:
                if self._index.search_drips(b"".join(column.pieces)):
                    found += self._fresh(column, chain, 0, Budget())
        # One encoded text may also have been cut up.
        joined = b" ~ ".join(evenly_cut)
        if not joined or is_plain(joined, self._index.finders, PEELERS):
            return found, []
        together, apart = Budget(MAX_DRIPPED_BYTES), Budget(_READINGS_OF_A_COLUMN * MAX_DRIPPED_BYTES)
        if any(chain for chain, _ in Unwrapping(joined, self._index.search, max_depth, together).found):
            for column in filter(is_evenly_cut, columns_of(additions, drips.lanes, drips.refused)):
                found += self._fresh(column, (), max_depth, apart)
        return found, next((budget.exceeded for budget in (together, apart) if not budget.bytes_left), [])

    def _fresh(self, column: Column, chain: tuple[str, ...], depth: int, budget: Budget) -> list[Piece]:
        """The column's pieces that this message adds to."""
        old, new = column.pieces[: -column.fresh], column.pieces[-column.fresh :]
        before, alone = (self._assembled(parts, chain, depth, budget) for parts in (old, new[-1:]))
        # A run inside one value is no drip, and must not be credited to its neighbours.
        before += [
            piece
            for value in old
            for piece in self.in_text(Unwrapping(value, self._index.search, depth, budget))
        ]
        found = []
        for piece in self._assembled(column.pieces, chain, depth, budget):
            size = piece.end - piece.start
            earlier = max((_overlap(piece, other) for other in before), default=0)
            if not depth and earlier >= PIECE and _is_chance(size - earlier, new):
                continue
            if earlier < size and all(_overlap(piece, other) < size for other in alone):
                earlier = max(earlier, size - sum(map(len, new))) if old else 0
                found.append(replace(piece, earlier=earlier))
        return found

    def _assembled(
        self, parts: tuple[bytes, ...], chain: tuple[str, ...], depth: int, budget: Budget
    ) -> list[Piece]:
        if depth:
            layers = [
                layer
                for layer in Unwrapping(b"".join(parts), self._index.search, depth, budget).found
                if layer[0]
            ]
        else:
            layers = [((), self._index.search_drips(b"\n".join(parts)))]
        names = ("pieces", *chain)
        pieces = [
            self.piece(found, names + inner, dripped=True)
            for inner, matches in layers
            for found in matches
            if depth or found[0] is View.TEXT or b"\n" in found[1][5]
        ]
        return list(filter(None, pieces))


def _is_chance(added: int, values: tuple[bytes, ...]) -> bool:
    """One word in thirty starts with a secret's next letter. If it goes on otherwise, it is no piece."""
    return added <= 2 and all(value[: added + 2].isalpha() and len(value) >= added + 2 for value in values)


def _overlap(one: Piece, other: Piece) -> int:
    return (
        max(0, min(one.end, other.end) - max(one.start, other.start))
        if one.secret_id == other.secret_id
        else 0
    )
