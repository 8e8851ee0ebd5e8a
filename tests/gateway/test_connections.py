"""TLS, names, proxies, WebSocket, other TCP and connections from outside."""

import base64
import contextlib
import socket
import ssl

import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from interlock.gateway.authority import Authority
from interlock.gateway.judge import Peer
from interlock.gateway.network import Network
from interlock.gateway.route import Route
from tests.gateway.bench import TIMEOUT, WORD, WordJudge, read_all, read_until
from tests.support.client import wait_until
from tests.support.hosts import Host, ProxyHost, Reply

pytestmark = pytest.mark.needs("curl")


def reach(name, port):
    return socket.create_connection(("127.0.0.1", port))


def test_the_client_gets_the_protocol_that_the_server_chose(bench):
    host = bench.host(tls="site.example", alpn=["http/1.1"])
    done = bench.curl("--http2", f"https://site.example:{host.port}/", "-w", " %{http_version}")
    assert (done.stdout, bench.judge.peers[0].tls) == (b"ok 1.1", "verified")


@pytest.mark.parametrize("flaw", ["unknown authority", "another name"])
def test_a_server_that_does_not_verify_does_not_verify_inside(bench, flaw):
    host = bench.host(tls="other.example" if flaw == "another name" else Authority().context("site.example"))
    url = f"https://site.example:{host.port}/"
    assert (bench.curl(url).returncode, host.requests) == (60, [])
    wait_until(lambda: "SSL_CERT_FILE" in "".join(bench.judge.troubles))
    assert (bench.curl("--insecure", url).stdout, bench.judge.peers[0].tls) == (b"ok", "unverified")
    assert b"refused" in bench.curl("--insecure", url + WORD).stdout


def test_a_root_that_is_added_after_the_start_is_not_trusted(bench):
    late = Authority()
    bench.public_file.write_bytes(late.certificate)
    host = bench.host(tls=late.context("site.example"))
    assert bench.curl(f"https://site.example:{host.port}/").returncode == 60


@pytest.mark.parametrize("pin", ["authority", "key"])
def test_a_client_that_pins_is_told_of_tunnels(bench, pin):
    host = bench.host(tls="site.example")
    key = f"sha256//{base64.b64encode(bytes(32)).decode()}"
    option = ["--cacert", bench.public_file] if pin == "authority" else ["--pinnedpubkey", key]
    assert bench.curl(*option, f"https://site.example:{host.port}/").returncode in (60, 90)
    wait_until(lambda: "enclosure.tunnel" in "".join(bench.judge.troubles))


def test_a_tunnel_shows_the_real_certificate_and_is_reported_as_unread(bench):
    host = bench.host(tls="pinned.example")
    assert bench.curl("--cacert", bench.public_file, f"https://pinned.example:{host.port}/").stdout == b"ok"
    assert (bench.judge.unreadable, bench.judge.peers, bench.judge.troubles) == (["TLS"], [], [])


@pytest.mark.parametrize("proxy", ["http", "socks5h", "socks4a"])
@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_refused_host_is_not_even_connected_to(bench, scheme, proxy):
    host = bench.host(tls="site.example" if scheme == "https" else None)
    done = bench.curl(f"{scheme}://denied.example:{host.port}/", proxy=proxy)
    assert (done.stdout, host.connections) == (b"Interlock refused this request: the host is denied\n", 0)
    assert bench.curl(f"{scheme}://site.example:{host.port}/", proxy=proxy).stdout == b"ok"


@pytest.mark.parametrize(("name", "protocol"), [(f"{WORD}.example", "a"), ("site.example", WORD)])
def test_nothing_of_a_client_hello_leaves_ahead_of_its_verdict(bench, name, protocol):
    host = bench.host(Host)
    client = bench.secure(bench.tunnel("site.example", host.port), name, protocol)
    client.sendall(b"GET / HTTP/1.1\r\nHost: site.example\r\n\r\n")
    assert (read_all(client)[:12], host.received) == (b"HTTP/1.1 403", b"")


def test_names_that_disagree_are_all_shown_to_the_judge(bench):
    host = bench.host(tls="other.example")
    client = bench.secure(bench.tunnel("site.example", host.port), "other.example")
    client.sendall(b"GET / HTTP/1.1\r\nHost: Third.example:8\r\n\r\n")
    read_until(client, b"ok")
    (peer,) = bench.judge.peers
    assert (peer.host, peer.other_names, peer.tls) == (
        "site.example",
        ("other.example", "Third.example"),
        "unverified",
    )


