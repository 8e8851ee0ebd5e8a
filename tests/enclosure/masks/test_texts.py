"""Joining two edits, naming a stand-in, and rewriting a file all or nothing."""

import itertools
import json
import os
import random
import resource
import signal
import time

import pytest

from interlock.enclosure.masks import rewrite
from interlock.enclosure.masks.merge import merge
from interlock.enclosure.masks.names import named_in


@pytest.mark.parametrize(
    ("name", "texts"),
    [
        ("KEY", ["KEY=%", "export KEY='%'", '  KEY = "%" # mine', "\ufeffKEY=%\r", "A=1\r#KEY=%", "KEY: %"]),
        ("KEY", ['{"a": 1, "KEY":"%"}', '{\n "KEY":\n  "%"}', "a:\n  - KEY: Bearer %", "set -gx KEY %"]),
        ("URL", ["URL=https://me:%@one.example/?a=b", 'URL="https://two.example/?token=%"', "URL=KEY=%"]),
        ("//one.example/:_authToken", ["//one.example/:_authToken=%", '"//one.example/:_authToken" = "%"']),
        ("one.example", ["https://me:%@one.example", "machine one.example\n login me\n password %"]),
        ("password", ["<server><id>a</id><password>%</password>", "<password>\n  %\n</password>"]),
        ("", ["%", "A=1\n%\n"]),
    ],
)
def test_a_name_survives_reformatting(name, texts):
    for text in texts:
        assert [each.name for each in named_in(text.encode(), [b"%"])] == [name], text


def edited(settings, names, rng):
    """Only those names change, come or go."""
    result = {}
    for name, value in settings.items():
        if name not in names or rng.random() < 0.7:
            result[name] = rng.randrange(10**9) if name in names else value
        if name in names and rng.random() < 0.3:
            result[f"{name}_NEW"] = rng.randrange(10**9)
    return result


@pytest.mark.parametrize("form", ["dotenv", "json", "compact"])
def test_edits_of_different_settings_are_both_kept(form):
    def written(settings):
        if form == "dotenv":
            return "".join(f"{name}={value}\n" for name, value in settings.items()).encode()
        return json.dumps(settings, indent=2 if form == "json" else None).encode()

    rng = random.Random(1)
    for _ in range(1000):
        base = {f"N{number}": rng.randrange(10**9) for number in range(rng.randint(2, 9))}
        names = rng.sample(sorted(base), len(base))
        ours, theirs = edited(base, names[:2], rng), edited(base, names[2:4], rng)
        both = {
            name: value
            for side, other in ((ours, theirs), (theirs, ours))
            for name, value in side.items()
            if base.get(name) != value or other.get(name) == value
        }
        merged, displaced = merge(*map(written, (base, ours, theirs)))
        lines = dict(line.split("=") for line in merged.decode().split()) if form == "dotenv" else None
        result = json.loads(merged) if lines is None else {name: int(value) for name, value in lines.items()}
        assert (result, displaced) == (both, b""), (base, ours, theirs)


@pytest.mark.parametrize(
    ("base", "ours", "theirs", "merged", "displaced"),
    [
        ("A=1\nB=1\n", "A=2\nB=1\n", "A=3\nB=1\n", "A=3\n# A=2\nB=1\n", "A=2\n"),
        ("A=1\nB=1\n", "A=2\nB=1\n", "A=2\nB=1\n", "A=2\nB=1\n", ""),
        ("A=1\nB=1\n", "A=2\nB=1\n", "B=1\n", "A=2\nB=1\n", ""),
        ("A=1\nB=1\n", "B=1\n", "A=2\nB=1\n", "A=2\nB=1\n", ""),
        ("A=1\n", "A=1\nB=1\n", "A=1\nC=1", "A=1\nC=1\nB=1\n", ""),
        ('{"a": 1}', '{"a": 2}', '{"a": 3}', '{"a": 3}', '{"a": 2}'),
        ("one\n", "two\n", "three\n", "three\n", "two\n"),
    ],
)
def test_where_both_change_one_place_the_real_file_stands(base, ours, theirs, merged, displaced):
    assert merge(base.encode(), ours.encode(), theirs.encode()) == (merged.encode(), displaced.encode())


@pytest.fixture
def held(tmp_path):
    (path := tmp_path / "file").touch()
    handle = os.open(path, os.O_PATH)
    yield path, handle
    os.close(handle)


OLD, LONGER, SHORTER = b"A=1\n" * 3000, b"B=22\n" * 3000, b"C\n" * 3000


@pytest.mark.parametrize("new", [LONGER, SHORTER])
def test_a_power_cut_at_any_step_leaves_a_file_that_the_next_start_makes_whole(held, monkeypatch, new):
    path, handle = held
    outcomes, write = set(), os.pwrite
    for pages in range(7):
        path.write_bytes(OLD)
        room = iter(range(pages))

        def write_a_page(file, data, at, room=room):
            if next(room, None) is None:
                raise SystemExit
            return write(file, data[:4096], at)

        with monkeypatch.context() as patched:
            patched.setattr(os, "pwrite", write_a_page)
            patched.setattr(rewrite.mmap, "PAGESIZE", 1 << 20)
            try:
                rewrite.rewrite(handle, OLD, new, insist=False, record=str(path))
            except SystemExit:
                outcomes.add(path.read_bytes())
        rewrite.finish_torn(handle, str(path))
        assert path.read_bytes() in (OLD, new)
    assert outcomes - {OLD, new}


@pytest.mark.parametrize("new", [LONGER, OLD + SHORTER])
def test_a_write_that_does_not_fit_changes_nothing(held, new):
    path, handle = held
    path.write_bytes(OLD)
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(OLD) + 100, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            rewrite.rewrite(handle, OLD, new, insist=False)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert path.read_bytes() == OLD


def test_a_kill_in_the_middle_of_a_write_never_mixes_two_versions(held):
    path, _ = held
    rng, versions = random.Random(1), (b"A=1\n" * 250_000, b"B=2\n" * 250_000)
    for _ in range(40):
        path.write_bytes(versions[0])
        if not (child := os.fork()):
            try:
                file = os.open(path, os.O_RDWR)
                for old, new in itertools.cycle((versions, versions[::-1])):
                    rewrite._replace(file, old, new)
            finally:
                os._exit(1)
        time.sleep(rng.uniform(0.01, 0.03))
        os.kill(child, signal.SIGKILL)
        assert os.waitpid(child, 0)[1] == signal.SIGKILL
        assert versions.count(path.read_bytes()) == 1


def test_a_file_that_has_changed_or_is_open_is_left_alone(held):
    path, handle = held
    path.write_bytes(OLD)
    with pytest.raises(rewrite.BusyError):
        rewrite.rewrite(handle, SHORTER, LONGER, insist=True)
    with path.open("rb"), pytest.raises(rewrite.BusyError):
        rewrite.rewrite(handle, OLD, LONGER, insist=False)
    assert path.read_bytes() == OLD
