"""Gathers the pieces of held secrets that a text or a column carries."""

from msgspec.structs import replace

from interlock.proof.columns import readings
from interlock.proof.drips import Column
from interlock.proof.index import Found, SecretIndex, View
from interlock.proof.passages import Document
from interlock.proof.pieces import Piece, Profile
from interlock.proof.unwrap import Unwrapping

MAX_PROFILES = 4096
_BETWEEN_COLUMNS = b"\nq\xffQ\n"


class Evidence:
    def __init__(self, index: SecretIndex) -> None:
        self._index = index
        self._subjects: dict[int, Profile | Document] = {}

    def subject(self, secret_id: int) -> Profile | Document | None:
        subject = self._subjects.get(secret_id)
        if subject is None and (secret := self._index.secret(secret_id)):
            if len(self._subjects) >= MAX_PROFILES:
                self._subjects.clear()
            subject = self._subjects[secret_id] = (Document if secret.whole_text else Profile)(
                secret_id, secret
            )
        return subject

    def forget(self, secret_id: int) -> None:
        self._subjects.pop(secret_id, None)

    def piece(self, found: Found, chain: tuple[str, ...] = (), dripped: bool = False) -> Piece | None:
        view, match = found
        subject = self.subject(self._index.held[match[0]][0])
        if isinstance(subject, Profile):
            return subject.piece(view, match, chain, dripped)
        return subject.piece(match, chain) if subject else None

    def in_text(self, unwrapping: Unwrapping) -> list[Piece]:
        pieces = (self.piece(found, chain) for chain, matches in unwrapping.found for found in matches)
        return list(dict.fromkeys(filter(None, pieces)))

    def in_columns(self, columns: list[Column], max_depth: int) -> list[Piece]:
        read = [reading for column in columns for reading in readings(column)]
        read += [
            ((*chain, "reversed"), _mirrored(column)) for chain, column in read if len(column.pieces[-1]) > 1
        ]
        joined = _BETWEEN_COLUMNS.join([b"".join(column.pieces) for _, column in read])
        found: list[Piece] = []
        if self._index.search_drips(joined):
            for chain, column in read:
                found += self._fresh(column, chain, 0)
        # One encoded text may also have been cut up.
        long = [column for column in columns if _is_evenly_cut(column.pieces)]
        joined = b" ~ ".join([b"".join(column.pieces) for column in long])
        if long and any(chain for chain, _ in Unwrapping(joined, self._index.search, max_depth).found):
            for column in long:
                found += self._fresh(column, (), max_depth)
        return found

    def _fresh(self, column: Column, chain: tuple[str, ...], depth: int) -> list[Piece]:
        """The column's pieces that this message adds to."""
        old, new = column.pieces[: -column.fresh], column.pieces[-column.fresh :]
        before, alone = self._assembled(old, chain, depth), self._assembled(new[-1:], chain, depth)
        # A run inside one value is no drip, and must not be credited to its neighbours.
        before += [
            piece for value in old for piece in self.in_text(Unwrapping(value, self._index.search, depth))
        ]
        found = []
        for piece in self._assembled(column.pieces, chain, depth):
            size = piece.end - piece.start
            earlier = max((_overlap(piece, other) for other in before), default=0)
            if earlier < size and all(_overlap(piece, other) < size for other in alone):
                earlier = max(earlier, size - sum(map(len, new))) if old else 0
                found.append(replace(piece, earlier=earlier))
        return found

    def _assembled(self, parts: tuple[bytes, ...], chain: tuple[str, ...], depth: int) -> list[Piece]:
        if depth:
            layers = [
                layer for layer in Unwrapping(b"".join(parts), self._index.search, depth).found if layer[0]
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


def _is_evenly_cut(pieces: tuple[bytes, ...]) -> bool:
    sizes = [len(piece) for piece in pieces[-3:]]
    return len(sizes) == 3 and sizes[0] == sizes[1] >= sizes[2] and sum(map(len, pieces)) > 10


def _mirrored(column: Column) -> Column:
    return Column(tuple([piece[::-1] for piece in column.pieces]), column.fresh)


def _overlap(one: Piece, other: Piece) -> int:
    return (
        max(0, min(one.end, other.end) - max(one.start, other.start))
        if one.secret_id == other.secret_id
        else 0
    )
