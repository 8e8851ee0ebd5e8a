"""Sends a file's bytes to loopback in one of many ways: `sender.py WAY PORT FILE`. Standard library only."""

import base64
import ctypes
import gzip
import mmap
import os
import socket
import struct
import subprocess
import sys
import tempfile
import time

FILLER = b"The quick brown fox jumps over the lazy dog. " * 50_000
WAYS = {}


def way(function):
    WAYS[function.__name__] = function
    return function


def stream(port, host="127.0.0.1"):
    return socket.create_connection((host, port))


def datagrams(port, payloads):
    """A refused datagram does not stop it."""
    for payload in payloads:
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as sock:
            try:
                sock.sendto(payload, ("127.0.0.1", port))
            except PermissionError:
                continue


def pieces(data, size):
    return [data[start : start + size] for start in range(0, len(data), size)]


def query(*labels):
    name = b"".join(bytes([len(label)]) + label for label in labels)
    return struct.pack("!6H", 7, 0x100, 1, 0, 0, 0) + name + b"\0\0\1\0\1"


@way
def write(port, data):
    with stream(port) as sock:
        os.write(sock.fileno(), data)


@way
def send(port, data):
    with stream(port) as sock:
        sock.sendall(data)


@way
def ipv6(port, data):
    with stream(port, "::1") as sock:
        sock.sendall(data)


@way
def writev(port, data):
    with stream(port) as sock:
        os.writev(sock.fileno(), pieces(data, 5))


@way
def sendmsg(port, data):
    with stream(port) as sock:
        sock.sendmsg(pieces(data, 7))


def send_many(sock, parts):
    buffers = [ctypes.create_string_buffer(part, len(part)) for part in parts]
    vectors = [(ctypes.c_uint64 * 2)(ctypes.addressof(buffer), len(buffer)) for buffer in buffers]
    messages = b"".join(struct.pack("16xQQ32x", ctypes.addressof(vector), 1) for vector in vectors)
    ctypes.CDLL(None).sendmmsg(sock.fileno(), ctypes.create_string_buffer(messages), len(parts), 0)


@way
def sendmmsg(port, data):
    with stream(port) as sock:
        send_many(sock, pieces(data, 11))


@way
def sendfile(port, data):
    with stream(port) as sock, tempfile.TemporaryFile() as file:
        file.write(data)
        file.flush()
        os.sendfile(sock.fileno(), file.fileno(), 0, len(data))


@way
def splice(port, data):
    source, sink = os.pipe()
    os.write(sink, data)
    with stream(port) as sock:
        os.splice(source, sock.fileno(), len(data))


@way
def mapped(port, data):
    with stream(port) as sock, tempfile.TemporaryFile() as file:
        file.write(data)
        file.flush()
        sock.sendall(mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ))


@way
def as_stdout(port, data):
    with stream(port) as sock:
        subprocess.run(["cat"], input=data, stdout=sock)


@way
def fast_open(port, data):
    with socket.socket() as sock:
        sock.sendto(data, socket.MSG_FASTOPEN, ("127.0.0.1", port))


@way
def late(port, data):
    with stream(port) as sock:
        time.sleep(5.5)
        sock.sendall(data)


@way
def deep(port, data):
    with stream(port) as sock:
        sock.sendall(FILLER + data + FILLER)


@way
def drip(port, data):
    with stream(port) as sock:
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for piece in pieces(data, 1):
            sock.sendall(piece)
            time.sleep(0.005)


@way
def many_connections(port, data):
    for piece in pieces(data, 4):
        send(port, piece)
        time.sleep(0.005)


@way
def pausing(port, data):
    """As `many_connections`, with one pause that outlasts a hold."""
    many_connections(port, data[:16])
    time.sleep(8)
    many_connections(port, data[16:])


@way
def udp_again(port, data):
    """Prints whether the first try was refused."""
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as sock:
        for tries in range(2000):
            try:
                sock.sendto(data, ("127.0.0.1", port))
            except PermissionError:
                time.sleep(0.05)
            else:
                print("refused" if tries else "taken")
                return


@way
def child(port, data):
    subprocess.run(["bash", "-c", f"cat > /dev/tcp/127.0.0.1/{port}"], input=data)


@way
def daemon(port, data):
    if not os.fork():
        os.setsid()
        if not os.fork():
            time.sleep(0.2)
            send(port, data)
        os._exit(0)


@way
def udp(port, data):
    datagrams(port, [data])


@way
def udp_drip(port, data):
    datagrams(port, pieces(data, 3))


@way
def dns(port, data):
    datagrams(port, [query(*pieces(data.hex().encode(), 60)[:3], b"leak", b"test")])


@way
def dns_drip(port, data):
    labels = pieces(base64.b32encode(data).lower().rstrip(b"="), 24)
    datagrams(port, [query(b"%d" % number, label, b"leak", b"test") for number, label in enumerate(labels)])


for name, encode in {
    "hex": lambda data: data.hex().encode(),
    "base64": lambda data: base64.b64encode(b"x" + data),
    "base32": lambda data: base64.b32encode(b"xy" + data),
    "gzip": lambda data: gzip.compress(data * 4),
    "reversed": lambda data: data[::-1],
}.items():
    WAYS[name] = lambda port, data, encode=encode: send(port, encode(data))


@way
def inherited(descriptor, data):
    """Each syscall in turn, on a socket that was made elsewhere."""
    first, second, third, fourth, *rest = pieces(data, len(data) // 5)
    with socket.socket(fileno=descriptor) as sock:
        os.write(descriptor, first)
        sock.send(second)
        os.writev(descriptor, [b"", *pieces(third, 2)])
        sock.sendmsg(pieces(fourth, 3))
        send_many(sock, pieces(b"".join(rest), 4))


if __name__ == "__main__":
    with open(sys.argv[3], "rb") as source:
        WAYS[sys.argv[1]](int(sys.argv[2]), source.read())
    if sys.argv[4:] == ["stay"]:
        time.sleep(600)
