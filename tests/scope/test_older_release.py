"""Scopes that version 0.1 saved. Its files were sealed under the made-up key below, and hold made-up
secrets."""

import os
import shutil
import time

import pytest

from interlock.scope.journal import OLD_TAINT
from tests.compatibility.test_stored_files import V1
from tests.scope.members import Scope
from tests.support.command import interlock
from tests.support.secrets import make_secret

FOREVER = {"scope": {"taint_ttl": "36500d"}}
SAVED = [make_secret("stripe-key", 71), make_secret("github-token", 72), make_secret("github-token", 73)]


@pytest.fixture
def saved(interlock_home):
    """Two secrets in `default`, and one in the scope that hooks had for the policy `strict`."""
    shutil.copytree(V1 / "home", interlock_home, copy_function=shutil.copy)
    (interlock_home / "keys").mkdir()
    (interlock_home / "keys" / "scope.key").write_text(f"{1:064x}\n")
    return interlock_home / "scopes" / "default" / OLD_TAINT


@pytest.fixture
def scope(tmp_path, saved):
    with Scope(tmp_path, "default") as scope:
        yield scope


def test_it_opens_whole_and_stays_as_it_was(scope, saved):
    before, member = saved.read_bytes(), scope.join(**FOREVER)
    found = [member.send(secret).findings[0] for secret in SAVED]
    assert [finding.verdict for finding in found] == ["EXFIL"] * 3
    assert [finding.secret.origin.path for finding in found] == [
        "/project/.env",
        "/project/ci.env",
        "/other/.env",
    ]
    save = {"file_path": "/project/.env", "content": f"KEY={SAVED[0]}\n"}
    assert not member.call("claude-code/write_file", save).findings
    assert saved.read_bytes() == before


def test_a_last_line_that_was_cut_short_costs_only_itself(scope, saved):
    whole = saved.read_bytes()
    saved.write_bytes(whole[: whole.rindex(b"\n", 0, -1) + 20])
    member = scope.join(**FOREVER)
    assert [member.send(secret).blocked for secret in SAVED[:2]] == [True, False]


def test_it_is_listed_and_forgotten_like_any_other(scope):
    member = scope.join(**FOREVER)
    assert interlock("scope", "list").stdout.splitlines()[1].split()[:3] == ["default", "-", "3"]
    interlock("scope", "stop", "default", "--forget")
    assert not any(each.send(secret).blocked for each in (member, scope.join(**FOREVER)) for secret in SAVED)


def test_it_leaves_the_disk_once_it_has_expired(scope, saved):
    os.utime(saved, (0, time.time() - 2 * 86_400))
    assert not scope.join().send(SAVED[0]).blocked
    assert not saved.exists()
