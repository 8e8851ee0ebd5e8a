import subprocess
import time

import pytest

from tests.support.command import INTERLOCK
from tests.support.hosts import WebHost
from tests.support.secrets import make_secret


def soon(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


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
    """It is in the project's .env."""
    value = make_secret("stripe-key")
    network.write(".env", f"STRIPE_SECRET_KEY={value}\n")
    return value


@pytest.fixture
def stranger(network):
    return WebHost(network.listen("stranger.example", 443), network.tls("stranger.example"))
