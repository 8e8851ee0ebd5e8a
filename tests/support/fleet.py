"""A real Valkey server, and replicas of `interlock run` that share nothing but that server and a key."""

import contextlib
import json
import os
import socket
import subprocess
import urllib.error
import urllib.request

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from tests.support.client import proxied, wait_until
from tests.support.secrets import make_secret
from tests.support.servers import entry, fixture, write_policy
from tests.support.web import HttpClient, free_port

SERVER = os.environ.get("INTERLOCK_TEST_STORE", "valkey-server")
FLEET_KEY = make_secret("bearer-token", "fleet") + make_secret("bearer-token", "key")
PASSWORD = make_secret("bearer-token", "store").replace("/", "").replace("+", "")


def token_of(caller):
    return make_secret("bearer-token", f"caller {caller}")


def is_open(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Store:
    """It keeps nothing on disk unless it is told to SAVE."""

    def __init__(self, folder, *options):
        self.port = free_port()
        self.url = f"redis://:{PASSWORD}@127.0.0.1:{self.port}"
        self.client = redis.Redis("127.0.0.1", self.port, password=PASSWORD, retry=Retry(NoBackoff(), 1))
        self._argv = [SERVER, "--bind", "127.0.0.1", "--port", self.port, "--save", "", "--dir", folder]
        self._argv += ["--requirepass", PASSWORD, *options]

    def __enter__(self):
        self.process = subprocess.Popen(list(map(str, self._argv)), stdout=subprocess.DEVNULL)
        wait_until(lambda: is_open(self.port))
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        self.client.close()

    start, kill = __enter__, __exit__

    def settle(self):
        """As if it had long been in use, so that its first members need not wait for others' copies."""
        state = {"epoch": "first", "run": self.client.info("server")["run_id"], "count": 0}
        self.client.hset("interlock:{default}:state", mapping=state)


class Replica:
    def __init__(self, folder, url, received, callers, *arguments, key=FLEET_KEY, **policy):
        folder.mkdir()
        self.folder, self.home, self.callers = folder, folder / "home", list(callers)
        self.port, self.health_port = free_port(), free_port()
        self.url = f"http://127.0.0.1:{self.port}/mcp"
        self.env = os.environ | {"INTERLOCK_HOME": str(self.home), "STORE_URL": url, "FLEET_KEY": key}
        self.policy = {
            "servers": [entry("tools", fixture("--log", received), startup_timeout="5m")],
            "metrics": {"listen": f"127.0.0.1:{self.health_port}"},
            **policy,
            "scope": {"store": "${STORE_URL}", "key": "${FLEET_KEY}", **policy.get("scope", {})},
        }
        self._arguments, self.proxy = arguments, None
        self.write_policy()

    def write_policy(self):
        # Not in variables: each caller's session would take time to learn all of those as secrets.
        tokens = [{"name": caller, "token": token_of(caller)} for caller in self.callers]
        transport = {"mode": "http", "listen": f"127.0.0.1:{self.port}", "tokens": tokens}
        self.policy_path = write_policy(self.folder, transport=transport, **self.policy)

    def start(self):
        self.proxy = proxied(
            "--policy", self.policy_path, "--confine", "none", *self._arguments, env=self.env, cwd=self.folder
        )
        return self

    def wait(self):
        wait_until(lambda: "Listening on" in self.proxy.stderr or self.proxy.process.poll() is not None)
        assert "Listening on" in self.proxy.stderr, self.proxy.stderr
        return self

    def wait_until_ready(self):
        wait_until(lambda: self.health()[0] == 200)

    def kill(self):
        self.proxy.process.kill()
        self.proxy.__exit__()

    def stop(self):
        if self.proxy:
            self.proxy.process.terminate()
            self.proxy.__exit__()

    def client(self, caller):
        return HttpClient(self.url, token_of(caller))

    def health(self, path="/healthz"):
        try:
            response = urllib.request.urlopen(f"http://127.0.0.1:{self.health_port}{path}", timeout=60)
        except urllib.error.HTTPError as error:
            response = error
        with response:
            return response.status, response.read().decode()

    def records(self, kind):
        records = map(json.loads, (self.home / "audit.jsonl").read_text().splitlines())
        return [record for record in records if record["type"] == kind]


class Fleet(contextlib.ExitStack):
    def __init__(self, folder, *store_options):
        super().__init__()
        self.folder, self.replicas = folder, []
        self.received = folder / "received.jsonl"
        """All that any replica's servers were sent."""
        self.store = self.enter_context(Store(folder, *store_options))
        self.store.settle()

    def add(self, *arguments, callers=("alice", "bob"), url=None, **policy):
        folder = self.folder / f"replica-{len(self.replicas)}"
        replica = Replica(folder, url or self.store.url, self.received, callers, *arguments, **policy)
        self.replicas.append(replica)
        self.callback(replica.stop)
        return replica

    def start(self, count, *arguments, **settings):
        return [
            replica.wait() for replica in [self.add(*arguments, **settings).start() for _ in range(count)]
        ]

    def secret_file(self, seed):
        """Its path, and the secret in it."""
        path, secret = self.folder / f"{seed}.env", make_secret("github-token", seed)
        path.write_text(f"GITHUB_TOKEN={secret}\n")
        return str(path), secret