@pytest.mark.parametrize(
    ("address", "given", "host", "others"),
    [
        ("192.0.2.1", "Vendor.example.", "vendor.example", ()),
        ("192.0.2.1", "neighbour.example", "neighbour.example", ()),
        ("192.0.2.1", "192.0.2.1", "192.0.2.1", ()),
        ("192.0.2.2", "vendor.example", "192.0.2.2", ("vendor.example",)),
        ("192.0.2.1", "stranger.example", "192.0.2.1", ("stranger.example",)),
        ("127.0.0.1", "app.localhost", "app.localhost", ()),
        ("127.0.0.1", "vendor.example", "127.0.0.1", ("vendor.example",)),
        ("192.0.2.2", "localhost", "192.0.2.2", ("localhost",)),
    ],
)
def test_a_name_is_the_host_only_if_it_leads_to_the_address(tmp_path, address, given, host, others):
    network = Network({}, tmp_path)
    for name in ("neighbour.example", "vendor.example"):
        network.learn(name, ["192.0.2.1"])
    route = Route(WordJudge(), network, Peer(host=network.name_of(address), address=address, port=80), reach)
    peer = route.peer_named(given)
    assert (peer.host, peer.other_names) == (host, others)


def test_a_client_hello_may_come_in_many_records(bench):
    host = bench.host(tls="site.example")
    client, incoming, outgoing = bench.tunnel("site.example", host.port), ssl.MemoryBIO(), ssl.MemoryBIO()
    tls = ssl.create_default_context(cafile=bench.ca_file).wrap_bio(incoming, outgoing, False, "site.example")
    with pytest.raises(ssl.SSLWantReadError):
        tls.do_handshake()
    hello = outgoing.read()[5:]
    for piece in (hello[at : at + 50] for at in range(0, len(hello), 50)):
        client.sendall(b"\x16\x03\x01" + len(piece).to_bytes(2) + piece)
    incoming.write(client.recv(65536))
    tls.do_handshake()
    assert tls.getpeercert()["subjectAltName"] == (("DNS", "site.example"),)


@pytest.mark.parametrize("kind", ["http", "socks5h"])
@pytest.mark.parametrize("scheme", ["http", "https"])
@pytest.mark.parametrize(("place", "listed"), [("localhost", ()), ("proxy.example", ("proxy.example",))])
def test_a_request_through_the_senders_own_proxy_is_judged_by_its_final_host(
    bench, kind, scheme, place, listed
):
    host = bench.host(tls="site.example" if scheme == "https" else None)
    proxy = bench.host(ProxyHost, connect=reach)

    def fetch(name, path="/"):
        client = bench.tunnel(place, proxy.port)
        if kind == "socks5h":
            request = b"\x05\x01\x00\x03" + bytes([len(name)]) + name.encode() + host.port.to_bytes(2)
            for message, size in ((b"\x05\x01\x02", 2), (b"\x01\x01u\x01p", 2), (request, 10)):
                client.sendall(message)
                assert len(client.recv(size)) == size
        elif scheme == "https":
            bench.tunnel(name, host.port, client)
        else:
            path = f"http://{name}:{host.port}{path}"
        client = bench.secure(client, name) if scheme == "https" else client
        client.sendall(f"GET {path} HTTP/1.1\r\nHost: {name}\r\nConnection: close\r\n\r\n".encode())
        return int(read_all(client).split()[1])

    assert fetch("site.example") == 200
    assert (bench.judge.peers[-1].host, bench.judge.peers[-1].proxies) == ("site.example", listed)
    assert (fetch("site.example", f"/{WORD}"), fetch("denied.example")) == (403, 403)
    assert (host.got(WORD), proxy.got(WORD), proxy.got("denied")) == (False, False, False)


@pytest.mark.parametrize("second", [b"GET /", b"GET http://localhost/", b"CONNECT localhost:80"])
def test_a_local_proxy_that_was_sent_to_a_host_no_longer_passes_for_loopback(bench, second):
    def agree(host, connection):
        while host.read(connection):
            connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")

    client = bench.tunnel("localhost", bench.host(Host, talk=agree).port)
    for line in (b"GET http://site.example/", second, b"GET /"):
        client.sendall(line + b" HTTP/1.1\r\n\r\n")
        read_until(client, b"\r\n\r\n")
    assert [(peer.host, peer.other_names) for peer in bench.judge.peers[1:]] == [
        ("localhost", ("site.example",))
    ] * 2


