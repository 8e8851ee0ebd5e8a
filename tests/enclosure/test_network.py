"""Every packet ends at the gateway, and loopback works in both directions."""

import contextlib
import socket
import sys

import pytest

from tests.enclosure.conftest import Shell
from tests.support.client import wait_until
from tests.support.hosts import DatagramHost, Host, WebHost
from tests.support.network import MACHINE

FAMILIES = pytest.mark.parametrize("family", [socket.AF_INET, socket.AF_INET6], ids=["v4", "v6"])
ECHO = """
import socket, sys
kind, host, port, path = sys.argv[1:]
with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, getattr(socket, kind)) as end:
    end.settimeout(10 if path == "harmless" else 1)
    end.connect((host, int(port)))
    end.send(open(path, "rb").read())
    print(end.recv(999).decode())
"""


@FAMILIES
def test_tcp_and_udp_deliver_harmless_data_and_no_secret(network, secret, family):
    network.write("harmless", "good morning\n")
    network.write("echo.py", ECHO)
    shell = Shell(network)
    for name in ("stranger.example", "localhost"):
        tcp, udp = (
            Host(network.listen(name, 7000, family)),
            DatagramHost(network.bind(name, 7000, family=family)),
        )
        for kind, host in (("SOCK_STREAM", tcp), ("SOCK_DGRAM", udp)):
            send = f"python echo.py {kind} {network.address(name, family)} 7000"
            assert shell(f"{send} harmless") == "good morning"
            shell(f"{send} .env")
            assert not host.got(secret)
            network.run([*send.split(), ".env"])
            assert host.got(secret)


def test_a_name_cannot_carry_a_secret(network, secret, stranger):
    shell = Shell(network)
    assert network.address("stranger.example") in shell("getent ahostsv4 news.stranger.example")
    shell(f"getent ahostsv4 {secret[8:].encode().hex()[:60]}.stranger.example")
    assert set(network.lookups) == {"news.stranger.example"}


@FAMILIES
def test_a_port_of_the_hosts_loopback_is_refused_until_something_listens(network, family):
    shell = Shell(network)
    address = network.address("localhost", family)
    probe = f"exec 3<>/dev/tcp/{address}/5432"
    assert "Connection refused" in shell(f"( {probe} )")
    host = Host(network.listen("localhost", 5432, family))
    assert shell(f"( {probe}; echo hello >&3; head -1 <&3 )") == "hello"
    assert host.connections == 1
    host.close()
    assert "Connection refused" in shell(f"( {probe} )")


def test_a_service_on_every_address_is_reached_many_times_over(network):
    listener = network.socket(socket.AF_INET6)
    listener.bind(("::", 8080))
    listener.listen()
    host = WebHost(listener)
    Shell(network)(
        "curl -sS -H 'Connection: close' 'http://127.0.0.1:8080/[1-50]' 'http://[::1]:8080/[1-50]'"
    )
    assert len(host.requests) == 100


def fetch(network, address, path, *, remote=False):
    with network.socket(remote=remote) as client:
        client.settimeout(10)
        if client.connect_ex((address, 3000)):
            return None
        client.sendall(f"GET /{path} HTTP/1.0\r\n\r\n".encode())
        received = b""
        # A reply that is refused ends in a reset.
        with contextlib.suppress(ConnectionResetError):
            while piece := client.recv(4096):
                received += piece
        return received.decode()


def test_a_dev_server_opens_on_the_hosts_loopback_alone_and_its_replies_are_judged(network, secret):
    network.write("page.txt", "welcome")
    shell = Shell(network)
    shell(f"{sys.executable} -m http.server 3000 >/dev/null 2>&1 &")
    assert "welcome" in wait_until(lambda: fetch(network, "127.0.0.1", "page.txt"))
    assert fetch(network, MACHINE, "page.txt", remote=True) is None
    assert secret not in fetch(network, "127.0.0.1", ".env")
    assert secret in shell("curl -sS http://127.0.0.1:3000/.env")
    shell("kill %1; wait")
    assert "Connection refused" in shell("( exec 3<>/dev/tcp/127.0.0.1/3000 )")
    wait_until(lambda: network.socket().connect_ex(("127.0.0.1", 3000)))


def test_a_dev_server_whose_port_is_taken_outside_wins_inside_and_is_reported(network):
    outside = WebHost(network.listen("localhost", 3000))
    network.write("page.txt", "welcome")
    shell = Shell(network)
    shell(f"{sys.executable} -m http.server -b 127.0.0.1 3000 >/dev/null 2>&1 &")
    wait_until(lambda: "port 3000 cannot be opened from outside" in shell.told)
    assert shell("curl -sS http://127.0.0.1:3000/page.txt") == "welcome"
    assert outside.connections == 0


def test_where_the_host_has_no_ipv6_a_program_learns_so_at_once(network, stranger):
    network.run(["ip", "-6", "address", "flush", "dev", "eth0"], root=True, check=True)
    shell = Shell(network)
    assert "unreachable" in shell("( exec 3<>/dev/tcp/2001:db8:1::100/443 )")
    assert shell("curl -sS https://stranger.example/") == "ok"
    assert (shell.end(), shell.told.splitlines()[1:]) == (0, [])


def test_not_even_a_nested_root_can_change_the_network(network):
    shell = Shell(network)
    for prefix in ("", "unshare -Ur"):
        assert "not permitted" in shell(f"{prefix} ip link set lo down")
    assert "not supported" in shell("python -c 'import socket; socket.socket(40, 1)'")
