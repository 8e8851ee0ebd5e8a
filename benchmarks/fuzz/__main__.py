"""Fuzz one parser with atheris: `python -m benchmarks.fuzz TARGET [LIBFUZZER FLAGS]`.

It runs for a minute unless told otherwise. A failing input is saved under build/fuzz/; name that file after
the target to run it alone.
"""

import os
import sys
import tempfile
from pathlib import Path

import atheris

from benchmarks.fuzz.target import MAX_INPUT_BYTES


def main(name="", *flags):
    with atheris.instrument_imports(include=["interlock"], enable_loader_override=False):
        from benchmarks.fuzz.targets import TARGETS

        if name not in TARGETS:
            sys.exit(f"Name one of: {', '.join(TARGETS)}.")
        folder = Path("build", "fuzz", name)
        (corpus := folder / "corpus").mkdir(parents=True, exist_ok=True)
        for number, seed in enumerate(TARGETS[name].seeds()):
            (corpus / f"seed-{number}").write_bytes(seed)
            # Brings in whatever is imported late, while imports are still instrumented.
            TARGETS[name].check(seed)
    defaults = ["-max_total_time=60", "-timeout=30", f"-max_len={MAX_INPUT_BYTES}", "-print_final_stats=1"]
    inputs = [] if any(not flag.startswith("-") for flag in flags) else [str(corpus)]
    atheris.Setup([name, *defaults, f"-artifact_prefix={folder}/", *flags, *inputs], TARGETS[name].check)
    atheris.Fuzz()


with tempfile.TemporaryDirectory() as home:
    os.environ["INTERLOCK_HOME"] = home
    main(*sys.argv[1:])
