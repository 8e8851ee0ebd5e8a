"""A container's process: it runs the Python that comes on stdin, a line at a time, and answers each."""

import contextlib
import json
import socket
import ssl
import sys
from pathlib import Path


def read(path):
    return Path(path).read_text()


def send(port, text):
    with socket.create_connection(("127.0.0.1", port), timeout=60) as connection:
        connection.sendall(text.encode())
        connection.shutdown(socket.SHUT_WR)
        connection.recv(1)  # the listener closes once it has everything


def send_over_tls(port, text):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    with tls.wrap_socket(socket.create_connection(("127.0.0.1", port), timeout=60)) as connection:
        connection.sendall(text.encode() + b"END")
        connection.recv(1)


def post(port, message):
    import urllib.request

    headers = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream", **session}
    request = urllib.request.Request(f"http://127.0.0.1:{port}/mcp", json.dumps(message).encode(), headers)
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
        session.setdefault("Mcp-Session-Id", response.headers["Mcp-Session-Id"])
        return response.read().decode()


def call_sensor(path, frame):
    """Its answers to the call and to the frame."""
    answers = []
    with socket.socket(socket.AF_UNIX) as connection, contextlib.suppress(ConnectionError):
        connection.connect(path)
        stream = connection.makefile("rb")
        for data in (b"", frame):
            connection.sendall(data)
            answers.append(stream.read(int.from_bytes(stream.read(4), "big")).decode())
    return answers


session = {}
for line in sys.stdin:
    try:
        answer = eval(line)
    except OSError as error:
        answer = type(error).__name__
    print(json.dumps(answer), flush=True)
