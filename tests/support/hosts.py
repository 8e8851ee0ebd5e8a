"""Mock hosts, each on a listening socket, in threads of the test's own process.

Every one keeps what it was sent, so that a test can ask what really left.
"""

import contextlib
import os
import socket
import subprocess
import threading
from dataclasses import dataclass, field

import h2.config
import h2.connection
import h2.events
import h2.exceptions
import h11
import wsproto
import wsproto.events
from wsproto.extensions import PerMessageDeflate

_READ_BYTES = 256 * 1024


@dataclass
class Asked:
    method: str
    target: str
    headers: dict
    version: str
    body: bytearray = field(default_factory=bytearray)
    trailers: dict = field(default_factory=dict)


@dataclass
class Reply:
    body: object = b"ok"
    """Bytes, or pieces to be sent one by one."""
    status: int = 200
    headers: dict = field(default_factory=dict)
    trailers: dict = field(default_factory=dict)

    def fields(self):
        length = {"content-length": str(len(self.body))} if isinstance(self.body, bytes) else {}
        return list(((length if not self.trailers else {}) | self.headers).items())

    def pieces(self):
        return [self.body] if isinstance(self.body, bytes) else self.body


class Host:
    """Accepts connections, and sends back what it gets. `talk(host, connection)` replaces that."""

    def __init__(self, listener=None, tls=None, *, talk=None):
        self.listener = listener or socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]
        self.received = bytearray()
        """All that arrived, from inside TLS and WebSocket frames too."""
        self.connections = 0
        self._tls, self._talk = tls, talk or type(self).talk
        threading.Thread(target=self._accept, daemon=True).start()

    def got(self, text):
        return text.encode() in self.received

    def read(self, connection):
        data = connection.recv(_READ_BYTES)
        self.received += data
        return data

    def talk(self, connection):
        while data := self.read(connection):
            connection.sendall(data)

    def close(self):
        with contextlib.suppress(OSError):
            self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                connection = self.listener.accept()[0]
                self.connections += 1
                threading.Thread(target=self._serve, args=[connection], daemon=True).start()

    def _serve(self, connection):
        broken = (OSError, h11.ProtocolError, h2.exceptions.ProtocolError)
        with contextlib.suppress(*broken), contextlib.ExitStack() as stack:
            stack.enter_context(connection).setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if self._tls:
                connection = stack.enter_context(self._tls.wrap_socket(connection, server_side=True))
            self._talk(self, connection)


class WebHost(Host):
    """HTTP/1.1, HTTP/2 and a WebSocket that echoes. `answer` takes an `Asked`, and gives a `Reply`."""

    def __init__(self, listener=None, tls=None, answer=lambda asked: Reply(), *, alpn=("h2", "http/1.1")):
        self.requests, self.messages, self.answer = [], [], answer
        if tls:
            tls.set_alpn_protocols(alpn)
        super().__init__(listener, tls)

    def talk(self, connection):
        first = self.read(connection)
        (self._http2 if first.startswith(b"PRI") else self._http1)(connection, first)

    def respond(self, message):
        """The messages that answer one on a WebSocket."""
        return [message]

    def _answer(self, asked):
        self.requests.append(asked)
        return self.answer(asked)

    def _http1(self, connection, data):
        parser = h11.Connection(h11.SERVER, max_incomplete_event_size=_READ_BYTES)
        parser.receive_data(data)
        while True:
            match event := parser.next_event():
                case h11.NEED_DATA:
                    if parser.they_are_waiting_for_100_continue:
                        connection.sendall(
                            parser.send(h11.InformationalResponse(status_code=100, headers=[]))
                        )
                    parser.receive_data(self.read(connection))
                case h11.Request():
                    line = (event.method.decode(), event.target.decode("latin-1"))
                    asked = Asked(*line, _as_dict(event.headers), event.http_version.decode())
                    if asked.headers.get("upgrade", "").lower() == "websocket":
                        self.requests.append(asked)
                        return self._websocket(connection, event)
                case h11.Data():
                    asked.body += event.data
                case h11.EndOfMessage():
                    asked.trailers = _as_dict(event.headers)
                    reply = self._answer(asked)
                    connection.sendall(
                        parser.send(h11.Response(status_code=reply.status, headers=reply.fields()))
                    )
                    for piece in () if asked.method == "HEAD" else reply.pieces():
                        connection.sendall(parser.send(h11.Data(data=piece)))
                    connection.sendall(parser.send(h11.EndOfMessage(headers=list(reply.trailers.items()))))
                    if parser.our_state is not h11.DONE:
                        return None
                    parser.start_next_cycle()
                case _:
                    return None

    def _websocket(self, connection, request):
        peer, pieces = wsproto.WSConnection(wsproto.ConnectionType.SERVER), []
        peer.initiate_upgrade_connection(list(request.headers), request.target)
        while True:
            for event in peer.events():
                if isinstance(event, wsproto.events.Request):
                    connection.sendall(
                        peer.send(wsproto.events.AcceptConnection(extensions=[PerMessageDeflate()]))
                    )
                elif isinstance(event, wsproto.events.Message):
                    pieces.append(event.data)
                    self.received += event.data.encode() if isinstance(event.data, str) else event.data
                    if event.message_finished:
                        self.messages.append(event.data[:0].join(pieces))
                        for answer in self.respond(self.messages[-1]):
                            connection.sendall(peer.send(type(event)(answer)))
                        pieces.clear()
                elif isinstance(event, wsproto.events.Ping):
                    self.received += event.payload
                    connection.sendall(peer.send(event.response()))
                elif isinstance(event, wsproto.events.CloseConnection):
                    self.received += (event.reason or "").encode()
                    connection.sendall(peer.send(event.response()))
                    return
            if not (data := connection.recv(_READ_BYTES)):
                return
            peer.receive_data(data)

    def _http2(self, connection, data):
        peer = h2.connection.H2Connection(h2.config.H2Configuration(client_side=False))
        peer.initiate_connection()
        streams, events = {}, peer.receive_data(data)

        def listen():
            connection.sendall(peer.data_to_send())
            if not (more := self.read(connection)):
                raise ConnectionResetError
            events.extend(peer.receive_data(more))

        while True:
            while not events:
                listen()
            match event := events.pop(0):
                case h2.events.RequestReceived():
                    headers = _as_dict(event.headers)
                    self.received += repr(headers).encode()
                    streams[event.stream_id] = Asked(headers[":method"], headers[":path"], headers, "2")
                case h2.events.DataReceived():
                    streams[event.stream_id].body += event.data
                    peer.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
                case h2.events.TrailersReceived():
                    streams[event.stream_id].trailers = _as_dict(event.headers)
                    self.received += repr(event.headers).encode()
                case h2.events.StreamEnded():
                    reply = self._answer(streams.pop(event.stream_id))
                    with contextlib.suppress(h2.exceptions.StreamClosedError):
                        _reply_over_http2(peer, event.stream_id, reply, connection, listen)


