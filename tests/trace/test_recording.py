import base64
import json
import resource
import shutil
import signal
import stat
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import get_args

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from interlock.model.decision import Decision
from interlock.model.errors import InterlockError
from interlock.model.events import Event, Loss, McpMessage, ServerStart
from interlock.system.bundled import bundled
from interlock.trace.keys import KEY_VARIABLE, Keyring, recording_key
from interlock.trace.reader import read_trace
from interlock.trace.recorder import Recorder
from interlock.trace.session import Problem
from tests.support.command import interlock
from tests.support.traces import KEY, found, leak, plain, record, report, save

TEXT = st.text(st.characters(exclude_categories=()) | st.sampled_from("\ud800\udfff\n"), max_size=8)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**70), 2**70) | st.floats(allow_nan=False) | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=8,
)


def load(path):
    [pending] = read_trace(path)
    return pending.load(Keyring())


def written(folder, events):
    recorder = Recorder(folder, "s")
    for number, event in enumerate(events, 1):
        recorder.write(event, Decision(number))
    recorder.close()
    return recorder.path


def carrying(value):
    return McpMessage(server="s", to="server", message={"value": value})


@settings(max_examples=60)
@given(JSON, TEXT)
def test_any_json_comes_back_unchanged(value, name):
    events = [carrying(value), ServerStart(server=name, env={name: name})]
    with tempfile.TemporaryDirectory() as folder:
        assert load(written(Path(folder), events)).events == events


def test_an_integer_of_thousands_of_digits_comes_back(tmp_path):
    events = [carrying([-(10**5000), 2**64, 2**64 - 1])]
    assert load(written(tmp_path, events)).events == events


def test_a_message_too_deep_to_pack_is_recorded_as_lost(tmp_path):
    deep = []
    for _ in range(50_000):
        deep = [deep]
    events = load(written(tmp_path, [carrying(deep), carrying(1)])).events
    assert events == [Loss(where="recorder", count=1), carrying(1)]


def test_only_order_time_type_verdict_and_action_are_readable(tmp_path, interlock_home):
    path = record(tmp_path, leak())
    lines = [json.loads(line) for line in path.read_text().splitlines()]
    assert KEY.encode() not in b"".join(base64.b64decode(line.pop("sealed")) for line in lines[1:])
    findings = [{"verdict": "EXFIL", "action": "prevented"}]
    assert lines[6] == {"n": 6, "t": 5.0, "type": "mcp", "findings": findings}
    assert {stat.S_IMODE(file.stat().st_mode) for file in (path, *interlock_home.glob("keys/*"))} == {0o600}


def test_lines_fit_the_schema_and_the_schema_fits_the_events(tmp_path):
    schema = json.loads(bundled("schemas", "trace.schema.json").read_text())
    for line in (record(tmp_path, leak()).read_bytes() + plain("p", "gap", leak())).splitlines():
        jsonschema.validate(json.loads(line), schema)
    for kind in get_args(Event):
        assert set(schema["$defs"][kind.__name__]["properties"]) == {"type", *kind.__struct_fields__}


@pytest.mark.parametrize(
    "tamper",
    [
        lambda lines: lines[:3] + lines[4:],
        lambda lines: lines[:3] + lines[2:],
        lambda lines: [*lines[:2], lines[3], lines[2], *lines[4:]],
        lambda lines: [line.replace(b"prevented", b"allowed_monitor") for line in lines],
        lambda lines: [line.replace(b'"t":2.0', b'"t":2.5') for line in lines],
        lambda lines: [*lines[:2], lines[2][:-20] + b"AAAA" + lines[2][-16:], *lines[3:]],
        lambda lines: [*lines, lines[-1]],
        lambda lines: [*lines[:-1], b'{"t":9,"type":"skipped"}\n'],
    ],
    ids=["removed", "repeated", "swapped", "action", "time", "ciphertext", "after the end", "plain line"],
)
def test_tampering_shows(tmp_path, tamper):
    path = record(tmp_path, leak())
    problem = load(save(path, *tamper(path.read_bytes().splitlines(keepends=True))))
    assert isinstance(problem, Problem)
    assert "damaged" in problem.message


def test_respacing_the_json_is_not_tampering(tmp_path):
    path = record(tmp_path, leak())
    lines = (json.dumps(json.loads(line), sort_keys=True) + "\r\n" for line in path.read_text().splitlines())
    assert load(save(tmp_path / "respaced", *lines)).events == load(path).events


def test_a_cut_at_any_byte_loses_only_that_line_and_warns(tmp_path):
    whole = written(tmp_path, [carrying(1), carrying(2)]).read_bytes()
    *before, second, _ = whole.splitlines(keepends=True)
    for length in range(len(second) - 1):
        session = load(save(tmp_path / "cut", *before, second[:length]))
        assert session.events == [carrying(1)]
        assert [problem.incomplete for problem in session.problems] == [False]


def test_a_line_that_found_no_room_is_written_once_there_is_some(tmp_path):
    recorder = Recorder(tmp_path, "s")
    recorder.write(carrying(1), Decision(1))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    assert signal.getsignal(signal.SIGXFSZ) == signal.SIG_IGN
    resource.setrlimit(resource.RLIMIT_FSIZE, (recorder.path.stat().st_size + 50, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            recorder.write(carrying(2), Decision(2))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert load(recorder.path).events == [carrying(1)]
    recorder.write(carrying(3), Decision(3))
    recorder.close()
    assert load(recorder.path).events == [carrying(1), carrying(2), carrying(3)]


def test_sessions_with_one_id_get_their_own_files_inside_the_folder(tmp_path):
    paths = {record(tmp_path, [], "../same") for _ in range(3)}
    assert len(paths) == 3
    assert {path.parent for path in paths} == {tmp_path}


def test_racing_first_recordings_agree_on_a_key():
    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(lambda _: bytes(recording_key()), range(8)))) == 1


def test_a_host_with_the_public_key_records_but_cannot_read(tmp_path, monkeypatch, interlock_home):
    assert interlock("trace", "keygen", "--output", tmp_path / "vault").returncode == 0
    monkeypatch.setenv(KEY_VARIABLE, str(shutil.copy(tmp_path / "vault" / "trace.pub", tmp_path)))
    path = record(tmp_path / "traces", leak())
    assert not interlock_home.exists()
    refused = interlock("replay", path)
    assert refused.returncode == 2
    assert refused.stderr.count("\n") == 1
    assert "private key" in refused.stderr
    assert found(report(path, "--key", tmp_path / "vault")["sessions"][0]) == [(6, "EXFIL", "prevented")]


def test_a_mistyped_key_path_makes_no_new_key(tmp_path, monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, str(tmp_path / "nowhere"))
    with pytest.raises(InterlockError, match="nowhere"):
        Recorder(tmp_path, "s")


def test_keygen_never_replaces_a_key(interlock_home):
    first = bytes(recording_key())
    (interlock_home / "keys" / "trace.pub").unlink()
    assert "Kept" in interlock("trace", "keygen").stdout
    assert bytes(recording_key()) == first
