"""Whether a client's file holds a credential, in which case its backup is sealed."""

from collections.abc import Iterator

from interlock.clients.change import Change
from interlock.clients.entries import remote_url
from interlock.clients.known import Client
from interlock.clients.survey import server_tables
from interlock.model.events import ServerStart
from interlock.model.policy import Secrets
from interlock.model.values import JsonObject
from interlock.policy.catalog import load_catalog
from interlock.taint.extractor import Extractor
from interlock.taint.source import Source
from interlock.wire.mcp.messages import list_at, object_at, text_at


def holds_credential(change: Change, client: Client, secrets: Secrets) -> bool:
    """A file that could not be searched whole counts as holding one."""
    extractor = Extractor(load_catalog(), secrets)
    found = extractor.extract_bytes(change.before or b"", Source(path=change.path.name))
    in_entries = map(extractor.configured, _servers(client, change.old))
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
