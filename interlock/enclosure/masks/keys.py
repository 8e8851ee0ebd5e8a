"""Hide a file's keys, and decide which of them go back into a file that is written.

A key goes back under the name that it had, into a file that had it. Once no file has it any more, it goes
under that name into any credential file. A token that was issued inside has had no name, and takes the one
that it is first saved under. Anywhere else the stand-in is saved as it is.
"""

import base64
import codecs
import os
import re
from collections.abc import Collection, Container, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from interlock.enclosure.masks.ledger import ENVIRONMENT, Entry, Ledger
from interlock.enclosure.masks.names import Named, named_in
from interlock.engine.stand_ins import spellings_of
from interlock.model.secret import Swap
from interlock.session.credentials import read_file
from interlock.session.session import Session
from interlock.session.stand_ins import hide, stand_ins_in, withhold
from interlock.taint.stand_ins import Swapper, marks_in, wrapped_login

_BASE64 = re.compile(rb"[A-Za-z0-9+/]{20,}={0,2}")
_WIDE = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


class Place(NamedTuple):
    """A file, as the ledger knows it."""

    path: str
    login: str
    project: str
    mode: int = 0o600


def as_utf8(content: bytes) -> bytes:
    """PowerShell saves in UTF-16."""
    with suppress(KeyError, UnicodeError):
        return content.decode(_WIDE[content[:2]]).encode()
    return content


def encoded_like(content: bytes, text: bytes) -> bytes:
    return text if as_utf8(content) is content else text.decode().encode(_WIDE[content[:2]])


