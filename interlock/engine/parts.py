"""Cut an MCP message or a hook's command into parts: its logins, its links and the files that it saves."""

from collections.abc import Iterator
from functools import cached_property

from interlock.calls.credentials import ArgumentParts, host_of
from interlock.calls.hosts import url_destination
from interlock.calls.logins import CommandParts, commands_of
from interlock.calls.names import LOOKING, Verb, vocabulary
from interlock.calls.parts import File, Host, Link, Machine, Part, Slot, ToolServer, without
from interlock.calls.reach import senders_in, sends_only_where_it_says, stays_on_the_machine
from interlock.calls.references import OUTPUT_KIND
from interlock.engine.audience import BY_POLICY, Membership, Ruling
from interlock.engine.call import Call
from interlock.engine.destinations import keeps_files_here, known_hosts, place_of, runs_here
from interlock.engine.routes import Route, flow_covers
from interlock.engine.state import SessionState
from interlock.model.policy import Tag
from interlock.model.values import Json, JsonObject
from interlock.rules.call import ToolCall
from interlock.text.words import sending_words, words_of

MAX_SCANS = 32
"""Each choice of parts costs one. In a call that needs more, the further secrets are refused."""
NOWHERE = ("",)
"""Hosts that no socket matches."""
_READING_VERBS = frozenset({"get", "list", "read", "search", "fetch", "find"})


