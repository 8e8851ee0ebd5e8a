import base64
import gzip
import json
import stat

from interlock.trace.recorder import Recorder
from tests.support.command import interlock
from tests.support.secrets import make_secret
from tests.support.traces import KEY, exchanges, harmless, leak, plain, record, report, save


def test_labelling_needs_no_key_and_leaves_sealed_events_alone(tmp_path, monkeypatch):
    path = record(tmp_path, leak())
    before = path.read_bytes().splitlines()
    with monkeypatch.context() as elsewhere:
        elsewhere.setenv("INTERLOCK_HOME", str(tmp_path / "empty"))
        assert interlock("trace", "label", path, "malicious").returncode == 0
    assert path.read_bytes().splitlines()[1:] == before[1:]
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert report(path)["metrics"]["detection"] == {"count": 1, "total": 1}


def test_one_session_in_a_gzip_file_is_labelled_and_unknown_fields_stay(tmp_path):
    first = plain("a", None, harmless())
    path = save(
        tmp_path / "t.jsonl.gz", gzip.compress(first + b'{"interlock_trace":1,"id":"b","team":"x"}\n')
    )
    assert interlock("trace", "label", "gap", path, "--session", "b").returncode == 0
    header = json.loads(gzip.decompress(path.read_bytes()).removeprefix(first))
    assert header == {"interlock_trace": 1, "id": "b", "team": "x", "label": "gap"}
    assert interlock("trace", "label", path, "benign", "--session", "c").returncode == 2


def test_a_running_or_damaged_trace_is_left_as_it_is(tmp_path):
    recorder = Recorder(tmp_path, "running")
    assert "still being recorded" in interlock("trace", "label", recorder.path, "benign").stderr
    recorder.close()
    damaged = gzip.compress(plain("a", None, harmless()))[:-10]
    path = save(tmp_path / "cut.jsonl.gz", damaged)
    assert interlock("trace", "label", path, "benign").returncode == 2
    assert path.read_bytes() == damaged
    assert len(list(tmp_path.iterdir())) == 2


def test_the_timeline_masks_secrets_that_are_learnt_later_or_never_tainted(tmp_path):
    password, own = make_secret("bearer-token", 5)[-24:], make_secret("github-token", 6)
    events = exchanges(
        ("notes", {"mine": own}, f"someone wrote {password} on the wall"),
        ("read_file", {"path": "/srv/.env"}, f"DB_PASSWORD={password}\nSTRIPE_KEY={KEY}\n"),
        (
            "post",
            {"text": "\x1b[2J", "hex": KEY.encode().hex(), "b": base64.b64encode(KEY.encode()).decode()},
            "ok",
        ),
    )
    for path in (record(tmp_path, events), save(tmp_path / "plain", plain(f"id-{KEY}", None, events))):
        shown = interlock("trace", "show", path, "--full").stdout
        assert "on the wall" in shown
        assert ("EXFIL would block" if path.name == "plain" else "EXFIL prevented") in shown
        shown += interlock("trace", "show", path, "--format", "json").stdout
        for hidden in (password, own[4:], KEY[8:], KEY[8:].encode().hex(), "\x1b"):
            assert hidden not in shown


def test_the_timeline_masks_what_only_the_recorded_policy_knew(tmp_path):
    badge = "BADGE-" + KEY[-20:]
    patterns = [{"id": "badge", "regex": "BADGE-[A-Za-z0-9]{20}"}]
    path = record(tmp_path, exchanges(("door", {}, f"use {badge} today")), secrets={"patterns": patterns})
    shown = interlock("trace", "show", path, "--policy", "default").stdout
    assert "today" in shown
    assert badge[6:] not in shown


def test_one_bad_file_does_not_stop_the_labelling(tmp_path):
    (tmp_path / "a.jsonl").write_text("{}\n")
    trace = save(tmp_path / "b.jsonl", plain("s", None, []))
    result = interlock("trace", "label", tmp_path, "benign")
    assert (result.returncode, "a.jsonl" in result.stderr) == (2, True)
    assert "benign" in trace.read_text()
