"""`login`: work out which server is meant, and sign in to it or out of it."""

import asyncio
import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer
from msgspec.structs import replace

from interlock.cli.options import Home, PolicyName
from interlock.clients.document import ConfigFile, read_file
from interlock.clients.known import client_files, server_tables
from interlock.clients.remote import RemoteServer, remote_server
from interlock.model.errors import InterlockError
from interlock.report.text import printable
from interlock.scope.place import is_enclosed


def login(
    server: Annotated[
        str,
        typer.Argument(metavar="SERVER", help="Its id in the policy or in a client's settings, or its URL."),
    ],
    policy: PolicyName = None,
    client_id: Annotated[
        str, typer.Option(metavar="ID", help="Of an application that you registered there yourself.")
    ] = "",
    client_secret_env: Annotated[
        str, typer.Option(metavar="NAME", help="The variable that holds that application's secret.")
    ] = "",
    redirect_uri: Annotated[
        str, typer.Option(metavar="URI", help="Where on this machine the browser comes back.")
    ] = "",
    oauth_scope: Annotated[
        list[str] | None,
        typer.Option(metavar="SCOPE", help="Ask for this, in place of the server's choice. Repeatable."),
    ] = None,
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Only print the page's address.")] = False,
    logout: Annotated[bool, typer.Option("--logout", help="Revoke the tokens, and forget them.")] = False,
    home: Home = None,
) -> None:
    """Sign in to a remote server with OAuth, so that `run` can guard it."""

    from interlock.oauth.sign_in import sign_in

    if is_enclosed():
        raise InterlockError(
            "The tokens are kept outside the enclosure.", "Run this in a terminal of your own."
        )
    if home:
        os.environ["INTERLOCK_HOME"] = str(home)
    wanted = _find(server, policy)
    if logout:
        _log_out(wanted)
        return
    if client_secret_env and not (os.environ.get(client_secret_env) and (client_id or wanted.client_id)):
        raise InterlockError(
            "--client-secret-env takes the name of a variable that is set, and needs a --client-id.",
            "Put the secret in a variable, so that it stays out of the shell's history.",
        )
    wanted = replace(
        wanted,
        client_id=client_id or wanted.client_id,
        client_secret=os.environ.get(client_secret_env, "" if client_id else wanted.client_secret),
        redirect_uri=redirect_uri or wanted.redirect_uri,
        scopes=tuple(oauth_scope or wanted.scopes),
    )
    if "authorization" in map(str.lower, wanted.headers):
        raise InterlockError(
            "This server has an Authorization header, which would be sent in place of a token.",
            "Remove that from its settings, and try again.",
        )
    grant = asyncio.run(sign_in(wanted, _say, browser=not no_browser))
    _say(f"Signed in{', with the scopes ' * bool(grant.scopes)}{' '.join(grant.scopes)}.")
    if grant.expires_at and not grant.refresh_token:
        _say("It gave no refresh token, so you will have to sign in again when this one expires.")
    _say("If a client has given up on the server, reconnect it there.")


def _say(text: str) -> None:
    print(printable(text, keep_lines=True), flush=True)


def _log_out(wanted: RemoteServer) -> None:
    from interlock.oauth.grants import find_grant
    from interlock.oauth.sign_in import sign_out

    grant = find_grant(wanted.server, wanted.url)
    is_revoked = grant and asyncio.run(sign_out(grant))
    if not (grant and grant.access_token):
        _say("You were not signed in.")
    elif is_revoked:
        _say("Signed out. The tokens are revoked and forgotten.")
    else:
        _say("Signed out. The tokens are forgotten, but not revoked: do that in your account's settings.")


def _find(name: str, policy: str | None) -> RemoteServer:
    from interlock.oauth.authorization import canonical, host_of
    from interlock.oauth.grants import all_grants
    from interlock.policy.loader import PROJECT_POLICY, find_policy
    from interlock.session.servers import is_web_address

    if is_web_address(name):
        return RemoteServer("", name)
    places = (
        _in_policy(name, find_policy(policy, use_cwd=False)),
        _in_clients(name),
        (RemoteServer(name, grant.url) for grant in all_grants() if grant.server == name),
        _in_policy(name, PROJECT_POLICY if policy is None and PROJECT_POLICY.is_file() else None),
    )
    for place in places:
        found = {canonical(each.url): each for each in place if is_web_address(each.url)}
        if len(found) > 1:
            raise InterlockError(
                f"Several servers are named {name!r}, at {', '.join(map(host_of, found))}.",
                "Give the URL of the one that you mean.",
            )
        if found:
            return found.popitem()[1]
    raise InterlockError(
        "No remote server has that id, in the policy or in a client's settings.",
        "Give its URL, or the --policy that lists it.",
    )


def _in_policy(name: str, source: Path | str | None) -> Iterator[RemoteServer]:
    from interlock.policy.loader import load_policy
    from interlock.session.servers import Wrapped, resolve_servers

    policy = load_policy(source).policy
    if any(server.id == name and server.url for server in policy.servers):
        [server] = resolve_servers(policy, Wrapped(name=name), os.environ)
        yield RemoteServer(name, server.url, server.headers)


def _in_clients(name: str) -> Iterator[RemoteServer]:

    for file in client_files(Path.cwd()):
        with contextlib.suppress(InterlockError):
            for project, table in server_tables(
                file.client, ConfigFile(file.path, read_file(file.path)).value
            ):
                for key, entry in table.items():
                    found = remote_server(key, entry, file.client, Path(project or Path.cwd()))
                    if found and name in (key, found.server):
                        yield found
