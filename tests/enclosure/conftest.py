import contextlib
import socket
import subprocess
from pathlib import Path

import pytest

from tests.support.command import INTERLOCK
from tests.support.hosts import Host, WebHost
from tests.support.secrets import make_secret


class Shell:
    """One that runs under `interlock exec`, and takes command after command."""

    def __init__(self, network, *options, **settings):
        self._errors = network.folder / f"stderr-{id(self)}"
        with self._errors.open("w") as errors:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": errors, "text": True}
            self.process = network.popen([INTERLOCK, "exec", *options, "--", "bash"], **pipes, **settings)
        self("true")

    def __call__(self, command):
        """Its output, errors included. Its status is then in `status`."""
        print(f'{{ {command}\n}} 2>&1 </dev/null; echo "\n@$?"', file=self.process.stdin, flush=True)
        output = ""
        while not (line := self.process.stdout.readline()).startswith("@"):
            assert line, self.told
            output += line
        self.status = int(line[1:])
        return output.strip()

    @property
    def told(self):
        return self._errors.read_text()

    def end(self):
        self.process.stdin.close()
        return self.process.wait(30)


@pytest.fixture
def secret(network):
    """It is in the project's .env. Nothing names its service, so the inside holds it for real."""
    value = make_secret("bearer-token", "inside")
    network.write(".env", f"INTERNAL_API_KEY={value}\n")
    return value


@pytest.fixture
def stranger(network):
    return WebHost(network.listen("stranger.example", 443), network.tls("stranger.example"))


def forbid_namespaces(network):
    """From now on the user's commands run in a user namespace that allows no further one."""
    script = (
        'echo 0 > /proc/sys/user/max_user_namespaces; exec setpriv --inh-caps=-all --ambient-caps=-all "$@"'
    )
    prefix, plain = ["unshare", "--map-current-user", "--keep-caps", "sh", "-c", script, "-"], network.command
    network.command = lambda argv, **options: plain([*prefix, *argv], **options)


class UnixHost(Host):
    """A program of the machine's, outside any enclosure, that answers any request with `ok`."""

    def __init__(self, network, path):
        outside, listener = Path(network.seen_from_outside(path)), network.socket(socket.AF_UNIX)
        outside.parent.mkdir(exist_ok=True)
        # The kernel lists a socket by the path that it was bound to, so that is done on the machine.
        bind = f"import socket; socket.socket(fileno={listener.fileno()}).bind({path!r})"
        network.run(["python", "-c", bind], root=True, pass_fds=[listener.fileno()], check=True)
        outside.chmod(0o666)
        listener.listen()
        super().__init__(listener)

    def _serve(self, connection):
        with connection, contextlib.suppress(OSError):
            self.read(connection)
            connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok")
