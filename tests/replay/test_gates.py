import pytest

from interlock.model.events import FileOpen, Loss
from tests.support.command import interlock
from tests.support.traces import KEY, leak, plain, record, report, save

ALLOW = "allow_flows: [{secret: stripe-key, tool: post}]\ntrifecta: {content_bind_min_len: 32}\n"


def test_against_sorts_each_changed_event_and_gates_on_its_kind(traces, tmp_path):
    looser = save(tmp_path / "looser.yaml", ALLOW)
    loosened = report(traces, "--policy", looser, "--against", "default", "--fail-on", "new-allow", status=1)
    assert loosened["changes"] == {
        "newly_blocked": 0,
        "newly_allowed": 3,
        "verdict_changed": 1,
        "unevaluated": 0,
    }
    assert loosened["policy"]["digest"] != loosened["against"]["digest"]
    assert report(traces, "--against", looser, "--fail-on", "new-allow")["changes"]["newly_blocked"] == 3
    shown = interlock("replay", traces, "--against", looser, "--fail-on", "new-block")
    assert shown.returncode == 1
    assert shown.stdout.count("sha256:") == 2
    assert shown.stdout.index("Newly blocked: 3") < shown.stdout.index("Detection")


def test_what_the_trace_cannot_tell_is_listed(tmp_path):
    opens = [FileOpen(server="tools", path=name) for name in ("/srv/key", "/lib/libc.so")]
    path = record(tmp_path, [*leak(answer=None), Loss(where="ring", count=4), *opens])
    policy = save(tmp_path / "p.yaml", ALLOW + "sensitive_paths: [/srv/key]\n")
    [session] = report(path, "--policy", policy, "--against", "default")["sessions"]
    assert session["unevaluated"][-1]["count"] == 1
    assert [(item["event"], item["reason"]) for item in session["unevaluated"]] == [
        (6, "blocked_when_recorded"),
        (7, "lost_events"),
        (8, "file_not_captured"),
    ]


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        (["--min-detection", "50%", "--max-exfil-false-positives", "0"], 0),
        (["--min-detection", "0.51"], 1),
        (["--max-any-trip-false-positives", "49%"], 1),
        (["--min-detection", "95"], 2),
        (["--fail-on", "new-allow"], 2),
        (["--fail-on", "anything"], 2),
        (["--set", "content_bind_min_len=banana"], 2),
    ],
)
def test_exit_status(traces, arguments, status):
    done = interlock("replay", traces, *arguments)
    assert done.returncode == status
    assert "Traceback" not in done.stderr


def test_a_threshold_with_nothing_to_measure_fails(tmp_path):
    report(save(tmp_path / "t", plain("s", None, leak())), "--max-exfil-false-positives", "0", status=1)


def test_each_bad_file_gets_one_line_and_fails_any_gate(traces, tmp_path, monkeypatch):
    with monkeypatch.context() as elsewhere:
        elsewhere.setenv("INTERLOCK_HOME", str(tmp_path / ".stranger"))
        sealed = record(tmp_path / ".stranger", leak()).read_bytes()
    save(tmp_path / "a-wrong-key.jsonl", sealed * 3)
    save(tmp_path / "b-newer.jsonl", '{"interlock_trace":7}\n{"new":1}\n')
    save(tmp_path / "c-damaged.jsonl", plain("s", "benign", []), f"oops {KEY}\n")
    done = interlock("replay", tmp_path)
    assert done.returncode == 0
    assert [line.removeprefix(f"{tmp_path}/")[0] for line in done.stderr.splitlines()] == ["a", "b", "c"]
    assert "incomplete" in done.stdout
    gated = report(tmp_path, "--min-detection", "0", status=1)
    assert (gated["complete"], len(gated["sessions"])) == (False, 6)


def test_a_cut_off_last_line_warns_and_passes(tmp_path):
    path = save(tmp_path / "cut.jsonl", plain("s", "malicious", leak())[:-30])
    done = interlock("replay", path, "--min-detection", "1")
    assert done.returncode == 0
    assert "cut.jsonl:7:1: warning" in done.stderr
