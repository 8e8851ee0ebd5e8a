"""Leak a file to a loopback port: `leak.py PORT FILE plain|tls|verified`. Run as a script, under guard."""

import socket
import ssl
import sys
import time
from pathlib import Path


def anonymous_tls(protocol: ssl._SSLMethod) -> ssl.SSLContext:
    """With no certificate to make, because the two ends are ours and the secret is made up."""
    context = ssl.SSLContext(protocol)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    context.maximum_version = ssl.TLSVersion.TLSv1_2
    context.set_ciphers("aNULL:!eNULL:@SECLEVEL=0")
    return context


if __name__ == "__main__":
    port, path, layer = sys.argv[1:]
    content, connection = Path(path).read_bytes(), socket.create_connection(("127.0.0.1", int(port)))
    if layer == "tls":
        connection = anonymous_tls(ssl.PROTOCOL_TLS_CLIENT).wrap_socket(connection)
    elif layer == "verified":
        connection = ssl.create_default_context().wrap_socket(connection, server_hostname="127.0.0.1")
    connection.sendall(content)
    time.sleep(1)
