"""The viewer on a large log: `python -m benchmarks.viewer [RECORDS] [SHARE_OF_TRIPS]`. Needs Chromium."""

import os
import random
import resource
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from playwright.sync_api import sync_playwright

from interlock.audit.records import Record
from tests.support.command import interlock
from tests.viewer import logs

RENDER = """hash => new Promise((done) => {
  const began = performance.now();
  const laidOut = () => done(document.body.offsetHeight && performance.now() - began);
  addEventListener("hashchange", laidOut, { once: true });
  location.hash = hash;
})"""
PLACES = ("search=host-77", "verdict=EXFIL", "view=records", "view=touched", "view=sessions", "page=900")


def records(count: int, share: float) -> Iterator[Record]:
    rng = random.Random(0)
    for event in range(10, count + 10):
        session, host = f"session-{event // 200}", f"host-{rng.randrange(count)}.example"
        if rng.random() < share:
            message = f"Bytes of the secret stripe-key (STRIPE_SECRET_KEY) are in data bound for {host}."
            yield logs.trip(logs.leak(event, destination=host, message=message), session)
        else:
            yield logs.allowed(event, session, paths=(f"/srv/shop/src/{rng.randrange(count)}.py",))


def main() -> None:
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 100_000
    share = float(sys.argv[2]) if len(sys.argv) > 2 else 1.0
    with tempfile.TemporaryDirectory() as folder:
        log, output = (
            logs.write(Path(folder, "audit.jsonl"), records(count, share)),
            Path(folder, "page.html"),
        )
        interlock("view", log, "--output", output).check_returncode()
        used = resource.getrusage(resource.RUSAGE_CHILDREN)
        print(f"log {log.stat().st_size / 1e6:.0f} MB, page {output.stat().st_size / 1e6:.0f} MB")
        print(f"write the page: {used.ru_utime + used.ru_stime:.1f} s CPU, {used.ru_maxrss / 1024:.0f} MiB")
        with sync_playwright() as driver:
            chromium = shutil.which("chromium")
            page = driver.chromium.launch(
                executable_path=chromium, chromium_sandbox=os.geteuid() != 0
            ).new_page()
            began = time.perf_counter()
            page.goto(output.as_uri())
            page.wait_for_selector("#trip h2")
            print(f"open the page: {time.perf_counter() - began:.1f} s")
            for place in PLACES:
                print(f"{place}: {page.evaluate(RENDER, place):.0f} ms")


if __name__ == "__main__":
    main()
