"""Measure replay and recording: `python benchmarks/replay.py FOLDER`, a folder of *.jsonl.gz traces.

Each figure is the least CPU time of several runs of the installed command, start-up included, on one core.
It exits 1 if a target is missed.
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from interlock.model.decision import Decision
from interlock.model.events import McpMessage
from interlock.policy.catalog import load_catalog
from interlock.taint.samples import sample
from interlock.trace.recorder import Recorder

INTERLOCK = str(Path(sys.executable).with_name("interlock"))
SWEEP = "content_bind_min_len=8,12,16,20,24,32,48,64"
UNZIP_AND_PARSE = """
import gzip, json, sys
for name in sys.argv[1:]:
    for line in gzip.open(name):
        json.loads(line)
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def measure(command: list[str], runs: int) -> Cost:
    costs = []
    for _ in range(runs):
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            sys.exit(f"{' '.join(command[:2])} exited with {process.returncode}")
        peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        costs.append(Cost(usage.ru_utime + usage.ru_stime, peak_bytes / 1e6))
    return min(costs)


def recording_microseconds(folder: Path, text_bytes: int, events: int) -> float:
    params = {"name": "write", "arguments": {"text": "some text\n" * (text_bytes // 10)}}
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    event, decision = McpMessage(t=1.5, server="files", to="server", message=message), Decision(1)
    recorder = Recorder(folder, "benchmark")
    started = time.process_time()
    for _ in range(events):
        recorder.write(event, decision)
    spent = time.process_time() - started
    recorder.close()
    return spent / events * 1e6


def compare(title: str, cost: Cost, base: Cost, limit: float) -> bool:
    ratio = cost.seconds / base.seconds
    print(f"{title}: {cost.seconds:.2f} s / {base.seconds:.2f} s = {ratio:.2f} (target: at most {limit})")
    return ratio <= limit


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    traces = [str(path) for path in sorted(options.folder.glob("*.jsonl.gz"))]
    if not traces:
        parser.error(f"{options.folder} holds no *.jsonl.gz traces")
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        os.environ["INTERLOCK_HOME"] = str(scratch / "home")
        print(f"Recording a small event: {recording_microseconds(scratch, 100, 20_000):.1f} us")
        print(f"Recording a 500 KB event: {recording_microseconds(scratch, 500_000, 100):.0f} us")

        # With no secret to look for, replay would skip most of its work.
        dotenv, tenfold = scratch / ".env", scratch / "tenfold.jsonl.gz"
        kinds, rng = ("stripe-key", "github-token", "aws-access-key"), random.Random(0)
        dotenv.write_text(
            "".join(f"KEY_{n}={sample(load_catalog(), kind, rng)}\n" for n, kind in enumerate(kinds))
        )
        tenfold.write_bytes(b"".join(Path(trace).read_bytes() for trace in traces) * 10)
        replay = [INTERLOCK, "replay", "--policy=default", "--jobs=1", "--format=json", f"--secrets={dotenv}"]

        parsing = measure([sys.executable, "-c", UNZIP_AND_PARSE, *traces], options.runs)
        once = measure([*replay, *traces], options.runs)
        swept = measure([*replay, *traces, "--sweep", SWEEP], options.runs)
        ten_times = measure([*replay, str(tenfold)], 1)
    met = [
        compare("Replay / unzipping and parsing", once, parsing, 50),
        compare("A sweep of eight values / one replay", swept, once, 2),
        compare("Ten times the traces / one replay", ten_times, once, 11),
    ]
    print(f"Peak memory: {once.megabytes:.0f} MB, and {ten_times.megabytes:.0f} MB for ten times the traces")
    sys.exit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
