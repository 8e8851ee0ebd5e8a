"""Work out what a call would touch.

Every value is looked at once. Its name and schema say what it is; where they do not, its shape does. A
command is handed to `shell`, together with the arguments, folder and variables that stand beside it.
"""

import posixpath
import re
import shlex
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from interlock.calls.addresses import address_destination, could_be_recipient, resembles_address
from interlock.calls.hosts import Destination, is_url, looks_like_host, url_destination
from interlock.calls.names import (
    LOOKING,
    Kind,
    Verb,
    argument_words,
    is_addressed,
    kind_of,
    member_schema,
    tool_words,
    verb_of,
)
from interlock.calls.paths import (
    MAX_PATH_LENGTH,
    is_patch,
    looks_like_path,
    patched_files,
    resolve_path,
    unfolded_path,
)
from interlock.calls.reach import Command, Copy, PathUse, Reach
from interlock.model.catalog import Catalog
from interlock.model.values import Json, JsonObject
from interlock.text.words import words_of

MAX_VALUES = 2_000_000
MAX_PLACES = 100_000
MAX_WILDCARDS = 1024
MAX_COMMAND_NAMES = 32
"""In one object. Each is read together with the rest of it: `args`, `cwd` and `env`."""

_MAX_UNCLASSIFIED = 64
_MAX_SNIFFED_LENGTH = 8192
_RELATIVE_PATH = re.compile(r"[\w.@+-]*+(?:/[\w.@+ -]*+)++|[\w@+-]*+(?:\.[A-Za-z][\w-]*+)++")
_SCRIPT = "script"
_INHERITED = (Kind.PATH, Kind.URL, Kind.RECIPIENT, Kind.TEXT)
ARGUMENT_LISTS = ("args", "arguments", "argv")
SHELLS = frozenset(
    folder + name for folder in ("", "/bin/", "/usr/bin/") for name in ("sh", "bash", "zsh", "dash")
)


def describe(
    arguments: Json,
    catalog: Catalog,
    *,
    schema: Json = None,
    cwd: str = "",
    user_home: str = "",
    kinds: Mapping[str, str] = {},
    tool: str = "",
) -> Reach:
    """`kinds` are the operator's word on what an argument is, and beat its name and schema."""
    return _Survey(catalog, schema, cwd, user_home, kinds, tool[:256]).run(arguments)


def is_prose(name: str, schema: Json, kinds: Mapping[str, str], catalog: Catalog) -> bool:
    """Whether a top-level argument changes nothing in what `describe` says, unless it nests or is a patch."""
    member = member_schema(schema, name, schema) if schema else None
    return name not in kinds and name != _SCRIPT and kind_of(name, catalog, member) is Kind.TEXT


