"""The test network itself, since what the other tests prove rests on it."""

import socket
import threading

import pytest


def serve_once(listener, context):
    with context.wrap_socket(listener.accept()[0], server_side=True) as connection:
        connection.recv(4096)
        connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nhi")


@pytest.mark.parametrize(("flag", "family"), [("-4", socket.AF_INET), ("-6", socket.AF_INET6)])
def test_the_user_reaches_a_mock_by_its_name(network, flag, family):
    arguments = network.listen("api.github.com", 443, family), network.tls("api.github.com")
    threading.Thread(target=serve_once, args=arguments, daemon=True).start()
    done = network.run(["curl", "-sS", flag, "https://api.github.com/"])
    assert (done.stdout, done.stderr) == ("hi", "")
    assert "api.github.com" in network.lookups


def test_the_user_has_no_privileges_and_can_run_interlock(network):
    assert network.run(["id"]).stdout == "uid=61000(tester) gid=61000(tester) groups=61000(tester)\n"
    assert "CapEff:\t0000000000000000" in network.run(["cat", "/proc/self/status"]).stdout
    assert network.interlock("--version").returncode == 0
