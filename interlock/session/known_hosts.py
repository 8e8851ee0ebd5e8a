"""The hosts that SSH and kubectl know when an enclosure starts. What they are sent cannot be read."""

import os
import re
from collections.abc import Iterator, Mapping

from interlock.calls.hosts import url_destination
from interlock.calls.paths import resolve_path
from interlock.model.events import Enclosed
from interlock.session.credentials import read_file

_KNOWN_HOSTS = ("~/.ssh/known_hosts", "~/.ssh/known_hosts2", "/etc/ssh/ssh_known_hosts")
_OTHER_FILES = re.compile(r"(?im)^[ \t]*UserKnownHostsFile[ \t=]+(.*)")
_ENTRY = re.compile(r"(?m)^[ \t]*(?:@cert-authority[ \t]+)?([^\s#@]\S*)[ \t]+\S")
_KUBE_SERVER = re.compile(r"""(?m)(?:^[ \t-]*|[{,]\s*)["']?server["']?\s*:\s*["']?(https://[^\s"',}]+)""")


def enclosed(server: str, environment: Mapping[str, str], home: str, *, agent: bool) -> Enclosed:
    def text_of(path: str) -> str:
        return read_file(resolve_path(path, "", home), []).decode("utf-8-sig", "replace")

    others = (
        path.strip('"') for line in _OTHER_FILES.findall(text_of("~/.ssh/config")) for path in line.split()
    )
    entries = (entry for path in (*_KNOWN_HOSTS, *others) for entry in _ENTRY.findall(text_of(path)))
    kubeconfigs = ("~/.kube/config", *filter(None, environment.get("KUBECONFIG", "").split(os.pathsep)))
    return Enclosed(
        server=server,
        agent=agent,
        known_hosts=tuple(dict.fromkeys(name for entry in entries for name in entry.split(","))),
        tunnels=tuple(dict.fromkeys(host for path in kubeconfigs for host in _servers_in(text_of(path)))),
    )


def _servers_in(kubeconfig: str) -> Iterator[str]:
    for url in _KUBE_SERVER.findall(kubeconfig):
        if (server := url_destination(url, "")) and server.host:
            yield server.endpoint
