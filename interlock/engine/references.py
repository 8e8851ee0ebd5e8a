"""Judge what a call sends by reference: the bytes of the files, variables and commits that it names.

The live side asks `sends_of` what a call refers to, reads that, and puts it on the event. The engine then
asks the same of the event alone, learns secrets from the bytes as from a read, and scans them with the call.
"""

import posixpath
from collections import ChainMap
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import cast

from msgspec import Struct, field
from msgspec.structs import replace

from interlock.calls.filters import filtered
from interlock.calls.reach import Command, PathUse
from interlock.calls.references import OUTPUT_KIND, Reference, Send, Sources, file_reference
from interlock.calls.shell.analysis import follow
from interlock.calls.shell.effects import MAX_STEPS, Effects, OutOfStepsError, stand_in_for
from interlock.calls.shell.words import Word
from interlock.engine.learning import Learnt, with_named_hosts
from interlock.engine.reading import read_call
from interlock.engine.sent_files import MAX_WHOLE_BYTES, secrets_in
from interlock.engine.state import SessionState
from interlock.model.events import Attachment
from interlock.model.secret import Origin, Secret
from interlock.model.values import utf8
from interlock.rules.call import ToolCall, with_arguments
from interlock.taint.formats import formats_of
from interlock.taint.source import Source

STEPS = 5 * MAX_STEPS
"""Real values make more words than the command's own text has."""
EARLIER_STEPS = 4 * STEPS
"""For all the earlier commands that one command depends on."""
MAX_NAMED = 3

Read = Callable[[PathUse], Sequence[Attachment]]
"""What there is of one file. Nothing if it does not exist."""


class NamedSends(Struct, frozen=True):
    """Everything that a call sends by reference."""

    sends: list[Send] = []
    unchecked: list[str] = []


class SentBytes(Struct, frozen=True):
    name: str
    content: bytes

    def __repr__(self) -> str:
        return "SentBytes(...)"


class SentByReference(Struct):
    """The same with its bytes."""

    calls: list[ToolCall] = []
    """Each send as a call of its own, with values typed in and files attached. None may be shown."""
    pieces: list[SentBytes] = []
    unchecked: list[str] = []
    learnt: Learnt = field(default_factory=Learnt)
    is_unreadable: bool = False
    """Some of it would be enciphered first, or pushed, which may be over SSH."""

    def names_of(self, state: SessionState, secrets: Collection[int]) -> str:
        """A sentence on where these secrets come from, or nothing if they are not sent by reference."""
        holding = (
            one.name
            for one in self.pieces
            if not state.matcher.scan(None, [one.content]).touched.isdisjoint(secrets)
        )
        names = dict.fromkeys(islice(holding, MAX_NAMED))
        return f" They come from {', '.join(names)}." if names else ""


class _Machine:
    def __init__(self, state: SessionState, environment: Mapping[str, str], read: Read) -> None:
        self.environment = environment
        self._state = state
        self._read = read

    def read(self, use: PathUse) -> bytes | None:
        found = self._read(use) or _remembered(self._state, file_reference(replace(use, recursive=False)))
        content = found[0].content if len(found) == 1 else None
        return content if content is not None and len(content) <= MAX_WHOLE_BYTES else None


def sends_of(state: SessionState, call: ToolCall, environment: Mapping[str, str], read: Read) -> NamedSends:
    """`environment` is laid over the one that the server was started with."""
    start, shell = state.servers.get(call.event.server), state.shell_of(call.event.server)
    machine = _Machine(state, ChainMap(cast(dict[str, str], environment), start.env if start else {}), read)
    named = NamedSends()

    def fresh(cwd: str, argument: str, variables: frozenset[str], beside: Sequence[Command]) -> Effects:
        """A shell as the earlier commands may have left it."""
        written: dict[str, Sources] = {
            target: (
                replace(file_reference(PathUse(source, source, argument, recursive=True)), enciphered=True),
            )
            for target, source in state.files.enciphered.items()
        }
        inherited: dict[str, Word] = {}
        sourced: Sources = ()
        steps_left = EARLIER_STEPS
        for command in (*shell.before(variables), *beside, None):
            if command and steps_left < 0:
                named.unchecked.append("the earlier commands that set its variables are too long to follow")
                continue
            effects = Effects(
                state.catalog,
                argument,
                command.shell.cwd if command else cwd,
                state.user_home,
                STEPS,
                machine,
            )
            effects.written, effects.inherited, effects.sourced = written, inherited, sourced
            if command:
                follow(effects, command.line, dict(command.shell.environment))
                steps_left -= STEPS - effects.steps_left
                inherited, sourced, written = inherited | effects.variables, effects.sourced, effects.written
                if command not in beside:
                    # What was copied plainly is on disk by now, and speaks for itself.
                    kept = {
                        path: tuple(one for one in made if one.enciphered) for path, made in written.items()
                    }
                    written = {path: made for path, made in kept.items() if made}
        return effects

    for number, command in enumerate(commands := call.reach.commands):
        use = command.shell
        # A client names the folder with each call. A server's shell may have stayed where it was sent.
        folders = dict.fromkeys([use.cwd, use.cwd if call.event.cwd else shell.cwd or use.cwd])
        for cwd in folders if use.refers else ():
            effects = fresh(cwd, command.argument, use.reads, commands[:number])
            follow(effects, command.line, dict(use.environment))
            named.sends.extend(send for send in effects.outgoing if send not in named.sends)
            named.unchecked.extend(effects.unchecked)
    if attached := [use for use in call.reach.paths if use.attached]:
        effects = fresh("", "", frozenset(), ())
        files = [file_reference(use) for use in attached]
        with suppress(OutOfStepsError):
            files += [
                one for use in attached for one in effects.touch(Word(use.path), recursive=use.recursive)[1:]
            ]
        named.sends.append(Send("", (), tuple(files)))
    return named


