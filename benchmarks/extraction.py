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


def time_reads(code: str, size: int, count: int) -> list[float]:
    rng, times, extractor = Random(size), [], None
    for start in range(0, min(len(code) - size, size * count), size):
        keys = [sample(load_catalog(), kind, rng) for kind in ("stripe-key", "bearer-token")]
        text = f"{code[start : start + size]}\nSTRIPE_KEY={keys[0]}\nDB_PASSWORD={keys[1]}\n"
        result = {"content": [{"type": "text", "text": text}], "structuredContent": {"content": text}}
        result = json.loads(json.dumps(result))
        before = time.process_time()
        extractor = extractor or Extractor(load_catalog(), Secrets())
        extractor.extract(result, Source(stream="files/read"))
        times.append(time.process_time() - before)
    return times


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
    for size, count in ((1000, 2000), (500_000, 15)):
        print(f"{size} bytes: median {statistics.median(time_reads(code, size, count)) * 1e6:.0f} us")
    report_taints(f"standard library, {len(code) / 1e6:.0f} MB", [code])
    for folder in sys.argv[1:]:
        for path in sorted(Path(folder).glob("*.jsonl.gz")):
            report_taints(path.name, list(recorded_results(path)))


if __name__ == "__main__":
    main()
