"""The real client, against hosts that only greet it."""

import pytest

from tests.enclosure.conftest import Shell
from tests.support.client import wait_until
from tests.support.hosts import Host

pytestmark = pytest.mark.needs("ssh")
SSH = (
    "ssh -F /dev/null -o IdentityFile=none -o UserKnownHostsFile=/dev/null -o GlobalKnownHostsFile=/dev/null"
)


def greet(host, connection):
    connection.sendall(b"SSH-2.0-Mock\r\n")
    host.read(connection)


def test_a_stranger_is_refused_with_a_reason_that_ssh_shows(network):
    host, shell = Host(network.listen("stranger.example", 22), talk=greet), Shell(network)
    network.write("slow", "exec 3<>/dev/tcp/stranger.example/22; head -n1 <&3; cat <&3 & cat >&3")
    for way in ("", "-o 'ProxyCommand bash slow'"):
        said = shell(f"{SSH} {way} stranger.example true")
        assert "Interlock refused this connection" in said
        assert "enclosure.tunnel" in said
    assert host.received == b""


def test_hosts_are_known_through_included_settings_and_aliases(network):
    network.write("~/.ssh/config", "Include conf.d/* config\nHost other\n  HostName unknown.example\n")
    network.write("~/.ssh/conf.d/a", 'Host *.example\r\n  UserKnownHostsFile="%d/My Hosts/known"\r\n')
    network.write("~/.ssh/conf.d/b", "Host vm\n HostName cloud.example\n Port 2222\n HostKeyAlias vm.1\n")
    network.write("~/My Hosts/known", "work.example ssh-ed25519 AAAA\n")
    ports = {"unknown.example": 22, "work.example": 22, "cloud.example": 2222}
    hosts = {name: Host(network.listen(name, port), talk=greet) for name, port in ports.items()}
    shell = Shell(network)
    for name, port in ports.items():
        shell(f"{SSH} -p {port} {name} true")
    wait_until(lambda: [name for name in hosts if hosts[name].got("OpenSSH")] == list(ports)[1:], 5)
