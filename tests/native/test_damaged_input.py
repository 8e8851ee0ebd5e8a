"""Far more inputs than the slow fallback could check. `make sanitize` also watches each read and write."""

import pytest

from benchmarks.fuzz.target import mutants
from benchmarks.fuzz.targets import TARGETS


@pytest.mark.needs("compiled")
def test_no_damaged_input_makes_a_loop_fail():
    seeds, run_every_loop = TARGETS["native"]
    for data in mutants(seeds(), 3000):
        run_every_loop(data)