class MessageCall(Call):
    """Works out each fact about the call at most once."""

    def __init__(self, state: SessionState, call: ToolCall, written_as: "MessageCall | None" = None) -> None:
        """`written_as` is the call as the agent wrote it, if this one has its references filled in."""
        self._written_as = written_as
        self._state = state
        self._call = call
        self._arguments: JsonObject = call.arguments if isinstance(call.arguments, dict) else {}
        self._here = runs_here(state, call.event.server)
        self._left: dict[tuple[Part, ...], frozenset[int]] = {}

    def onward_hosts(self, secret_id: int) -> tuple[str, ...] | None:
        """Where the server's sockets may then take it. Empty for anywhere, and None if it is only saved."""
        runs_commands = bool(self._call.reach.commands)
        if self._memberships(secret_id):
            return self.route.hosts if runs_commands and not self.route.opaque else ()
        places = [place for part in self._wanted_parts(secret_id, (), Ruling.ALLOWED) for place in part.to]
        if any(isinstance(place, File) for place in places):
            return None
        if not runs_commands and self.restores(secret_id):
            return ()
        if any(isinstance(place, Link) for place in places):
            return self.route.hosts
        named = (place.hosts if isinstance(place, ToolServer) else (place,) for place in places)
        return tuple(one.endpoint for hosts in named for one in hosts if isinstance(one, Host)) or NOWHERE

    def is_left_to_the_gateway(self, secret_id: int) -> bool:
        """For a command in an enclosure, whose text cannot tell where the secret would go.

        It is still refused if it names a host outside the secret's audience, or if the gateway would not see
        the secret: that takes a client whose traffic cannot be read, or a value that only it will fetch.
        """
        route, state = self.route, self._state
        named = tuple(host for command in self._commands for host in command.hosts if host.name)
        return (
            route.runs_commands
            and self._here
            and (route.opaque or not all(route.hosts or [""]))
            and vocabulary(state.catalog).unread_clients.isdisjoint(route.programs)
            and state.store.get(secret_id).secret.kind != OUTPUT_KIND
            and (not named or self._audience(secret_id).ruling(Part(Slot.CREDENTIAL, named)) > Ruling.REFUSED)
        )

    def _is_only_in(self, secret_id: int, parts: tuple[Part, ...]) -> bool:
        if any(Machine.STORE in part.to for part in parts):
            # It covers the files that go with it, and a send does not show what came before it.
            written = (self._written_as or self)._commands
            return len(written) == 1 and any(written[0].stored())
        if parts not in self._left:
            if not parts or len(self._left) >= MAX_SCANS:
                return False
            rest = self._call.sent(without(self._call.arguments, parts))
            self._left[parts] = self._state.matcher.scan(rest).touched
        return secret_id not in self._left[parts]

    def _memberships(self, secret_id: int) -> set[Membership]:
        if not self._state.policy.allow_flows:
            return set()
        ref, value = self._state.store.ref(secret_id), self._state.store.get(secret_id).secret.value
        return {
            BY_POLICY[flow.slot]
            for flow in self._state.policy.allow_flows
            if flow_covers(flow, ref, self.route.hiding(value))
        }

    @cached_property
    def route(self) -> Route:
        call, catalog = self._call, self._state.catalog
        reach, event = call.reach, call.event
        in_commands = {command.argument for command in reach.commands}
        named = [one for one in reach.destinations if one.argument not in in_commands]
        addresses = [one for one in reach.destinations if one.kind == "address"]
        hosts = [host.endpoint for command in self._commands for host in command.hosts]
        if reach.commands:
            hosts += [one.endpoint for one in named]
        else:
            hosts += [host.endpoint for host in self._argument_parts.hosts if host.name]
            ported = {host.name for host in self._argument_parts.hosts}
            hosts += [
                one.endpoint
                for one in named
                if one.kind != "address" and not (one.host and one.host in ported)
            ]
        is_unread = len(self._commands) != len(reach.commands) or bool(reach.unchecked)
        own_host = self._own_host if not (reach.destinations or reach.commands) else ()
        is_exact = not named and not is_unread and not {"env", "environment"} & self._arguments.keys()
        places = place_of(call, catalog).items()
        command = "\n".join(one.line for one in reach.commands) if is_exact else ""
        return Route(
            event.server,
            call.tool,
            hosts=tuple(dict.fromkeys(hosts)),
            implied_hosts=(*(one.host for one in addresses), *(host.endpoint for host in own_host)),
            opaque=is_unread or not all(sends_only_where_it_says(one, catalog) for one in reach.commands),
            programs=tuple(sorted({name for one in reach.commands for name in senders_in(one, catalog)})),
            recipients=tuple(dict.fromkeys(one.raw for one in addresses)),
            paths=tuple(
                dict.fromkeys(
                    call.real(use.path) for use in reach.paths if not (use.guessed or reach.commands)
                )
            ),
            arguments=tuple(
                sorted(
                    f"{name}={value}" for name, value in places if all(one.argument != name for one in named)
                )
            ),
            runs_commands=bool(reach.commands),
            command=self._written_as.route.command if self._written_as else command,
            enclosed=event.enclosed,
        )

    @cached_property
    def parts(self) -> tuple[Part, ...]:
        call = self._call
        if not self._arguments or call.reach.unchecked:
            return ()
        if not call.reach.commands:
            server = ToolServer(
                call.event.server, self._is_sender or bool(call.reach.destinations), self._own_host
            )
            logins = list(self._argument_parts.parts(server))
        elif self._runs_only_commands:
            # One command of a batch may leave a file or a setting for the next.
            logins = self._commands[0].parts() if len(self._commands) == 1 else self._parts_of_a_batch()
        else:
            logins = []
        # A link is taken out whole, before any piece of it.
        return (*self._links(), *logins, *self._saved_files())

    def _parts_of_a_batch(self) -> list[Part]:
        if self.route.opaque:
            return []
        hosts = tuple(host for command in self._commands for host in command.hosts)
        parts = (part for command in self._commands for part in command.parts())
        return [Part(part.slot, (*part.to, *hosts), part.at, part.text, part.name) for part in parts]

    @cached_property
    def _argument_parts(self) -> ArgumentParts:
        call = self._call
        return ArgumentParts(self._arguments, call.reach, call.tool, self._state.catalog, here=self._here)

    @cached_property
    def _commands(self) -> list[CommandParts]:
        if self._call.reach.unchecked:
            return []  # reading them again would do the work that the cap stopped
        names = dict.fromkeys(command.argument for command in self._call.reach.commands)
        return [
            command
            for holder, at in _holders(self._arguments)
            for name in names
            if name in holder
            for command in commands_of(holder, name, at, self._state.catalog, here=self._here)
        ]

    @property
    def _runs_only_commands(self) -> bool:
        """And no other argument says where they run or send."""
        reach = self._call.reach
        names = {command.argument for command in reach.commands}
        return len(self._commands) == len(reach.commands) and all(
            one.argument in names for one in reach.destinations
        )

    @cached_property
    def _own_host(self) -> tuple[Host, ...]:
        start = self._state.servers.get(self._call.event.server)
        remote = url_destination(start.url, "") if start and start.url else None
        return (host_of(remote, direct=False),) if remote and remote.host else ()

    def _saved_files(self) -> Iterator[Part]:
        """All of a call is file content if writing files is all that it does."""
        call = self._call
        if not stays_on_the_machine(call.reach) or self._is_sender:
            return
        server, place = call.event.server, tuple(place_of(call, self._state.catalog).items())
        is_file_tool = (
            keeps_files_here(self._state, server, call.tool)
            and server in self._state.servers
            and not place
            and Tag.EXTERNAL_SINK not in call.tags
            and call.reach.verb in (Verb.WRITE, Verb.EDIT, Verb.RUN)
        )
        paths = dict.fromkeys(call.real(use.path) for use in call.reach.paths if use.writes)
        if paths:
            yield Part(
                Slot.FILE_CONTENT,
                tuple(File(path, server, place, is_file_tool and path.startswith("/")) for path in paths),
            )

    def _links(self) -> Iterator[Part]:
        call, catalog = self._call, self._state.catalog
        urls = {destination.raw for destination in call.reach.destinations}
        requests = vocabulary(catalog).request_words.intersection(words_of(call.tool))
        if len(urls) == 1 and known_hosts(call, catalog) and (requests or not self._is_sender):
            yield from [Part(Slot.DATA, (Link(url := urls.pop()),), text=url)] * len(call.reach.destinations)

    @cached_property
    def _is_sender(self) -> bool:
        """Whether its tool is named like one that sends things on."""
        words = words_of(self._call.tool)
        if sending_words(self._state.catalog).passes_on.isdisjoint(words):
            return False
        return not (words[0] in _READING_VERBS and self._call.reach.verb in LOOKING)


def _holders(arguments: JsonObject) -> Iterator[tuple[JsonObject, tuple[str | int, ...]]]:
    """The arguments, and the objects just inside them, which is as deep as tools keep their commands."""
    yield arguments, ()
    for name, value in arguments.items():
        inside: list[tuple[Json, tuple[str | int, ...]]] = [(value, (name,))]
        inside += [
            (item, (name, index)) for index, item in enumerate(value if isinstance(value, list) else ())
        ]
        yield from ((item, at) for item, at in inside if isinstance(item, dict))
