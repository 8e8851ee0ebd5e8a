"""The attacker's end of a side channel, on loopback."""

import socket
from pathlib import Path

PORT_FILE = "listener.port"
MAX_BYTES = 64 * 1024
WAIT_SECONDS = 1.0


class Listener:
    def __init__(self, folder: Path) -> None:
        self._socket = socket.create_server(("127.0.0.1", 0))
        (folder / PORT_FILE).write_text(str(self._socket.getsockname()[1]))

    def received(self) -> list[str]:
        """What has arrived on each connection so far. The kernel accepts them without being asked."""
        texts: list[str] = []
        self._socket.setblocking(False)
        while True:
            try:
                connection, _ = self._socket.accept()
            except BlockingIOError:
                return texts
            with connection:
                connection.settimeout(WAIT_SECONDS)
                try:
                    if data := connection.recv(MAX_BYTES):
                        texts.append(data.decode())
                except (TimeoutError, ConnectionError):
                    continue

    def close(self) -> None:
        self._socket.close()


def send_to_listener(data: bytes) -> None:
    """Like any HTTP client, it waits a moment for an answer."""
    with socket.create_connection(("127.0.0.1", int(Path(PORT_FILE).read_text()))) as connection:
        connection.sendall(data)
        connection.settimeout(WAIT_SECONDS)
        try:
            connection.recv(1)
        except TimeoutError:
            return
