import pytest
from msgspec.structs import replace

from interlock.audit.fates import MAX_OPEN_CASES
from interlock.model.decision import Action, Verdict
from interlock.viewer.entries import Interpreter
from tests.viewer.logs import answer, leak, on_socket, other, outcome, question, trip, write

HELD = on_socket(action=Action.PREVENTED)
LOSS = replace(other(Verdict.UNCHECKED, Action.PREVENTED), rule="events-lost")
SUSPICION = other(Verdict.SUSPICIOUS, Action.ALLOWED_MONITOR)


def standing(path, records):
    interpreter = Interpreter()
    lines = write(path, records).read_bytes().splitlines()
    entries = {entry.number: entry for line in lines for entry in interpreter.read(line)}
    return [entry.evidence.fate for entry in entries.values() if entry.evidence]


@pytest.mark.parametrize(
    ("finding", "later", "action", "result", "words"),
    [
        (leak(), [], "prevented", "stopped", "No bytes got out"),
        (leak(bytes_left=12), [], "prevented", "leaked", "12 bytes of the secret had already got out"),
        (leak(action=Action.ALLOWED_MONITOR), [], "allowed_monitor", "leaked", "rotate"),
        (on_socket(), [], "contained_by_kill", "leaked", "does not confirm"),
        (on_socket(), [outcome(9, True, 40)], "contained_by_kill", "leaked", "contained, not prevented"),
        (on_socket(), [outcome(9, False, 40)], "detected_only", "leaked", "kill failed"),
        (HELD, [outcome(9, True, 0)], "prevented", "stopped", "kernel held"),
        (HELD, [outcome(9, True, 7)], "contained_by_kill", "leaked", "got out too"),
        (HELD, [outcome(9, False, 7)], "detected_only", "leaked", "may have sent more"),
        (HELD, [outcome(9, False, 7, "another"), outcome(8, False, 7)], "prevented", "stopped", "No bytes"),
        (LOSS, [], "prevented", "stopped", "Not known"),
        (question(), [], "held_for_approval", "waiting", "no answer"),
        (question(), [answer(9, True)], "approved", "passed", "approved it"),
        (question(), [answer(9, False)], "prevented", "stopped", "not approved"),
        (SUSPICION, [], "allowed_monitor", "passed", "no proof"),
        (other(Verdict.UNCHECKED, Action.ALLOWED_MONITOR), [], "allowed_monitor", "passed", "Not known"),
        (other(Verdict.INJECTION, Action.QUARANTINED), [], "quarantined", "stopped", "withheld"),
        (
            other(Verdict.INJECTION, Action.ALLOWED_MONITOR),
            [],
            "allowed_monitor",
            "passed",
            "reached the agent",
        ),
    ],
)
def test_a_trip_claims_only_what_happened(path, finding, later, action, result, words):
    [fate] = standing(path, [trip(finding), *later])
    assert (fate.action, fate.result) == (action, result)
    assert words in f"{fate.headline} {fate.detail}"


def test_a_question_and_its_refusal_are_one_trip(path):
    records = [trip(question()), answer(9, False), trip(replace(question(), asked=False))]
    assert [fate.result for fate in standing(path, records)] == ["stopped"]


@pytest.mark.parametrize(
    ("rest", "result"),
    [
        ([trip(other(Verdict.VIOLATION, Action.PREVENTED))], "stopped"),
        ([trip(question())], "waiting"),
        ([trip(question()), answer(9, False)], "stopped"),
        ([trip(question()), answer(9, True)], "passed"),
    ],
)
def test_findings_on_one_call_share_its_fate(path, rest, result):
    assert [fate.result for fate in standing(path, [trip(SUSPICION), *rest])] == [result, result]


def test_an_answer_finds_its_question_after_a_flood_of_trips(path):
    flood = (trip(leak(10 + number)) for number in range(MAX_OPEN_CASES + 1))
    assert standing(path, [trip(question()), *flood, answer(9, True)])[0].action == "approved"