class Keys:
    """Methods raise InterlockError."""

    def __init__(self, session: Session) -> None:
        self.ledger = Ledger()
        self._session = session
        self._reals: dict[bytes, bytes] = {}
        """By stand-in."""
        self._issued: set[bytes] = set()
        self._at_first: set[bytes] | None = None
        self._put_back: dict[bytes, Swap] = {}

    def note_variables(self, variables: Mapping[str, str]) -> None:
        stand_ins = [swap.stand_in for swap in self._session.engine.withheld()]
        for name, value in variables.items():
            found = named_in(os.fsencode(value), stand_ins) if marks_in(os.fsencode(value)) else ()
            self.ledger.add(Entry(each.stand_in, name, ENVIRONMENT) for each in found)

    def entries_of(self, path: str) -> list[Entry]:
        return [entry for entry in self.ledger.all() if entry.path == path]

    async def swaps_for(self, contents: Mapping[str, bytes]) -> Sequence[Swap]:
        """For the files at these paths. Naming what they had before has the vault recall it."""
        had = [entry.stand_in for entry in self.ledger.all() if entry.path in contents]
        text = b"\n".join(map(as_utf8, contents.values()))
        await self._stand_ins_in(b"\n".join([text, *had]))
        # A stand-in in the text would be answered too, even for a key that the policy now keeps real.
        swaps = await withhold(self._session, Swapper(dict.fromkeys(self._reals, b"\n")).swap(text))
        withheld = {swap.stand_in: swap.real for swap in self._session.engine.withheld()}
        self._reals |= {swap.stand_in: withheld.get(swap.stand_in, swap.real) for swap in swaps}
        # What we put into a file must never be read back out of it.
        return [*swaps, *self._put_back.values()]

    def hide(self, content: bytes, swaps: Iterable[Swap], place: Place) -> bytes:
        """The ledger has the names once it is saved."""
        text = as_utf8(content)
        if not (found := [swap for swap in swaps if swap.real in text]):
            return content
        hidden = hide(text, found)
        # Both texts are the same between the keys, which tells how each key is spelt.
        shift = 0
        for named in named_in(hidden, {swap.stand_in for swap in found}):
            spellings = self._spellings(named.stand_in)
            fitting = [each for each in spellings if text.startswith(each, named.start + shift)]
            if real := max(fitting, key=len, default=b""):
                shift += len(real) - len(named.stand_in)
                self.ledger.add([_entry(named, spellings.index(real), place)])
        return encoded_like(content, hidden)

    async def restore(self, view: bytes, place: Place, *, only_from: bytes | None = None) -> bytes:
        """With `only_from`, no key is put back that is not in that content."""
        text = as_utf8(view)
        stand_ins = await self._stand_ins_in(text)
        own = {entry[:2]: entry.spelling for entry in self.entries_of(place.path)}
        parts: list[bytes] = []
        position, entries = 0, []
        for named in named_in(text, stand_ins):
            spellings = self._spellings(named.stand_in)
            spelling = own.get((named.stand_in, named.name))
            if spelling is None and self._may_move(named, place.path):
                spelling = len(spellings) - 1 if named.is_in_a_url else 0
            if spelling is None or (only_from is not None and spellings[spelling] not in as_utf8(only_from)):
                continue
            real = spellings[spelling]
            self._put_back[real] = Swap(named.stand_in, real, named.name, "")
            entries.append(_entry(named, spelling, place))
            parts += (text[position : named.start], real)
            position = named.end
        self.ledger.add(entries)
        return encoded_like(view, b"".join([*parts, text[position:]])) if parts else view

    def swaps_of(self, path: str) -> list[Swap]:
        """For the keys that the file has ever had."""
        return [
            Swap(entry.stand_in, real, entry.name, "")
            for entry in self.entries_of(path)
            for real in self._spellings(entry.stand_in)
        ]

    def has_issued(self) -> bool:
        """Whether a stand-in has been given out, since the first files were read, that came from none."""
        if self._issued or self._at_first is None:
            return bool(self._issued)
        fresh = {swap.stand_in for swap in self._session.engine.withheld()} - self._at_first
        return bool(fresh and fresh - {entry.stand_in for entry in self.ledger.all()})

    def start(self) -> None:
        self._at_first = {swap.stand_in for swap in self._session.engine.withheld()}

    def stand_ins_left(self, content: bytes) -> list[Named]:
        return list(named_in(as_utf8(content), self._reals))

    def is_in_no_file(self, stand_in: bytes) -> bool:
        paths = {entry.path for entry in self.ledger.all() if entry.stand_in == stand_in} - {ENVIRONMENT}
        texts = (as_utf8(read_file(path, [])) for path in paths)
        return not any(each in text for text in texts for each in self._spellings(stand_in))

    async def _stand_ins_in(self, text: bytes) -> Collection[bytes]:
        if not (marks := marks_in(text)):
            return ()
        # Without the engine where we can, so that edits are still saved while it fails closed.
        if not marks <= marks_in(b"\n".join(self._reals)) or _wraps_a_new_one(text, self._reals):
            logins = {run: login for run in _BASE64.findall(text) if (login := wrapped_login(run))}
            swaps = await stand_ins_in(self._session, b"\n".join([text, *(b for _, b in logins.values())]))
            self._reals = {swap.stand_in: swap.real for swap in swaps} | self._reals
            for run, (user, password) in logins.items():
                if password in self._reals:
                    self._reals.setdefault(run, base64.b64encode(user + self._reals[password]))
        self.ledger.catch_up()
        return self._reals

    def _may_move(self, named: Named, path: str) -> bool:
        """To a name or a file that it has not had."""
        login = wrapped_login(named.stand_in)
        same = (named.stand_in, login[1] if login else b"")
        entries = [entry for entry in self.ledger.all() if entry.stand_in in same]
        if not entries:
            self._issued.add(named.stand_in)
        if named.stand_in in self._issued:
            return all(entry.path != path for entry in entries)
        return any(entry.name == named.name for entry in entries) and self.is_in_no_file(named.stand_in)

    def _spellings(self, stand_in: bytes) -> list[bytes]:
        return spellings_of(self._reals[stand_in]) if stand_in in self._reals else []


def _wraps_a_new_one(text: bytes, known: Container[bytes]) -> bool:
    return any(run not in known and wrapped_login(run) and marks_in(run) for run in _BASE64.findall(text))


def _entry(named: Named, spelling: int, place: Place) -> Entry:
    return Entry(named.stand_in, named.name, place.path, spelling, *place[1:])
