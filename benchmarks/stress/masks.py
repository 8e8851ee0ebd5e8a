"""Agents edit one masked `.env` through kills, a full disk and each other. Needs root."""

import contextlib
import os
import random
import signal
import subprocess
import threading
import time
from pathlib import Path

import psutil

from tests.support.client import wait_until
from tests.support.command import INTERLOCK
from tests.support.network import UID, Network
from tests.support.secrets import make_secret

KEYS = {f"TOKEN_{number}": make_secret("github-token", number) for number in range(3)}
FILLER = "".join(f"SETTING_{number}=on\n" for number in range(600))
"""So that a rewrite spans several pages."""
LAST_LINE = "END=1\n"
START = "".join(f"{name}={value}\n{FILLER}" for name, value in KEYS.items()) + LAST_LINE
MODE = 0o640
EDITS = """
touch begun
while :; do
  n=$((n + 1))
  sed -i "1i N_$n=1" .env && echo $n > saved.new && mv saved.new saved
  text=$(cat .env) && printf '%s\\n' "$text" > draft && mv draft .env
  [ $((n % 5)) = 0 ] && sed -i '2,${/^N_/d}' .env
done
"""
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}


def _check(path):
    text, status = path.read_text(), path.stat()
    assert all(text.count(f"{name}={value}\n{FILLER}") == 1 for name, value in KEYS.items())
    assert text.count(LAST_LINE) == 1
    assert "STANDIN0" not in text
    assert (status.st_mode & 0o7777, status.st_uid) == (MODE, UID)
    return text


@contextlib.contextmanager
def _machine():
    """Gives the real file too, and a count of how often a reader outside has found it whole."""
    with contextlib.closing(Network()) as network:
        options = f"size=256k,uid={UID}"
        network.run(["mount", "-t", "tmpfs", "-o", options, "small", network.work], root=True, check=True)
        network.run(["sh", "-c", "umask 027; cat > .env"], input=START, check=True)
        path, reads, faults = Path(network.seen_from_outside(network.work / ".env")), [0], []
        ended = threading.Event()

        def keep_reading():
            while not ended.wait(0.002):
                try:
                    _check(path)
                except (AssertionError, OSError) as error:
                    faults.append(error)
                reads[0] += 1

        (reader := threading.Thread(target=keep_reading)).start()
        try:
            yield network, path, reads
        finally:
            ended.set()
            reader.join()
        assert not faults, faults[:3]
        for other in (*network.home.rglob("*"), *path.parent.iterdir()):
            is_clean = not other.is_file() or not any(
                key.encode() in other.read_bytes() for key in KEYS.values()
            )
            assert is_clean or other == path, other


def kills(count):
    """Of Interlock, of its keeper, or of all at once. An edit whose rename has returned is in the file."""
    rng = random.Random(1)
    with _machine() as (network, path, reads):
        saved, edits = path.with_name("saved"), 0
        for turn in range(count):
            agent = network.popen([INTERLOCK, "exec", "--", "sh", "-c", f"n={turn * 1000}\n{EDITS}"], **PIPES)
            wait_until(path.with_name("begun").exists)
            time.sleep(rng.uniform(0.05, 0.4))
            family = [psutil.Process(agent.pid), *psutil.Process(agent.pid).children()]
            keepers = [each for each in family if "keeper.py" in " ".join(each.cmdline())]
            for victim in (family[:1], keepers, family)[turn % 3]:
                with contextlib.suppress(psutil.NoSuchProcess):
                    victim.send_signal(signal.SIGKILL)
            agent.communicate()
            last = int(saved.read_text()) if saved.exists() else 0
            assert not last or f"N_{last}=1\n" in _check(path) or f"N_{last + 1}=1\n" in _check(path)
            edits += last % 1000
            saved.unlink(missing_ok=True)
            # What a killed `sed` leaves behind would fill the small disk.
            for leftover in (path.with_name("begun"), *path.parent.glob("sed*")):
                leftover.unlink()
    return {"kills": count, "edits before them": edits, "reads outside, all whole": reads[0]}


def full_disk(turns):
    """The disk fills and empties at random, while an agent appends."""
    rng = random.Random(1)
    with _machine() as (network, path, reads):
        script = 'while read line; do echo "$line" >> .env; echo; done'
        agent, lines = network.popen([INTERLOCK, "exec", "--", "sh", "-c", script], **PIPES), []
        for turn in range(turns):
            with contextlib.suppress(OSError), path.with_name("filler").open("wb", buffering=0) as filler:
                while turn % 3 != 2:
                    filler.write(bytes(4096))
            lines.append(f"N_{turn}={'x' * rng.randrange(1000, 6000)}\n")
            print(lines[-1], end="", file=agent.stdin, flush=True)
            agent.stdout.readline()
            time.sleep(rng.uniform(0, 0.5))
        path.with_name("filler").unlink()
        told = agent.communicate()[1]
        assert "No space left" in told
        assert _check(path) == START + "".join(lines)
    return {"edits, all saved": turns, "reads outside, all whole": reads[0]}


def crowd(agents, lines):
    """All append at once, and so does the user. No agent ever reads a real key."""
    step = "echo A$0_$n=1 >> .env; cat .env >> ~/seen$0; sleep 0.1"
    script = f"echo; read go; for n in $(seq {lines}); do {step}; done"
    with _machine() as (network, path, reads):
        running = []
        for number in range(agents):
            running.append(network.popen([INTERLOCK, "exec", "--", "sh", "-c", script, number], **PIPES))
            assert running[-1].stdout.readline()
        began = time.monotonic()
        for agent in running:
            print(file=agent.stdin, flush=True)
        for number in range(1, lines + 1):
            handle = os.open(path, os.O_WRONLY | os.O_APPEND)
            os.write(handle, f"A{agents}_{number}=1\n".encode())
            os.close(handle)
            time.sleep(0.1)
        told = "".join(agent.communicate()[1] for agent in running)
        seconds = time.monotonic() - began
        assert ".env" not in told, told
        added = _check(path).removeprefix(START).split()
        wanted = [f"A{agent}_{number}=1" for agent in range(agents + 1) for number in range(1, lines + 1)]
        assert sorted(added) == sorted(wanted)
    return {
        "lines, each saved once": len(wanted),
        "seconds": round(seconds, 1),
        "reads outside, all whole": reads[0],
    }
