import pytest

from benchmarks.stress import explosions, oddities
from benchmarks.stress.costly import COSTLY
from benchmarks.stress.secrecy import RULES
from tests.support.conversation import Conversation


def test_nothing_built_to_explode_causes_a_fault(tmp_path):
    """Small, so this is about faults. The benchmark measures growth."""
    names = [name for name in COSTLY if "bomb" not in name and "packed" not in name]
    values = {name: COSTLY[name](400) for name in names}
    places = ("command", "result", "sent on")
    costs, _ = explosions.play(tmp_path, "strict", values, places, explosions.MAX_SECONDS)
    assert len(costs) == len(places) * len(names)


@pytest.mark.parametrize(
    ("name", "size", "places"),
    [
        ("reversed gzip headers", 2_000_000, ("beside a leak",)),
        ("damaged bombs", 500_000, ("beside a leak",)),
        ("combining marks", 1_000_000, ("result", "sent on")),
        ("backslashes in many keys", 2_000_000, ("result",)),
        ("paths with marks", 2_000_000, ("arguments",)),
        ("many foreign hosts", 1_000_000, ("arguments",)),
        ("many names for a recipient", 200_000, ("arguments",)),
        ("a long working folder", 2_000_000, ("arguments",)),
        ("many names for a command", 200_000, ("arguments",)),
        ("commands and variables", 1_000_000, ("arguments",)),
    ],
)
def test_what_would_take_minutes_if_it_were_quadratic_ends_within_the_cap(tmp_path, name, size, places):
    explosions.play(tmp_path, "strict", {name: COSTLY[name](size)}, places, explosions.MAX_SECONDS)


@pytest.mark.parametrize(("policy", "action"), [("default", "prevented"), ("strict", "prevented")])
def test_a_bomb_is_a_finding_under_a_cap_on_memory(tmp_path, policy, action):
    bomb = {"bomb": COSTLY["bomb in a bomb"](100_000)}
    _, told = explosions.play(tmp_path, policy, bomb, ("path",), explosions.MAX_SECONDS)
    assert f"UNCHECKED {action}" in told


def test_two_objections_to_a_name_that_no_policy_can_spell_cause_no_fault():
    decision = Conversation(extends=["strict"], rules=RULES).call(
        "a\ud800", {"path": "~/.ssh/\udc00", "x": "y"}
    )
    assert [finding.rule for finding in decision.findings] == ["paths"]


def test_odd_messages_cause_no_fault(tmp_path):
    assert oddities.drill(tmp_path, 300, extends=["strict"])["replies"] > 200