def referred_by(state: SessionState, call: ToolCall, origin: Origin) -> SentByReference:
    """Learns the secrets in what the event carries, and gives the bytes to scan."""
    return _Referring(state, call, origin).run()


class _Referring:
    def __init__(self, state: SessionState, call: ToolCall, origin: Origin) -> None:
        self._state, self._call, self._origin = state, call, origin
        self._attachments = call.event.attachments or ()
        self._by_path: dict[str, list[Attachment]] = {}
        for one in self._attachments:
            if not one.repository:
                self._by_path.setdefault(one.path, []).append(one)
        self._learnt = Learnt()
        self._searched: set[tuple[int, str]] = set()
        self._unchecked: list[str] = []

    def run(self) -> SentByReference:
        state, call = self._state, self._call
        named = sends_of(state, call, call.event.variables, lambda use: self._by_path.get(use.path, ()))
        referred = SentByReference([], [], self._unchecked, self._learnt)
        self._unchecked += [*named.unchecked, *(one.unread for one in self._by_path.get("", ()))]
        argument = call.reach.commands[0].argument if call.reach.commands else ""
        for send in named.sends:
            typed, attached = (
                [piece for one in group for piece in self._pieces(one)]
                for group in (send.typed, send.attached)
            )
            referred.pieces += typed + attached
            referred.is_unreadable |= any(one.enciphered or one.push for one in (*send.typed, *send.attached))
            own = call
            if send.line:
                own = read_call(
                    state,
                    replace(call.event, message=with_arguments(call.event.message, {argument: send.line})),
                )
            referred.calls.append(replace(own, attached=tuple(piece.content for piece in attached)))
        return referred

    def _pieces(self, reference: Reference) -> list[SentBytes]:
        state, name = self._state, reference.name
        if reference.kind == "output":
            self._hold_stand_in(reference)
            return [SentBytes(f"the output of a command ({name})", stand_in_for(name))]
        if reference.value is not None:
            self._learn_value(reference)
            return [SentBytes(name, filtered(utf8(reference.value), reference.filters))]
        if reference.push:
            found = [one for one in self._attachments if one.repository == reference.push.folder]
            written = dict(reference.push.written)
            pieces = [
                piece
                for one in found
                for source in written.get(one.path, ())
                for piece in self._pieces(source)
            ]
        elif reference.file:
            found = [
                one
                for path in self._by_path
                if path == reference.file.path or reference.covers(path)
                for one in self._by_path[path]
            ]
            found = (
                [one for one in found if not reference.leaves_out(one.path)]
                if found
                else _remembered(state, reference)
            )
            pieces = []
        else:
            return []
        for one in found:
            shown = (
                one.name
                if reference.push
                else name
                if reference.file and one.path == reference.file.path
                else one.path
            )
            if one.unread:
                self._unchecked.append(f"{shown or name} {one.unread}")
            if one.content:
                self._learn_file(reference, one)
                pieces.append(
                    SentBytes(
                        shown + " (enciphered)" * reference.enciphered,
                        filtered(one.content, reference.filters),
                    )
                )
        return pieces

    def _learn_file(self, reference: Reference, file: Attachment) -> None:
        if (key := (id(file.content), reference.name)) in self._searched:
            return
        self._searched.add(key)
        if secrets := secrets_in(self._state, reference, file, self._call.real(file.path)):
            origin = replace(self._origin, path=self._call.real(file.path))
            if not reference.push:
                text = (file.content or b"")[:MAX_WHOLE_BYTES].decode("utf-8", "replace")
                secrets = list(with_named_hosts(self._state, secrets, origin.path, [text]))
                self._state.files.mark(origin.path, origin)
            self._learnt.add(self._state, secrets, origin)

    def _learn_value(self, reference: Reference) -> None:
        state, value = self._state, reference.value or ""
        if reference.use:
            for file in self._by_path.get(reference.use.path, ()):
                self._learn_file(file_reference(reference.use), file)
            return
        name = reference.name.removeprefix("$")
        pairs = [(name, self._call.event.variables.get(name, value))]  # a part is known by the whole
        if reference.kind == "environment":
            pairs = [line.partition("=")[::2] for line in value.split("\n")]
        secrets = state.extractor.extract([{name: text} for name, text in pairs], Source()).secrets
        self._learnt.add(
            state, [one for one in secrets if not state.history.agent_wrote_first(one.value)], self._origin
        )

    def _hold_stand_in(self, reference: Reference) -> None:
        """Only this engine needs it, so it is not among what the event has taught."""
        state, value = self._state, stand_in_for(reference.name)
        if not state.store.knows(value) and not state.extractor.ignores(OUTPUT_KIND, reference.name):
            hosts = reference.hosts or tuple(
                dict.fromkeys(host for known in formats_of(state.catalog).all for host in known.hosts)
            )
            state.store.add(
                [Secret(value, OUTPUT_KIND, ((0, len(value)),), reference.name, hosts)], self._origin
            )


def _remembered(state: SessionState, reference: Reference) -> list[Attachment]:
    """A file that is not on this machine, as in a container, holds what it held when it was read."""
    if not reference.file or not state.files.holding(reference.file):
        return []
    lines: dict[str, list[bytes]] = {}
    for held in map(state.store.get, state.store.ids()):
        for path in {origin.path for origin in held.origins if origin.path and reference.covers(origin.path)}:
            lines.setdefault(path, []).append(b"%s=%s\n" % (utf8(held.secret.name), held.secret.value))
    return [Attachment(path, b"".join(lines[path]), name=posixpath.basename(path)) for path in sorted(lines)]
