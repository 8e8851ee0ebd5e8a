"""Whether a message carries a held secret."""

from collections.abc import Collection, Sequence

from msgspec.structs import astuple

from interlock.matching.evidence import Drips, Evidence
from interlock.matching.index import PIECE, SecretIndex
from interlock.matching.layers import PEELERS
from interlock.matching.ledger import Balance, Ledger
from interlock.matching.pieces import Document, Piece, Profile
from interlock.matching.result import Carried, Hit, Scan, Traffic
from interlock.matching.scrub import Scrubber
from interlock.matching.unwrap import MAX_PEELED, Unwrapping
from interlock.model.secret import Secret
from interlock.model.shared import Pieces, Sent, Tell, digest_of, tell_nobody
from interlock.model.values import Json, utf8
from interlock.native import column_texts, digits_in, flatten, is_plain, sort_fields
from interlock.native.lanes import MAX_FIELDS, MAX_FILLED

MAX_CLEAN_TEXTS = 4096
MAX_CLEAN_LENGTH = 512
_NO_IDS: frozenset[int] = frozenset()


class Matcher:
    """One session's secrets, and what has left of each. Results depend only on the calls made, in order."""

    def __init__(self, max_decode_depth: int, tell: Tell = tell_nobody) -> None:
        self.max_decode_depth = max_decode_depth
        self._index = SecretIndex()
        self._evidence = Evidence(self._index)
        self._ledger = Ledger()
        self._drips = Drips()
        self._tell = tell
        self._last_left: dict[int, tuple[Balance, list[Piece], Traffic]] = {}
        self._clean: dict[str, int] = {}
        """Short texts that need no scrubbing, and the depth to which that is known."""

    def add(self, secret_id: int, secret: Secret) -> None:
        if self._index.secret(secret_id):
            self.remove(secret_id)
        self._index.add(secret_id, secret)
        self._clean.clear()

    def remove(self, secret_id: int) -> None:
        self._index.remove(secret_id)
        self._evidence.forget(secret_id)
        self._ledger.forget(secret_id)

    def scan(self, value: Json, files: Sequence[bytes] = ()) -> Scan:
        """Searches a whole outgoing message, and changes nothing. Follow it with `commit` or `refuse`.

        `files` are raw bytes that would go with it. They share its caps.
        """
        if not self._index.held:
            return Scan()
        data, fields = flatten(value)
        return self.scan_bytes(data, fields, files=files)[0]

    def skim(self, file: bytes, *, decode: bool = True) -> tuple[bool, tuple[str, ...]]:
        """Whether one of a great many files is worth a scan, and the caps that were hit in telling."""
        if not self._index.held:
            return False, ()
        if not decode:
            return bool(self._index.search(file)), ()
        unwrapping = Unwrapping(b"", self._index.search, self.max_decode_depth, files=[file], skim=True)
        return bool(unwrapping.found), unwrapping.caps

    def scan_bytes(
        self,
        data: bytes,
        fields: list[tuple[str, bytes]],
        seen: int = 0,
        files: Sequence[bytes] = (),
        *,
        peelable: int = MAX_PEELED,
    ) -> tuple[Scan, int]:
        """Also gives the size of any container cut short. The first `seen` bytes have been scanned before.

        So many unpacked bytes are `peelable`, or decoded in every way. With none, `data` is skimmed as well.
        """
        if not self._index.held:
            return Scan(), 0
        pieces: list[Piece] = []
        caps: tuple[str, ...] = ()
        cut_short, drips = 0, self._drips
        if files or not is_plain(data, self._index.finders, PEELERS):
            text, rest = (data, files) if peelable else (b"", [data, *files])
            unwrapping = Unwrapping(
                text,
                self._index.search,
                self.max_decode_depth,
                files=rest,
                skim=not peelable,
                peelable=peelable,
            )
            caps, cut_short = unwrapping.caps, unwrapping.cut_short
            if unwrapping.found:
                pieces = self._evidence.in_text(unwrapping)
        additions = sort_fields(fields, drips.lanes, drips.refused)
        ends, evenly_cut = column_texts(additions, drips.lanes, drips.refused)
        if ends:
            dripped, hit = self._evidence.in_drips(ends, evenly_cut, additions, drips, self.max_decode_depth)
            pieces += dripped
            if hit:
                caps = tuple(dict.fromkeys((*caps, *hit)))
        traffic = Traffic(1, len(data) - seen, digits_in(data[seen:]))
        if files:
            traffic += Traffic(0, sum(map(len, files)), sum(map(digits_in, files)))
        if not pieces:
            return Scan((), caps, _NO_IDS, Carried(traffic, {}, additions, fields)), cut_short
        hits, telling = self._judge(pieces, traffic)
        return Scan(hits, caps, frozenset(telling), Carried(traffic, telling, additions, fields)), cut_short

    def _judge(self, pieces: list[Piece], traffic: Traffic) -> tuple[tuple[Hit, ...], dict[int, list[Piece]]]:
        """The hits, and each secret's pieces that are more than chance."""
        by_secret: dict[int, list[Piece]] = {}
        for piece in pieces:
            by_secret.setdefault(piece.secret_id, []).append(piece)
        hits, telling = [], {}
        for secret_id, found in sorted(by_secret.items()):
            hit, subject = None, self._evidence.subject(secret_id)
            if isinstance(subject, Document):
                hit = self._ledger.judge_passages(subject, found)
            elif subject:
                hit, found = self._ledger.judge(subject, found, traffic, len(self._index.held))
            if hit:
                hits.append(hit)
            if found:
                telling[secret_id] = found
        return tuple(hits), telling

    def commit(self, scan: Scan, excused: Collection[int] = ()) -> None:
        """The message left: its pieces count from now on, except those of `excused` secrets."""
        if carried := scan.carried:
            self._ledger.traffic += carried.traffic
            if carried.pieces:
                self._record(carried, excused, left=True)
            if carried.drips:
                self._drips.remember(carried.drips)
                self._tell_sent(carried, left=True)

    def refuse(self, scan: Scan) -> None:
        """The message was stopped. None of it left, but the rest of the same drip must be stopped too."""
        if scan.carried:
            advanced = self._record(scan.carried, (), left=False)
            self._drips.remember_refused(scan.carried.drips, retry=not advanced)
            if scan.carried.drips:
                self._tell_sent(scan.carried, left=False, retry=not advanced)

    def scrub(self, text: str) -> str:
        """Masks whatever `scan` could find, pieces included. When in doubt it drops more."""
        if self._clean.get(text) == self.max_decode_depth or len(text) < PIECE // 2 or not self._index.held:
            return text
        scrubbed = text
        if not is_plain(utf8(text), self._index.finders, PEELERS):
            scrubbed = Scrubber(self._index, self._evidence, self.max_decode_depth).scrub(text)
        if scrubbed is text and len(text) <= MAX_CLEAN_LENGTH:
            if len(self._clean) >= MAX_CLEAN_TEXTS:
                self._clean.clear()
            self._clean[text] = self.max_decode_depth
        return scrubbed

    def hear_sent(self, sent: Sent) -> None:
        """Another member of the scope committed or refused this message."""
        additions = sort_fields(sent.fields, self._drips.lanes, self._drips.refused)
        if sent.left:
            self._ledger.traffic += Traffic(1, sent.size, sent.digits)
            self._drips.remember(additions)
        else:
            self._drips.remember_refused(additions, retry=sent.retry)

    def hear_pieces(self, secret_id: int, told: Pieces) -> None:
        self._enter(secret_id, [Piece(secret_id, *fields) for fields in told.pieces], left=told.left)

    def take_back(self, secret_id: int) -> tuple[list[Piece], Traffic]:
        """Undo the last commit of this secret's pieces, which turn out to come after another member's."""
        balance, pieces, traffic = self._last_left.pop(secret_id)
        self._ledger.restore(secret_id, balance)
        return pieces, traffic

    def judge_again(self, pieces: list[Piece], traffic: Traffic) -> Scan:
        """Like `scan`, for what `take_back` gave."""
        hits, telling = self._judge(pieces, traffic)
        return Scan(hits, (), frozenset(telling), Carried(traffic, telling, {}, []))

    def forget_traffic(self) -> None:
        self._ledger, self._drips, self._last_left = Ledger(), Drips(), {}

    def _record(self, carried: Carried, excused: Collection[int], *, left: bool) -> bool:
        """True if any of these bytes had not been tried before."""
        advanced = False
        for secret_id, pieces in carried.pieces.items():
            if secret_id in excused or not (secret := self._index.secret(secret_id)):
                continue
            before = self._ledger.balance(secret_id)
            advanced |= self._enter(secret_id, pieces, left=left)
            if self._ledger.balance(secret_id) != before:
                if left:
                    self._last_left[secret_id] = before, pieces, carried.traffic
                self._tell(Pieces(digest_of(secret.value), tuple(astuple(one)[1:] for one in pieces), left))
        return advanced

    def _enter(self, secret_id: int, pieces: list[Piece], *, left: bool) -> bool:
        subject = self._evidence.subject(secret_id)
        if isinstance(subject, Profile):
            return self._ledger.record(subject, pieces, left=left)
        if subject and left:
            self._ledger.record_passages(secret_id, pieces)
        return False

    def _tell_sent(self, carried: Carried, *, left: bool, retry: bool = False) -> None:
        fields = [field for field in carried.fields[:MAX_FIELDS] if len(field[1]) <= MAX_FILLED]
        self._tell(Sent(fields, carried.traffic.size, carried.traffic.digits, left, retry))