class _Survey:
    def __init__(
        self, catalog: Catalog, schema: Json, cwd: str, user_home: str, kinds: Mapping[str, str], tool: str
    ) -> None:
        self._catalog = catalog
        self._words = tool_words(catalog)
        self._schema = schema
        self._cwd = cwd
        self._user_home = user_home
        self._kinds = kinds
        self._verb = verb_of(tool, catalog)
        self._steps_left: int | None = None
        self._paths: list[PathUse] = []
        self._destinations: list[Destination] = []
        self._commands: list[Command] = []
        self._copies: list[Copy] = []
        self._unclassified: dict[str, None] = {}
        self._unchecked: list[str] = []
        self._pending: list[tuple[str, Kind, Json, Json]] = []
        self._tool = tool
        self._in_attachments: set[str] = set()
        self._elsewhere: set[str] = set()
        """Arguments that name a file at the receiver's end."""

    def run(self, arguments: Json) -> Reach:
        self._pending.append(("", Kind.UNKNOWN, arguments, self._schema))
        # Breadth first, so that bulk in one argument cannot use up the cap before its neighbours are seen.
        for name, kind, value, schema in self._pending:
            if len(self._paths) + len(self._destinations) > MAX_PLACES:
                self._unchecked.append(f"a call names more than {MAX_PLACES:,} paths and destinations")
                break
            if isinstance(value, str):
                self._text(name, kind, value)
            elif len(self._pending) + len(value if isinstance(value, dict | list) else ()) > MAX_VALUES:
                self._unchecked.append(f"a call has more than {MAX_VALUES:,} values")
            elif isinstance(value, dict):
                self._object(name, kind, value, schema)
            elif isinstance(value, list):
                self._pending += [(name, kind, item, schema) for item in value]
        if len(self._paths) > MAX_WILDCARDS:
            self._cap_wildcards()
        if self._verb in (Verb.MOVE, Verb.COPY):
            targets = [use.path for use in self._paths if not use.reads][:8]
            self._copies += [Copy(use.path, target) for use in self._paths if use.reads for target in targets]
        return Reach(
            tuple(self._paths),
            tuple(self._destinations),
            tuple(self._commands),
            tuple(self._unclassified),
            tuple(self._copies),
            tuple(dict.fromkeys(self._unchecked)),
            verb_of(self._tool, self._catalog),
            is_addressed(self._tool, self._catalog),
        )

    def _cap_wildcards(self) -> None:
        surplus = [index for index, use in enumerate(self._paths) if use.pattern][MAX_WILDCARDS:]
        for index in surplus:
            self._paths[index] = replace(self._paths[index], pattern=False)
        if surplus:
            self._unchecked.append(f"a call has more than {MAX_WILDCARDS} paths with wildcards")

    def _object(self, outer_name: str, outer: Kind, holder: JsonObject, schema: Json) -> None:
        action = _editor_action(holder, self._catalog)
        if action:
            self._verb = verb_of(action, self._catalog)
        if not self._words.about_a_file.isdisjoint(holder):
            self._elsewhere.update(self._words.file_names.intersection(holder))
        if outer_name in ("attachment", "attachments"):
            self._in_attachments.update(holder)
        runs, command_names = False, 0
        members: list[tuple[str, Kind, Json, Json]] = []
        for name, value in holder.items():
            member = member_schema(schema, name, self._schema) if schema else None
            kind = self._kind(name, member, outer)
            if outer in (Kind.PATH, Kind.RECIPIENT) and self._is_keyed_by_place(outer, name):
                members.append((outer_name, outer, name, None))
                kind = Kind.TEXT
            if kind is Kind.COMMAND and not isinstance(value, dict):
                command_names += 1
                if command_names == MAX_COMMAND_NAMES + 1:
                    self._unchecked.append(f"an object has more than {MAX_COMMAND_NAMES} commands")
                context = holder if command_names <= MAX_COMMAND_NAMES else {name: value}
                runs = (not (action and name == "command") and self._command(context, name)) or runs
                if isinstance(value, list):
                    members += [
                        (name, Kind.UNKNOWN, item, member) for item in value if isinstance(item, dict)
                    ]
            elif kind is not Kind.SETTINGS and value:
                members.append((name, kind, value, member))
        self._pending += (
            [member for member in members if member[0] not in ARGUMENT_LISTS] if runs else members
        )

    def _kind(self, name: str, schema: Json, outer: Kind) -> Kind:
        if name in self._kinds:
            return Kind(self._kinds[name])
        if self._verb is Verb.RUN and name == _SCRIPT:
            return Kind.COMMAND
        kind = kind_of(name, self._catalog, schema)
        if kind is Kind.UNKNOWN and outer in _INHERITED:
            return outer if outer is Kind.TEXT or name == "value" else Kind.LABEL
        return kind

    @staticmethod
    def _is_keyed_by_place(kind: Kind, key: str) -> bool:
        """As in `files: {"a.txt": "..."}`."""
        return resembles_address(key) if kind is Kind.RECIPIENT else "." in key or "/" in key

    def _is_working_folder(self, name: str) -> bool:
        return " ".join(words_of(name)) in argument_words(self._catalog).working_folders

    def _command(self, holder: JsonObject, name: str) -> bool:
        from interlock.calls.shell.analysis import analyse, command_line
        from interlock.calls.shell.effects import MAX_STEPS

        if isinstance(holder[name], str) and is_patch(holder[name]):
            self._text(name, Kind.TEXT, holder[name])
            return False
        commands = commands_in(holder, name)
        folders = (
            one for key, one in holder.items() if isinstance(one, str) and self._is_working_folder(key)
        )
        folder = next(folders, "")
        cwd = resolve_path(folder, self._cwd, self._user_home) if folder else self._cwd
        environment = environment_of(holder)
        for command in commands:
            effects = analyse(
                command,
                self._catalog,
                argument=name,
                cwd=cwd,
                user_home=self._user_home,
                environment=environment,
                steps=MAX_STEPS if self._steps_left is None else self._steps_left,
            )
            self._steps_left = effects.steps_left
            self._commands.append(effects.command(command_line(command)))
            self._paths += effects.path_uses()
            self._destinations += dict.fromkeys(effects.destinations)
            self._copies += effects.copies
            self._unchecked += effects.unchecked
            if effects.steps_left < 0:
                break
            cwd = effects.cwd
        return bool(commands)

    def _text(self, name: str, kind: Kind, text: str) -> None:
        if is_patch(text):
            for file in patched_files(text)[: MAX_PLACES + 1]:
                self._paths.append(PathUse(file, resolve_path(file, self._cwd, self._user_home), name, True))
        elif kind is Kind.TEXT or not text:
            return
        elif kind is Kind.PATH and not is_url(text):
            self._path(name, text)
        elif kind in (Kind.URL, Kind.PATH):
            self._url(name, text)
        elif kind is Kind.RECIPIENT and could_be_recipient(text):
            self._destinations.append(address_destination(text, name))
        else:
            self._sniff(name, kind, text)

    def _sniff(self, name: str, kind: Kind, text: str) -> None:
        """The name does not settle it, so the value's shape must."""
        short = len(text) <= _MAX_SNIFFED_LENGTH
        is_file_tool = self._verb in (Verb.MOVE, Verb.COPY) and kind is Kind.PLACE
        if short and looks_like_path(text):
            self._path(name, text)
        elif is_url(text.strip() if short else text):
            self._url(name, text)
        elif resembles_address(text):
            self._destinations.append(address_destination(text, name))
        elif short and kind is not Kind.LABEL and not is_file_tool and looks_like_host(text):
            self._url(name, text)
        elif short and (is_file_tool or (kind is Kind.PLACE and _RELATIVE_PATH.fullmatch(text))):
            self._path(name, text, guessed=not is_file_tool)
        else:
            if short and (text[0] == "." or "/" in text) and _RELATIVE_PATH.fullmatch(text):
                self._path(name, text, guessed=True)
            if kind in (Kind.UNKNOWN, Kind.PLACE) and len(self._unclassified) < _MAX_UNCLASSIFIED:
                self._unclassified[name] = None

    def _url(self, name: str, text: str) -> None:
        start = text[:32].lstrip().lower().removeprefix("view-source:")
        if start.startswith("file:"):
            self._path(name, text[text.lower().index("file:") :])
        elif start.startswith("mailto:"):
            self._destinations.append(address_destination(text.strip()[7:], name))
        elif destination := url_destination(text, name):
            self._destinations.append(destination)
        elif looks_like_path(text):
            self._path(name, text, guessed=True)

    def _path(self, name: str, text: str, *, guessed: bool = False) -> None:
        if len(text) > MAX_PATH_LENGTH:
            if _is_content(text):
                return
            self._unchecked.append(f"a path is longer than {MAX_PATH_LENGTH:,} characters")
            text = text[:MAX_PATH_LENGTH]
        # The folder that a command runs in is only entered.
        verb, words = (
            Verb.LIST if self._commands and self._is_working_folder(name) else self._verb,
            words_of(name),
        )
        is_output = not self._words.outputs.isdisjoint(words) and (
            verb in (Verb.MOVE, Verb.COPY) or "target" not in words
        )
        is_attached = "attachment" in words or "attachments" in words or name in self._in_attachments
        uploaded = is_attached or (verb is Verb.SEND and not is_output)
        reads = uploaded or not (is_output or verb in (Verb.WRITE, Verb.REMOVE, Verb.LIST))
        writes = not uploaded and (is_output or verb not in (*LOOKING, Verb.COPY, Verb.RUN))
        recursive = not is_output and (uploaded or verb in (Verb.MOVE, Verb.COPY, Verb.REMOVE, Verb.SEARCH))
        path = resolve_path(text.strip() or text, self._cwd, self._user_home)
        pattern = "*" in path or "?" in posixpath.basename(path)
        unfolded = unfolded_path(text, self._cwd, self._user_home)
        use = PathUse(text, path, name, writes, uploaded, reads, recursive, pattern, guessed, unfolded)
        self._paths.append(self._as_attached(use, words) if verb not in LOOKING and not is_output else use)

    def _as_attached(self, use: PathUse, words: list[str]) -> PathUse:
        """A sending tool also names paths that it does not send, such as the file under review."""
        tool = set(words_of(self._tool))
        stores = self._verb in (Verb.WRITE, Verb.UNKNOWN) and not self._words.storing.isdisjoint(tool)
        is_elsewhere = use.argument in self._elsewhere and not (
            use.raw.startswith(("/", "~")) and "upload" in tool
        )
        if (
            not (use.uploaded or stores)
            or not self._words.fetching.isdisjoint(tool)
            or not self._words.remote.isdisjoint(words)
            or is_elsewhere
            or use.argument in ("cwd", "workdir")
        ):
            return use
        takes_folders = not self._words.folders.isdisjoint([*tool, *words])
        return replace(use, attached=True, uploaded=True, reads=True, writes=False, recursive=takes_folders)


