"""What extraction costs and what it taints in harmless text.

    python benchmarks/extraction.py [FOLDER_OF_PLAIN_TRACES]

Times are CPU time, on pieces of Python's standard library that are each read once.
"""

import gzip
import json
import statistics
import sys
import sysconfig
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from random import Random

from interlock.model.policy import Secrets
from interlock.model.values import Json
from interlock.policy.catalog import load_catalog
from interlock.taint.extractor import Extractor
from interlock.taint.samples import sample
from interlock.taint.source import Source


def standard_library() -> str:
    root = Path(sysconfig.get_path("stdlib"))
    files = [path for path in sorted(root.rglob("*.py")) if not {"test", "site-packages"} & set(path.parts)]
    return "".join(path.read_text(errors="ignore") for path in files)


def time_reads(code: str, size: int, count: int, kinds: tuple[str, ...]) -> float:
    """The median, in microseconds, for results that end in a new secret of each kind."""
    rng, times = Random(size), []
    extractor, source = Extractor(load_catalog(), Secrets()), Source(stream="files/read")
    for start in range(0, min(len(code) - size, size * count), size):
        lines = (
            f"\nAPI_KEY_{number}={sample(load_catalog(), kind, rng)}\n" for number, kind in enumerate(kinds)
        )
        text = code[start : start + size] + "".join(lines)
        result = {"content": [{"type": "text", "text": text}], "structuredContent": {"content": text}}
        result = json.loads(json.dumps(result))
        before = time.thread_time()
        extractor.extract(result, source)
        times.append(time.thread_time() - before)
    return statistics.median(times) * 1e6


def recorded_results(path: Path) -> Iterator[Json]:
    with gzip.open(path) as lines:
        for event in map(json.loads, lines):
            if event.get("to") == "client":
                yield event["message"].get("result")


def report_taints(label: str, results: list[Json]) -> None:
    extractor = Extractor(load_catalog(), Secrets())
    before = time.process_time()
    found = {secret.value: secret for item in results for secret in extractor.extract(item, Source()).secrets}
    kinds = dict(Counter(secret.kind for secret in found.values()))
    print(f"{label}: {len(results)} results in {time.process_time() - before:.2f} s, tainted {kinds}")


def main() -> None:
    code = standard_library()
    vendors, mixed = ("stripe-key", "github-token"), ("stripe-key", "bearer-token")
    for size, count, kinds in (
        (2, 2000, ()),
        (1000, 2000, vendors),
        (1000, 2000, mixed),
        (500_000, 15, mixed),
    ):
        print(f"{size} bytes with {list(kinds)}: median {time_reads(code, size, count, kinds):.0f} us")
    report_taints(f"standard library, {len(code) / 1e6:.0f} MB", [code])
    for folder in sys.argv[1:]:
        for path in sorted(Path(folder).glob("*.jsonl.gz")):
            report_taints(path.name, list(recorded_results(path)))


if __name__ == "__main__":
    main()