@pytest.mark.parametrize("version", ["--http1.1", "--http2"])
def test_a_server_that_wants_a_clients_certificate_leads_to_the_advice_to_tunnel(bench, version):
    context = bench.public.context("site.example")
    context.verify_mode = ssl.CERT_REQUIRED
    host = bench.host(tls=context)
    assert bench.curl(version, f"https://site.example:{host.port}/").returncode
    wait_until(lambda: "add `site.example` to `enclosure.tunnel`" in "".join(bench.judge.troubles))
    assert "CERTIFICATE_REQUIRED" in "".join(bench.judge.troubles)


def test_a_server_that_does_not_verify_can_be_reached_through_the_senders_proxy(bench):
    host, proxy = bench.host(tls="other.example"), bench.host(ProxyHost, connect=reach)
    client = bench.tunnel("site.example", host.port, bench.tunnel("localhost", proxy.port))
    with ssl._create_unverified_context().wrap_socket(client, server_hostname="site.example") as secured:
        secured.sendall(b"GET / HTTP/1.1\r\nHost: site.example\r\n\r\n")
        assert read_until(secured, b"ok").startswith(b"HTTP/1.1 200")


@pytest.mark.parametrize("request_", [b"CONNECT denied.example:1 HTTP/1.1\r\n\r\n", b"\x05\x01\x00"])
def test_a_pause_in_the_first_bytes_does_not_get_them_to_a_proxy_unjudged(bench, request_):
    proxy = bench.host(Host, talk=listen)
    client = bench.tunnel("localhost", proxy.port)
    client.sendall(request_[:1])
    wait_until(lambda: proxy.received)
    client.sendall(request_[1:])
    with pytest.raises(ConnectionResetError):
        read_all(client)
    assert proxy.received == request_[:1]


def listen(host, connection):
    while host.read(connection):
        pass


@pytest.mark.parametrize("kind", ["http", "https", "socks5"])
@pytest.mark.parametrize("scheme", ["http", "https"])
def test_the_users_own_proxy_is_used_but_not_for_the_hosts_that_it_exempts(bench, kind, scheme):
    proxy = bench.host(ProxyHost, tls="proxy.example" if kind == "https" else None, connect=reach)
    url = f"{kind}://me:p%40ss@proxy.example:{proxy.port}"
    bench.start(HTTPS_PROXY=url, http_proxy=url, NO_PROXY="10.0.0.0/8, .other.example")
    for name in ("unlisted.example", "other.example"):
        host = bench.host(tls=name if scheme == "https" else None)
        assert bench.curl(f"{scheme}://{name}:{host.port}/").stdout == b"ok"
    assert proxy.asked_for == ["unlisted.example"]
    assert proxy.got("p@ss" if kind == "socks5" else base64.b64encode(b"me:p@ss").decode())


def test_one_connection_to_the_gateway_can_fetch_from_several_hosts(bench):
    hosts = [bench.host(answer=lambda asked, text=text: Reply(text)) for text in (b"a", b"b")]
    urls = [f"http://site.example:{hosts[number].port}/" for number in (0, 1, 0)]
    assert bench.curl(*urls, "-w", "%{num_connects}").stdout == b"a1b0a0"


@pytest.fixture
def websocket(bench):
    def open_(**options):
        host = bench.host(tls="site.example")
        trust = ssl.create_default_context(cafile=bench.ca_file)
        url, proxy = f"wss://site.example:{host.port}/", f"http://127.0.0.1:{bench.port}"
        return host, connect(url, ssl=trust, proxy=proxy, max_size=None, **options)

    return open_


@pytest.mark.parametrize("compression", [None, "deflate"])
def test_websocket_messages_pass_whole(websocket, compression):
    host, connection = websocket(compression=compression)
    messages = ["", "text", "text", bytes(range(256)), "é€" * 600_000]
    with connection as client:
        assert bool(client.protocol.extensions) == bool(compression)
        for message in messages:
            client.send(message)
            assert client.recv(TIMEOUT) == message
        assert client.ping(b"there?").wait(TIMEOUT)
    assert (host.messages, client.close_code) == (messages, 1000)


