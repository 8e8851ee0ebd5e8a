"""Which opened files are sensitive, and which the loader will read."""

import os
import pwd

import pytest

from interlock.calls.paths import path_matches
from interlock.model.policy import Policy
from interlock.sensor.loader import files, layout
from interlock.sensor.sensitive import SensitivePaths
from interlock.system.accounts import homes_of
from tests.sensor.rig import PYTHON, file_of
from tests.sensor.watched import watched


@pytest.mark.parametrize("pattern", ["~/.aws/credentials", "$HOME/.aws/*", "~/**/credentials", "~"])
def test_a_tilde_is_each_users_home(tmp_path, pattern):
    own, other = os.path.expanduser("~"), f"{tmp_path}/other"
    paths = SensitivePaths([pattern], [own, other])
    for home in (own, other):
        assert path_matches(pattern, paths.spelling(os.path.realpath(f"{home}/.aws/credentials")), own)
    assert paths.spelling("/srv/third/.aws/credentials") is None


@pytest.mark.needs("root")
def test_under_sudo_the_invokers_home_counts(monkeypatch):
    nobody = pwd.getpwnam("nobody")
    monkeypatch.setenv("SUDO_UID", str(nobody.pw_uid))
    assert homes_of(Policy()) == [os.path.expanduser("~"), nobody.pw_dir]


@pytest.mark.needs("root")
def test_a_file_with_the_same_number_on_another_file_system_is_not_read(tmp_path):
    path = file_of(tmp_path, "content")
    elsewhere = layout.read_record(bytes(layout.RECORD.size))._replace(token=path.stat().st_ino)
    here = elsewhere._replace(ticket=layout.device_number(path.stat().st_dev))
    assert files.read_opened(here, bytes(path)) == b"content"
    assert files.read_opened(elsewhere, bytes(path)) is None


@pytest.mark.needs("root", "bcc")
def test_a_recording_names_sensitive_private_and_hidden_files_only(tmp_path):
    modes = {"listed.pem": 0o644, "private": 0o600, ".hidden": 0o644, "ordinary": 0o644}
    for name, mode in modes.items():
        file_of(tmp_path, "text", name).chmod(mode)
    script = "import json, sys; [open(path) for path in sys.argv[1:]]"
    paths = [str(tmp_path / name) for name in modes]
    seen = watched(PYTHON, "-Ic", script, *paths, record_dir=tmp_path, sensitive_paths=("*.pem",))
    assert seen.opened == paths[:3]
