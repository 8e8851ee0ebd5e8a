import pytest

from benchmarks.fuzz.target import mutants
from benchmarks.fuzz.targets import TARGETS

FEWER = {"engine": 10, "fallback": 30, "policy": 60, "decoders": 60}


@pytest.mark.parametrize("name", TARGETS)
def test_damaged_input_gets_a_result_or_a_clean_refusal(name):
    seeds, check = TARGETS[name]
    for data in mutants(seeds(), FEWER.get(name, 200)):
        check(data)