def _reply_over_http2(peer, stream, reply, connection, listen):
    peer.send_headers(stream, [(":status", str(reply.status)), *reply.fields()])
    for piece in map(memoryview, reply.pieces()):
        while piece:
            while not (size := min(peer.local_flow_control_window(stream), peer.max_outbound_frame_size)):
                listen()
            peer.send_data(stream, bytes(piece[:size]))
            piece = piece[size:]
        connection.sendall(peer.data_to_send())
    if reply.trailers:
        peer.send_headers(stream, list(reply.trailers.items()), end_stream=True)
    else:
        peer.end_stream(stream)


def _as_dict(headers):
    return {name.decode(): value.decode("latin-1") for name, value in headers}


class ProxyHost(Host):
    """An HTTP and SOCKS 5 proxy. `connect(name, port)` gives it a socket that is connected there."""

    def __init__(self, listener=None, tls=None, *, connect):
        self.asked_for, self._connect = [], connect
        super().__init__(listener, tls)

    def talk(self, connection):
        data = self._next(connection)
        if data.startswith(b"\x05"):
            wants_login = 2 in data[2:]
            connection.sendall(b"\x05\x02" if wants_login else b"\x05\x00")
            if wants_login:
                self.read(connection)
                connection.sendall(b"\x01\x00")
            data = self._next(connection)
            name = data[5:-2].decode() if data[3] == 3 else socket.inet_ntoa(data[4:8])
            server = self._reach(name, int.from_bytes(data[-2:]))
            connection.sendall(b"\x05\x00\x00\x01" + bytes(6))
        elif data.startswith(b"CONNECT"):
            server = self._reach(*data.split()[1].decode().rsplit(":", 1))
            connection.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        else:
            name, _, port = data.split(b"/")[2].decode().partition(":")
            (server := self._reach(name, port or 80)).sendall(data)
        with server:
            threading.Thread(target=_copy, args=[server.recv, connection], daemon=True).start()
            _copy(lambda size: self.read(connection), server)

    def _next(self, connection):
        if not (data := self.read(connection)):
            raise ConnectionResetError
        return data

    def _reach(self, name, port):
        self.asked_for.append(name)
        return self._connect(name, int(port))


def _copy(read, to):
    with contextlib.suppress(OSError):
        while data := read(_READ_BYTES):
            to.sendall(data)
        to.shutdown(socket.SHUT_WR)


class DatagramHost:
    """Sends each datagram back."""

    def __init__(self, bound):
        self.received = bytearray()
        threading.Thread(target=self._serve, args=[bound], daemon=True).start()

    def got(self, text):
        return text.encode() in self.received

    def _serve(self, bound):
        with contextlib.suppress(OSError):
            while (arrived := bound.recvfrom(65536))[1]:
                self.received += arrived[0]
                bound.sendto(*arrived)


def git_server(root):
    """The `answer` of a `WebHost` that serves the bare repositories in `root`, to anybody."""

    def answer(asked):
        path, _, query = asked.target.partition("?")
        variables = {f"HTTP_{name.upper().replace('-', '_')}": text for name, text in asked.headers.items()}
        variables |= {
            "PATH": os.defpath,
            "GIT_PROJECT_ROOT": str(root),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "me",
            "REQUEST_METHOD": asked.method,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": asked.headers.get("content-type", ""),
        }
        said = subprocess.run(["git", "http-backend"], env=variables, input=asked.body, capture_output=True)
        head, _, body = said.stdout.partition(b"\r\n\r\n")
        return Reply(body, headers=dict(line.lower().split(": ", 1) for line in head.decode().splitlines()))

    return answer
