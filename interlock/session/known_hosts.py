"""The hosts that SSH and kubectl know when an enclosure starts. What they are sent cannot be read."""

import glob
import os
import re
from collections.abc import Callable, Iterator, Mapping

from interlock.calls.hosts import url_destination
from interlock.calls.paths import resolve_path
from interlock.model.events import Enclosed
from interlock.session.credentials import read_file

_KNOWN_HOSTS = ("~/.ssh/known_hosts", "~/.ssh/known_hosts2", "/etc/ssh/ssh_known_hosts")
_SETTING = re.compile(r"(?m)^[ \t]*(\w+)[ \t=]+(.*)")
_WORD = re.compile(r'"([^"]*)"|(\S+)')
_FILE_KEYWORDS = ("userknownhostsfile", "globalknownhostsfile")
_ENTRY = re.compile(r"(?m)^[ \t]*(?:@cert-authority[ \t]+)?([^\s#@]\S*)[ \t]+\S")
_KUBE_SERVER = re.compile(r"""(?m)(?:^[ \t-]*|[{,]\s*)["']?server["']?\s*:\s*["']?(https://[^\s"',}]+)""")


def enclosed(server: str, environment: Mapping[str, str], home: str, *, agent: bool) -> Enclosed:
    def text_of(path: str) -> str:
        return read_file(resolve_path(path, "", home), []).decode("utf-8-sig", "replace")

    blocks: list[dict[str, list[str]]] = [{}]
    for keyword, words in _ssh_settings("config", text_of, home, set()):
        if keyword in ("host", "match"):
            blocks.append({})
        blocks[-1].setdefault(keyword, []).extend(words)
    others = (path for block in blocks for key in _FILE_KEYWORDS for path in block.get(key, ()))
    entries = [entry for path in (*_KNOWN_HOSTS, *others) for entry in _ENTRY.findall(text_of(path))]
    # Such a host's key is kept under the alias, so known_hosts never names the host itself.
    for block in blocks:
        if block.get("hostkeyalias") and (names := block.get("hostname") or block.get("host")):
            port = (block.get("port") or ["22"])[0]
            entries.append(names[0] if port == "22" else f"[{names[0]}]:{port}")
    kubeconfigs = ("~/.kube/config", *filter(None, environment.get("KUBECONFIG", "").split(os.pathsep)))
    return Enclosed(
        server=server,
        agent=agent,
        known_hosts=tuple(dict.fromkeys(name for entry in entries for name in entry.split(","))),
        tunnels=tuple(dict.fromkeys(host for path in kubeconfigs for host in _servers_in(text_of(path)))),
    )


def _ssh_settings(
    pattern: str, text_of: Callable[[str], str], home: str, seen: set[str]
) -> Iterator[tuple[str, list[str]]]:
    """Each keyword with its words, from these files and those that they include."""
    folder = glob.escape(home)
    for path in sorted(glob.glob(resolve_path(pattern, f"{folder}/.ssh", folder))):
        if path not in seen:
            seen.add(path)
            for keyword, rest in _SETTING.findall(text_of(path)):
                words = [(quoted or bare).replace("%d", home) for quoted, bare in _WORD.findall(rest)]
                if keyword.lower() != "include":
                    yield keyword.lower(), words
                else:
                    for word in words:
                        yield from _ssh_settings(word, text_of, home, seen)


def _servers_in(kubeconfig: str) -> Iterator[str]:
    for url in _KUBE_SERVER.findall(kubeconfig):
        if (server := url_destination(url, "")) and server.host:
            yield server.endpoint
