"""What a client's entry, wrapped or not, says of a remote server and of how to sign in to it."""

import os
from pathlib import Path

from msgspec import Struct

from interlock.clients.entries import fill, read_launch, remote_url, unwrap
from interlock.clients.known import Client
from interlock.model.values import Json
from interlock.wire.mcp.messages import object_at


class RemoteServer(Struct, frozen=True):
    server: str
    """Its id. Empty if only its URL is known."""
    url: str
    headers: dict[str, str] = {}
    client_id: str = ""
    client_secret: str = ""
    redirect_uri: str = ""
    scopes: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return f"RemoteServer({self.server!r})"


def remote_server(name: str, entry: Json, client: Client, folder: Path) -> RemoteServer | None:
    """With its variables filled in. A header that only the client could fill in is left out."""
    if not isinstance(entry, dict):
        return None
    if launch := read_launch(entry):
        if launch.command or not (variable := dict(launch.options).get("--url-env")):
            return None
        entry, name = unwrap(entry, client, launch), launch.name or "remote"
        entry.setdefault(client.url_key, os.environ.get(variable, ""))

    def filled(value: Json) -> str:
        return fill(str(value or ""), folder) or ""

    # Each client spells these its own way: clientId, client_id, CLIENT_ID.
    given = {"scopes": entry.get("scopes")} | object_at(entry, "auth") | object_at(entry, "oauth")
    settings = {key.replace("_", "").lower(): value for key, value in given.items()}
    port, scopes = settings.get("callbackport"), settings.get("scopes") or settings.get("scope")
    headers = {header: filled(value) for header, value in object_at(entry, client.headers_key).items()}
    return RemoteServer(
        name,
        filled(remote_url(entry)),
        {header: value for header, value in headers.items() if value},
        filled(settings.get("clientid")),
        filled(settings.get("clientsecret")),
        filled(settings.get("redirecturi") or (port and f"http://localhost:{port}/callback")),
        tuple(map(filled, scopes if isinstance(scopes, list) else filled(scopes).split())),
    )
