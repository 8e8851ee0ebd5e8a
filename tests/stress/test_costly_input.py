import pytest

from benchmarks.stress import explosions, oddities
from benchmarks.stress.costly import COSTLY


def test_nothing_built_to_explode_causes_a_fault(tmp_path):
    """Small, so this is about faults. The benchmark measures growth."""
    names = [name for name in COSTLY if "bomb" not in name and "packed" not in name]
    values = {name: COSTLY[name](400) for name in names}
    costs, _ = explosions.play(tmp_path, "strict", values, ("command", "result"), explosions.MAX_SECONDS)
    assert len(costs) == 2 * len(names)


@pytest.mark.parametrize(("policy", "action"), [("default", "allowed_monitor"), ("strict", "prevented")])
def test_a_bomb_is_a_finding_under_a_cap_on_memory(tmp_path, policy, action):
    bomb = {"bomb": COSTLY["bomb in a bomb"](100_000)}
    _, told = explosions.play(tmp_path, policy, bomb, ("path",), explosions.MAX_SECONDS)
    assert f"UNCHECKED {action}" in told


def test_odd_messages_cause_no_fault(tmp_path):
    assert oddities.drill(tmp_path, 300, extends=["strict"])["replies"] > 200
