"""The steps of `init`: show, ask, try the servers, write. `unwrap` speaks and asks in the same way."""

import asyncio
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path

from interlock.cli.options import confirm, say
from interlock.clients import launchers, proposal
from interlock.clients.change import Change, apply, back_up, backups_folder, masked_words
from interlock.clients.document import write_file
from interlock.clients.entries import WrapTarget, command_of, remote_url
from interlock.clients.known import Client, server_tables
from interlock.clients.probe import NoToolListError, NotTriedError, list_tools
from interlock.clients.remote import RemoteServer, remote_server
from interlock.clients.wrapping import InitPlan, NewServer
from interlock.engine.tags import Tags
from interlock.model.errors import InterlockError
from interlock.model.events import ServerStart
from interlock.model.policy import Policy, Secrets
from interlock.model.values import JsonObject
from interlock.policy.catalog import load_catalog
from interlock.policy.layers import preset_names
from interlock.policy.loader import load_policy
from interlock.report.text import printable
from interlock.scope.place import scope_folder
from interlock.system.home import home, user_policy_path
from interlock.taint.extractor import Extractor
from interlock.taint.source import Source
from interlock.wire.mcp.messages import list_at, object_at, text_at

_MAY_NEED_A_LOGIN = "was not tried, and needs that if it uses OAuth"


def _say_list(title: str, items: Iterable[str]) -> None:
    if lines := [f"  {item}".rstrip() for item in items]:
        say(title, *lines, "")


def warn(problems: Iterable[str]) -> None:
    for problem in problems:
        print(f"interlock: {printable(problem)}", file=sys.stderr)


def _target(policy: str | None, scope: str) -> WrapTarget:
    scope_folder(scope)
    # Absolute, because a client started from the desktop has hardly any PATH.
    script = os.path.abspath(sys.argv[0])
    is_script = os.path.basename(script) == "interlock" and os.access(script, os.X_OK)
    return WrapTarget(
        program=(script,) if is_script else (sys.executable, "-P", "-m", "interlock"),
        scope=scope,
        policy=policy
        if policy and policy in preset_names()
        else os.path.abspath(policy or user_policy_path()),
        home=str(home()),
        home_is_default=not (os.environ.get("INTERLOCK_HOME") or os.environ.get("XDG_DATA_HOME")),
    )


def _why_no_enclosure() -> str:
    """A launcher would then keep its client from starting at all."""
    from interlock.enclosure.enclosure import why_unavailable

    if os.pathsep in str(launchers.launchers_folder()):
        return f"PATH cannot hold a folder with a `{os.pathsep}` in it. Set INTERLOCK_HOME to another."
    return str(why_unavailable() or "")


def _shown(server: NewServer) -> str:
    words = command_of(server.original) if "command" in server.original else [remote_url(server.original)]
    origin = "  (from this project: check that you trust it)" if server.file.in_project else ""
    return f"{server.id}: {' '.join(masked_words(words))}{origin}"