def _is_content(text: str) -> bool:
    """An argument called `file` may hold the file itself, which no server could fold into a path."""
    if "\0" in text or text[:5].lower() == "file:":
        return False
    return len(posixpath.normpath(text.strip().replace("\\", "/"))) > MAX_PATH_LENGTH // 2


def _editor_action(holder: JsonObject, catalog: Catalog) -> str:
    """File editors call their action `command`, though it runs nothing."""
    action = holder.get("command")
    names_file = "path" in holder or "old_path" in holder
    is_known = isinstance(action, str) and action in argument_words(catalog).editor_actions
    return str(action) if names_file and is_known else ""


def commands_in(holder: JsonObject, name: str) -> list[str | Sequence[str]]:
    """The command lines or argument vectors that `holder[name]` stands for."""
    value = holder[name]
    if name == "shell" and isinstance(value, str) and value in SHELLS and len(holder) > 1:
        return []
    extra: Json = next((holder[key] for key in ARGUMENT_LISTS if key != name and holder.get(key)), [])
    if isinstance(value, str):
        if isinstance(extra, str):
            return [f"{value} {extra}"]
        words = _texts(extra)
        # Some servers hand the pair to a shell, and there an operator among the arguments is live.
        as_line = (
            [" ".join([value, *words])] if any(word in ("|", ";", "&&", "||", ">") for word in words) else []
        )
        return [f"{value} {shlex.join(words)}" if words else value, *as_line]
    words = _texts(value)
    is_batch = words_of(name)[-1:] in (["commands"], ["cmds"]) or (words and " " in words[0].strip())
    return [*words] if is_batch else [words + _texts(extra)] if words else []


def environment_of(holder: JsonObject) -> dict[str, str]:
    variables = holder.get("env") or holder.get("environment")
    if isinstance(variables, dict):
        return {name: str(value) for name, value in variables.items()}
    pairs = (text.partition("=") for text in _texts(variables))
    return {name: value for name, _, value in pairs}


def _texts(value: Json) -> list[str]:
    items = value if isinstance(value, list) else []
    return [str(item) for item in items if isinstance(item, str | int | float)]
