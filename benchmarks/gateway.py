"""What the gateway adds to a request, as a multiple of what mitmdump adds while it inspects nothing.

    sudo python benchmarks/gateway.py [--rounds N] [--mitmdump PATH]

One client runs three times in the test network: directly, through mitmdump, and inside `interlock exec` with
default settings and secrets to guard. The three take turns, and no body is repeated. Exits 1 if a ratio is
over its target.
"""

import argparse
import http.client
import itertools
import json
import os
import random
import socket
import ssl
import statistics
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SITE, MODEL = "site.example", "api.anthropic.com"
MITMDUMP_PORT = 8080
MEBIBYTE = 1024 * 1024
CASES = {
    "1 KB request on an open connection": ("request", 100, 0.6),
    "a new connection": ("connection", 20, 0.75),
    "100 MB download": ("download", 1, 1.0),
    "one more turn of a 500 KB chat": ("turn", 5, 1.5),
}
"""The client's method, how often it runs in a round, and the target."""


class Client:
    """Each case makes what it will send, and returns the seconds that the exchange took."""

    def __init__(self, through_mitmdump: bool) -> None:
        self._through_mitmdump = through_mitmdump
        self._context = ssl.create_default_context()
        self._random = random.Random(0)
        self._words = Path(os.__file__).read_text().split()
        self._site, self._model = self._open(SITE), self._open(MODEL)
        self._chat = [self._message(number) for number in range(250)]

    def _open(self, host: str) -> http.client.HTTPSConnection:
        if not self._through_mitmdump:
            return http.client.HTTPSConnection(host, context=self._context)
        connection = http.client.HTTPSConnection("127.0.0.1", MITMDUMP_PORT, context=self._context)
        connection.set_tunnel(host)
        return connection

    def _text(self, size: int) -> str:
        return " ".join(self._random.choices(self._words, k=size // 4))[:size]

    def _message(self, number: int) -> dict[str, str]:
        return {"role": ("user", "assistant")[number % 2], "content": self._text(2000)}

    def _timed(
        self, connection: http.client.HTTPSConnection, path: str, body: object, status: int = 200
    ) -> float:
        data, began = json.dumps(body).encode(), time.perf_counter()
        connection.request("POST", path, data, {"Content-Type": "application/json"})
        response = connection.getresponse()
        while response.read(MEBIBYTE):
            pass
        assert response.status == status, response.reason
        return time.perf_counter() - began

    def request(self) -> float:
        return self._timed(self._site, f"/notes/{self._random.randrange(10**6)}", {"text": self._text(1000)})

    def connection(self) -> float:
        self._site.close()
        return self.request()

    def download(self) -> float:
        return self._timed(self._site, "/download", {})

    def turn(self) -> float:
        self._chat += [self._message(0), self._message(1)]
        return self._timed(self._model, "/v1/messages", {"model": "any", "messages": self._chat})

    def leak(self) -> float:
        return self._timed(self._open(SITE), "/", Path(".env").read_text(), 403)


def run_client(through_mitmdump: bool) -> None:
    client = Client(through_mitmdump)
    for line in sys.stdin:
        print(getattr(client, line.strip())(), flush=True)


def measure(rounds: int, mitmdump: Path) -> dict[str, dict[str, float]]:
    sys.path.insert(0, str(ROOT))
    from tests.support.client import wait_until
    from tests.support.command import INTERLOCK
    from tests.support.hosts import Reply, WebHost
    from tests.support.network import BUNDLE, Network
    from tests.support.secrets import make_dotenv

    def answer(asked):
        for host in hosts:
            del host.requests[:], host.received[:]
        if asked.target != "/download":
            return Reply(b'{"ok": true}', headers={"content-type": "application/json"})
        return Reply(itertools.repeat(noise, 100), headers={"content-length": str(100 * MEBIBYTE)})

    def ask(client, method):
        print(method, file=client.stdin, flush=True)
        return float(client.stdout.readline())

    noise, network = random.randbytes(MEBIBYTE), Network()
    try:
        hosts = [WebHost(network.listen(name, 443), network.tls(name), answer) for name in (SITE, MODEL)]
        network.write(".env", make_dotenv()[0])
        settings = (f"ssl_verify_upstream_trusted_ca={BUNDLE}", "stream_large_bodies=1m")
        network.popen([mitmdump, "-q", f"-p{MITMDUMP_PORT}", *(f"--set={each}" for each in settings)])
        wait_until(lambda: network.socket(socket.AF_INET).connect_ex(("127.0.0.1", MITMDUMP_PORT)) == 0)
        program = [sys.executable, __file__, "--client"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        trust = {"SSL_CERT_FILE": network.home / ".mitmproxy/mitmproxy-ca-cert.pem"}
        wait_until(trust["SSL_CERT_FILE"].exists)  # it listens before it has written this
        clients = {
            "direct": network.popen([*program, "direct"], **pipes),
            "mitmdump": network.popen([*program, "mitmdump"], env=trust, **pipes),
            "interlock": network.popen([INTERLOCK, "exec", "--", *program, "direct"], **pipes),
        }
        ask(clients["interlock"], "leak")  # if that is not refused, the speed means nothing
        medians = {}
        for case, (method, count, _) in CASES.items():
            seconds = {name: [] for name in clients}
            for _, (name, client) in itertools.product(range(rounds), clients.items()):
                seconds[name] += [ask(client, method) for _ in range(count)]
            medians[case] = {name: statistics.median(each) for name, each in seconds.items()}
        return medians
    finally:
        network.close()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--mitmdump", type=Path, default=ROOT / ".tools/mitmproxy/bin/mitmdump")
    parser.add_argument("--client", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.client:
        run_client(options.client == "mitmdump")
        return 0
    if os.geteuid() or not options.mitmdump.exists():
        sys.exit("This needs root, to build the test network, and mitmdump: run `make .tools/mitmproxy`.")
    print(f"{'ms':<36}{'direct':>9}{'mitmdump adds':>15}{'Interlock adds':>16}{'ratio':>7}{'target':>8}")
    missed = False
    for case, median in measure(options.rounds, options.mitmdump.resolve()).items():
        direct, target = median["direct"] * 1000, CASES[case][2]
        theirs, ours = (median[name] * 1000 - direct for name in ("mitmdump", "interlock"))
        print(f"{case:<36}{direct:>9.2f}{theirs:>15.2f}{ours:>16.2f}{ours / theirs:>7.2f}{target:>8}")
        missed |= ours / theirs > target
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
