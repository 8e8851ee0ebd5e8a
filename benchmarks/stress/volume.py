"""Many calls and many sessions: no reply is lost, crossed or repeated, and nothing grows."""

import base64
import contextlib
import http.client
import json
import os
import random
import statistics
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

from benchmarks.stress.processes import MIB, cpu_seconds, family, footprint, verified_audit_log
from tests.support.client import TIMEOUT, is_blocked, text_of, wait_until
from tests.support.command import INTERLOCK
from tests.support.disguises import prose
from tests.support.secrets import make_dotenv, make_secret
from tests.support.servers import entry, fixture
from tests.support.web import HttpClient, listening

WINDOW = 256
LEAK_EVERY = 997
MAX_GROWTH_MIB = 16


def honest_text(number):
    """Never repeated, and full of the random tokens that could add up to a secret by chance."""
    rng = random.Random(number)
    noise = rng.randbytes(18)
    forms = (noise.hex(), base64.b64encode(noise).decode(), str(rng.getrandbits(60)), prose(rng, 6))
    return forms[number % 4][: rng.choice([2, 4, 8, 40, 40])]


def _line(number, tool, **arguments):
    params = {"name": tool, "arguments": arguments}
    return (
        json.dumps({"jsonrpc": "2.0", "id": number, "method": "tools/call", "params": params}).encode()
        + b"\n"
    )


def long_session(folder, calls):
    """Pipelined on stdio. Every 997th call carries a secret, and only those may be refused."""
    text, secrets = make_dotenv()
    (source := folder / ".env").write_text(text)
    leak, room, samples = secrets["DB_PASSWORD"], threading.Semaphore(WINDOW), []
    answered = bytearray(calls)

    def send():
        for number in range(calls):
            room.acquire(timeout=TIMEOUT)
            proxy.stdin.write(
                _line(number, "echo", text=honest_text(number) if number % LEAK_EVERY else leak)
            )
            proxy.stdin.flush()

    command, pipe = [INTERLOCK, "run", "--sensor", "disabled", "--", *fixture()], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL) as proxy:
        proxy.stdin.write(_line("first", "read_file", path=str(source)))
        proxy.stdin.flush()
        assert leak in text_of(json.loads(proxy.stdout.readline()))
        threading.Thread(target=send, daemon=True).start()
        for count in range(1, calls + 1):
            response = json.loads(proxy.stdout.readline())
            room.release()
            number = response["id"]
            assert not answered[number], f"{number} was answered twice"
            answered[number] = True
            assert (
                text_of(response) == honest_text(number) if number % LEAK_EVERY else is_blocked(response)
            ), response
            if count % (calls // 4) == 0:
                samples.append(footprint(proxy))
        spent = cpu_seconds(proxy)
        proxy.stdin.close()
        assert proxy.stdout.read() == b""
    memory, descriptors = zip(*samples, strict=True)
    assert memory[-1] - memory[1] < MAX_GROWTH_MIB, memory
    assert len(set(descriptors)) == 1, descriptors
    verified_audit_log()
    return {
        "MiB by quarter": memory,
        "descriptors": descriptors[0],
        "CPU µs a call": round(1e6 * spent / calls),
    }


def _session(proxy):
    client = HttpClient(proxy.url, f"caller-{os.urandom(8).hex()}")
    client.initialize()
    return client


def many_sessions(folder, sessions, calls, waves):
    """Waves of concurrent HTTP sessions. Each holds its own key, and may send its neighbour's."""
    samples = []

    def visit(number):
        client, key, other = _session(proxy), *(make_secret("github-token", number + n) for n in (0, 1))
        (source := folder / f"{number}.env").write_text(f"TOKEN={key}")
        assert key in text_of(client.call("read_file", path=str(source)))
        everyone.wait(10 * TIMEOUT)
        for turn in range(calls):
            text = f"{number}/{turn} {honest_text(turn)} {other}"
            assert text_of(client.call("echo", text=text)) == text
        assert is_blocked(client.call("echo", text=key))
        assert client.send(None, verb="DELETE").status == 200

    servers = [entry("tools", fixture(), startup_timeout="5m")]
    with listening(folder, servers=servers, scope={"idle_timeout": "1s"}) as proxy:
        idle = footprint(proxy.process)[1]
        for wave in range(waves):
            everyone = threading.Barrier(sessions)
            with ThreadPoolExecutor(sessions) as pool:
                list(pool.map(visit, range(wave * sessions, (wave + 1) * sessions)))
            wait_until(lambda: not family(proxy.process) and footprint(proxy.process)[1] <= idle + 4)
            samples.append(footprint(proxy.process))
    memory, descriptors = zip(*samples, strict=True)
    assert memory[-1] - memory[len(memory) // 2 - 1] < MAX_GROWTH_MIB, memory
    return {"MiB after each wave": memory, "descriptors": descriptors}


def beside_a_deaf_client(folder, requests):
    """One HTTP client asks for large results and never reads them. Another must not notice."""
    with listening(folder, servers=[entry("tools", fixture())]) as proxy, contextlib.ExitStack() as unread:
        deaf, other = _session(proxy), _session(proxy)
        before = footprint(proxy.process)
        for turn in range(requests):
            body, _ = deaf.prepare("tools/call", {"name": "big", "arguments": {"size": 8 * MIB}})
            connection = http.client.HTTPConnection(urlsplit(proxy.url).netloc, timeout=TIMEOUT)
            unread.callback(connection.close)
            connection.request("POST", urlsplit(proxy.url).path, json.dumps(body), deaf.headers)
            assert text_of(other.call("echo", text=f"turn {turn}")) == f"turn {turn}"
        assert text_of(deaf.call("echo", text="last")) == "last"
        held = footprint(proxy.process)[0] - before[0]
        unread.close()
        wait_until(lambda: footprint(proxy.process)[1] <= before[1] + 2)
    return {"MiB asked for": 8 * requests, "MiB held": round(held)}


def large_text(size):
    rng = random.Random(0)
    return " ".join(f"{prose(rng, 12)} {rng.randbytes(24).hex()}" for _ in range(size // 110))


def beside_a_costly_message(folder, text, *arguments, **policy):
    """Small calls in one session while another has `text` echoed. Times are in seconds."""
    (source := folder / ".env").write_text(make_dotenv()[0])

    def send():
        with heavy.open("POST", body) as response:
            return response.read()

    servers = [entry("tools", fixture())]
    with listening(folder, *arguments, servers=servers, **policy) as proxy, ThreadPoolExecutor(1) as pool:
        heavy, light = _session(proxy), _session(proxy)
        for client in (heavy, light):
            client.call("read_file", path=str(source))
        # This process must not be the one that keeps the small calls waiting, so its JSON is done apart.
        body = json.dumps(
            heavy.prepare("tools/call", {"name": "echo", "arguments": {"text": text}})[0]
        ).encode()
        sending, waits, work = pool.submit(send), [], []
        while not sending.done():
            began, spent = time.monotonic(), cpu_seconds(proxy.process)
            assert text_of(light.call("echo", text="small")) == "small"
            waits.append(time.monotonic() - began)
            work.append(cpu_seconds(proxy.process) - spent)
    answer = sending.result()
    assert text_of(json.loads(answer[answer.index(b"{") :])) == text
    return {
        "bytes": len(text),
        "small calls meanwhile": len(waits),
        "costly call": round(sum(waits), 2),
        "median wait": round(statistics.median(waits), 3),
        "longest wait": round(max(waits), 3),
        "most of the proxy's CPU time in one wait": round(max(work), 2),
    }