@pytest.mark.parametrize("compression", [None, "deflate"])
@pytest.mark.parametrize("place", ["message", "fragments", "long", "ping", "close"])
def test_a_refused_websocket_message_closes_with_the_reason(websocket, compression, place):
    host, connection = websocket(compression=compression)
    with connection as client:
        send = {"ping": client.ping, "close": lambda text: client.close(reason=text)}.get(place, client.send)
        send({"fragments": list(WORD), "long": "a" * 3_000_000 + WORD}.get(place, WORD))
        with pytest.raises(ConnectionClosed, match=r"1008.*Interlock refused a message: it holds the word"):
            client.recv(TIMEOUT)
    assert not host.got(WORD[:4])


def greeter(host, connection):
    connection.sendall(b"220 hello\r\n")
    Host.talk(host, connection)


@pytest.mark.parametrize("tls", [None, "site.example"])
def test_other_tcp_passes_both_ways_whoever_speaks_first_until_it_is_refused(bench, tls):
    host = bench.host(Host, tls=tls, talk=greeter)
    client = bench.tunnel("site.example", host.port)
    client = bench.secure(client, tls) if tls else client
    assert read_until(client, b"\n") == b"220 hello\r\n"
    for line in (b"HELO a\r\n", WORD[:3].encode()):  # which is held, until the client has been silent a while
        client.sendall(line)
        assert read_until(client, line) == line
    client.sendall(WORD.encode())
    with contextlib.suppress(ConnectionResetError):  # Python's TLS shows a reset as the end
        assert read_all(client) == b""
    assert not host.got(WORD)


@pytest.mark.parametrize(
    "first", [b"PING", b"*1\r\n$4\r\nPING\r\n", b"\x05\x01\x00\x00size", b"\x16", b"\0" * 40]
)
def test_what_only_begins_like_a_known_protocol_passes_and_half_closes(bench, first):
    client = bench.tunnel("site.example", bench.host(Host).port)
    client.sendall(first)
    assert read_until(client, first) == first
    client.sendall(b"!")
    client.shutdown(socket.SHUT_WR)
    assert read_all(client) == b"!"


def client_hello():
    outgoing = ssl.MemoryBIO()
    with pytest.raises(ssl.SSLWantReadError):
        ssl._create_unverified_context().wrap_bio(ssl.MemoryBIO(), outgoing).do_handshake()
    return outgoing.read()


@pytest.mark.parametrize("name", ["site.example", "pinned.example"])
@pytest.mark.parametrize("protocol", ["SSH", "STARTTLS"])
def test_encryption_that_cannot_be_read_is_asked_about_before_it_goes(bench, name, protocol):
    host = bench.host(Host, talk=greeter)
    client = bench.tunnel(name, host.port)
    read_until(client, b"\n")
    sent = b"SSH-2.0-Test\r\n" if protocol == "SSH" else b"STARTTLS\r\n" + client_hello()
    client.sendall(sent)
    if name == "pinned.example":
        read_until(client, sent)
    elif protocol == "SSH":
        assert (b"Interlock refused this connection" in read_all(client), host.received) == (True, b"")
    else:
        with pytest.raises(ConnectionResetError):
            read_all(client)
        assert host.received == b""
    assert bench.judge.unreadable == [protocol]


def test_a_judge_that_fails_lets_nothing_out_and_is_not_quoted(bench):
    def broken(*arguments):
        raise KeyError(WORD)

    bench.judge.exchanges, host = broken, bench.host()
    assert (bench.curl(f"http://site.example:{host.port}/").returncode, host.connections) == (56, 0)
    wait_until(lambda: bench.judge.troubles)
    assert bench.judge.troubles.pop() == "The gateway ended a connection after a fault of its own (KeyError)."


@pytest.mark.parametrize("version", ["--http1.1", "--http2-prior-knowledge"])
def test_what_a_server_inside_answers_is_judged_and_what_it_is_asked_is_not(bench, version):
    inside = bench.host(answer=lambda asked: Reply(asked.target.encode()))

    async def connect_inside():
        return reach("", inside.port)

    url = f"http://127.0.0.1:{bench.listen(bench.gateway.serve_inbound, connect_inside)}"
    assert bench.curl("--noproxy", "*", version, f"{url}/page", "-d", WORD).stdout == b"/page"
    assert bench.curl("--noproxy", "*", version, f"{url}/{WORD}").stdout.endswith(b"it holds the word\n")