class FirstRun:
    def __init__(self, policy: str | None, scope: str, *, start: bool, enclose: bool) -> None:
        self._target = _target(policy and os.path.expanduser(policy), scope)
        self._start = start
        self._why_not_enclose = cache(_why_no_enclosure) if enclose else lambda: "--no-enclose was given."
        self._path = Path(self._target.policy)
        self._is_new = self._path.is_absolute() and not os.path.lexists(self._path)
        self._policy = Policy() if self._is_new else load_policy(self._target.policy).policy

    def run(self, *, ask: bool, dry_run: bool) -> int:
        plan = self._plan({})
        if not plan.files:
            say("No client's configuration was found, for this user or in this folder.")
            return 0
        problems: list[str] = []
        if plan.all_changes or self._is_new:
            to_start = [server for server in plan.servers if self._start and server.is_enabled]
            self._preview(plan, to_start)
            if not dry_run:
                if ask:
                    confirm(f"Make these changes{', and start these servers once' * bool(to_start)}?")
                plan, problems = self._carry_out(to_start)
        elif not plan.left_to_do:
            say("There is nothing to change.", "")
        _say_list("Left unguarded:", [*plan.unguarded, *plan.unreadable, *problems])
        _say_list("Not guarded until you do this yourself:", plan.left_to_do)
        warn([*plan.unreadable, *problems])
        return 1 if plan.unreadable or problems else 0

    def _plan(self, leave: Mapping[str, str]) -> InitPlan:
        plan = InitPlan(Path.cwd(), self._target, load_catalog(), self._policy.profiles, leave)
        plan.enclose(self._why_not_enclose)
        return plan

    def _preview(self, plan: InitPlan, to_start: list[NewServer]) -> None:
        for change in plan.all_changes:
            say(*change.diff(), "")
        if plan.launchers or plan.startup_files:
            names = ", ".join(f"`{client.program}`" for client in plan.enclosed)
            say(f"In a terminal, {names} will start inside the enclosure, where all that is sent is judged.")
            say("Docker and sudo do not work in there. To go without it, give --no-enclose.", "")
        if plan.changes or plan.startup_files:
            folder = backups_folder()
            say(f"Each file will be copied to {folder} first, sealed if a credential is found in it.", "")
        if self._is_new:
            say(f"A policy will be written to {self._path}.", "")
        _say_list("These servers will be started once, to read their tool lists:", map(_shown, to_start))

    def _carry_out(self, to_start: list[NewServer]) -> tuple[InitPlan, list[str]]:
        tags: JsonObject = {}
        silent: dict[str, str] = {}
        logins: dict[str, str] = {}
        for server, tools in zip(to_start, list_tools(to_start), strict=True):
            if not isinstance(tools, NoToolListError):
                tags |= proposal.propose_tags(server.id, tools, load_catalog())
                continue
            remote = remote_server(server.id, server.wrapped, server.file.client, server.folder)
            if remote and "`interlock login " in tools.answer:
                if obstacle := _why_no_login(remote):
                    silent[server.label] = f"it asks for a sign-in that Interlock cannot make. {obstacle}"
                else:
                    logins[server.label] = "" if _is_signed_in(remote) else "does not work until you sign in"
                continue
            warn([f"No tags are proposed for {server.id}: {tools}."])
            if "command" not in server.original and not isinstance(tools, NotTriedError):
                silent[server.label] = "it did not answer through Interlock"
            elif remote:
                logins[server.label] = _MAY_NEED_A_LOGIN
        # Afresh, because a running client may have saved its file by now.
        plan = self._plan(silent)
        self._write_policy(plan.servers, tags)
        problems = self._write_files(plan)
        _say_list("Sign in:", _login_steps(plan.servers, to_start, logins))
        return plan, problems

    def _write_policy(self, servers: list[NewServer], tags: JsonObject) -> None:
        known = self._policy.profiles
        profiles = {each.id: each.profile for each in servers if each.profile and each.id not in known}
        given = Tags(self._policy, load_catalog(), profiles)
        tags = {tool: proposed for tool, proposed in tags.items() if not given.of(*tool.split("/"))}
        additions = {"profiles": profiles, "tool_tags": tags}
        if not self._is_new and not proposal.spelled(additions):
            return
        text = proposal.STARTING_POLICY if self._is_new else ""
        if self._path.is_absolute() and not self._is_new:
            text = self._path.read_bytes().decode(errors="replace")
        if (written := proposal.extended(text, additions)) is None:
            _say_list(
                f"{self._path} is left as it is. You may want to add:",
                proposal.spelled(additions).splitlines(),
            )
        else:
            write_file(self._path, written.encode())
            _say_list(f"Wrote {self._path}:", written.splitlines())

    def _write_files(self, plan: InitPlan) -> list[str]:
        problems, changed = [], []
        clients = {file.path: file.client for file, _ in plan.changes}
        for change in plan.all_changes:
            try:
                if change not in plan.launchers:
                    client = clients.get(change.path)
                    sealed = _holds_credential(change, client, self._policy.secrets)
                    back_up(change, client.id if client else launchers.SHELL, sealed=sealed)
                apply(change)
            except InterlockError as error:
                by_hand = (
                    f" Add this line yourself: {change.lines[-1][1:]}" if change in plan.startup_files else ""
                )
                problems.append(f"{error}{by_hand}")
            else:
                changed.append(change.path)
        if not changed:
            return problems
        _say_list(f"Changed, with backups in {backups_folder()}:", map(str, changed))
        first = "Open a new terminal, and restart" if plan.launchers or plan.startup_files else "Restart"
        steps = [
            f"{first} your clients. `interlock doctor` checks them, and `interlock unwrap` undoes all this."
        ]
        if plan.servers:
            steps.append(
                "A wrapped server gets only the variables that its entry names. Add others with --pass-env."
            )
        if any(file.in_project and file.path in changed for file, _ in plan.changes):
            steps.append("The project's files now name paths on this machine, so do not commit them.")
        _say_list("Next:", steps)
        return problems


def _why_no_login(server: RemoteServer) -> str:
    from interlock.oauth.sign_in import why_not

    return asyncio.run(why_not(server)).rstrip(".")


def _is_signed_in(server: RemoteServer) -> bool:
    """The trial ran in a folder of its own, which has no tokens."""
    from interlock.oauth.grants import find_grant

    return bool((grant := find_grant(server.server, server.url)) and grant.access_token)


def _login_steps(servers: list[NewServer], tried: list[NewServer], found: Mapping[str, str]) -> list[str]:
    """`found` has what the trials showed, by label."""
    needs = {each.label: "" for each in tried} | dict(found)
    steps = {
        f"`interlock login {each.id}`: this server {need}.": None
        for each in servers
        if "command" not in each.original and (need := needs.get(each.label, _MAY_NEED_A_LOGIN))
    }
    return list(steps)


def _holds_credential(change: Change, client: Client | None, secrets: Secrets) -> bool:
    """A file that could not be searched whole counts as holding one."""
    extractor = Extractor(load_catalog(), secrets)
    found = extractor.extract_bytes(change.before or b"", Source(path=change.path.name))
    in_entries = map(extractor.configured, _servers(client, change.old) if client else ())
    return bool(found.secrets or found.unchecked) or any(in_entries)


def _servers(client: Client, value: JsonObject) -> Iterator[ServerStart]:
    for _, table in server_tables(client, value):
        for name in table:
            entry = object_at(table, name)
            yield ServerStart(
                server=name,
                command=(*text_at(entry, "command").split(), *map(str, list_at(entry, "args"))),
                env=_texts(object_at(entry, "env")),
                url=remote_url(entry),
                headers=_texts(object_at(entry, client.headers_key)),
            )


def _texts(values: JsonObject) -> dict[str, str]:
    return {name: str(value) for name, value in values.items()}
