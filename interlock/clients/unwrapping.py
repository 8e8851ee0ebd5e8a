"""Work out what `unwrap` would change."""

import copy
import os
from pathlib import Path

from interlock.clients import entries
from interlock.clients.backups import all_backups, rewind
from interlock.clients.change import Change
from interlock.clients.document import Document, read_file
from interlock.clients.hook_settings import remove_hooks
from interlock.clients.known import Client, known_clients
from interlock.clients.survey import client_files, server_tables


def files_to_restore(project: Path) -> list[tuple[Path, Client]]:
    """Those that `init` would look at here, and all that it has changed anywhere."""
    clients = known_clients()
    found = [(file.path, file.client) for file in client_files(project)]
    found += [(Path(each.path), clients[each.client]) for each in all_backups() if each.client in clients]
    return list({os.path.realpath(path): (path, client) for path, client in reversed(found)}.values())[::-1]


def restoration(path: Path, client: Client) -> Change | None:
    """Byte for byte from the backup if nothing else has changed. Otherwise only our own parts are undone."""
    current = read_file(path)
    content, pristine = rewind(path, current)
    document = Document(path, content)
    if content is not None and not pristine:
        value = copy.deepcopy(document.value)
        for _, table in server_tables(client, value):
            for name, entry in table.items():
                if isinstance(entry, dict) and (launch := entries.read_launch(entry)) and launch.is_from_init:
                    table[name] = entries.unwrap(entry, client, launch)
        if client.hooks and os.path.realpath(path) == os.path.realpath(client.hooks.path):
            remove_hooks(value)
        if value != document.value:
            document.become(value)
            content = document.content
    if content == current:
        return None
    return Change(path, current, content, Document(path, current).value, document.value)
