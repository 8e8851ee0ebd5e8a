"""A prompt as the engine's event: what the user typed, apart from what the client added to it.

Clients send the model a file that is mentioned as `@path` with no tool call, so no other hook sees it.
"""

import os
import re
from collections.abc import Iterator

from interlock.calls.paths import resolve_path
from interlock.model.events import KnownFile, Prompt
from interlock.model.values import utf8
from interlock.session.credentials import Sighting, read_file

MAX_MENTIONS = 256
MAX_MENTIONED_BYTES = 16 * 1024 * 1024
"""Of one file. The clients attach far less."""

_MENTION = re.compile(r"(?<![A-Za-z0-9\\])@(?:\"([^\"\n]+)\"|((?:\\.|\S)+))")
# Where one client or another takes a mention to end: a range of lines, or punctuation.
_ENDINGS = (re.compile(r"#.*"), re.compile(r"\W+\Z"), re.compile(r"[,;!?()\[\]{}\"'`].*"))
_GEMINIS_ATTACHMENTS = "--- Content from referenced files ---"
_GEMINIS_HEADING = re.compile(r"\nContent from @([^\n]+):\n")
# Claude Code also submits what a background task or another agent reports, wrapped in a tag.
_NOT_TYPED = re.compile(r"\s*<(?:[a-z]+[-_])*(?:notification|message|channel|event)\b")


def read_prompt(client: str, prompt: str, cwd: str, home: str) -> Sighting:
    unread: list[str] = []
    typed, _, attached = (
        ("", "", prompt) if _NOT_TYPED.match(prompt) else prompt.partition(_GEMINIS_ATTACHMENTS)
    )
    paths = [resolve_path(spelling, cwd, home) for spelling in _mentions(typed)]
    paths = [path for path in dict.fromkeys(paths) if os.path.isabs(path) and os.path.isfile(path)]
    if len(paths) > MAX_MENTIONS:
        unread.append(f"the files that a prompt mentions after its first {MAX_MENTIONS}")
    files = [KnownFile(path, read_file(path, unread, MAX_MENTIONED_BYTES)) for path in paths[:MAX_MENTIONS]]
    unnamed, *named = _GEMINIS_HEADING.split(attached)
    files.append(KnownFile("", utf8(unnamed)))
    for name, text in zip(named[::2], named[1::2], strict=True):
        files.append(KnownFile(resolve_path(name, cwd, home), utf8(text)))
    files = [file for file in files if file.content.strip()]
    return Sighting(Prompt(server=client, text=typed, files=tuple(files)), unread)


def _mentions(text: str) -> Iterator[str]:
    for quoted, bare in _MENTION.findall(text):
        mention = quoted or re.sub(r"\\(.)", r"\1", bare)
        yield mention
        yield from (ending.sub("", mention) for ending in _ENDINGS)
