"""Which opened files are sensitive, and which the loader will read."""

import os
import pwd

import pytest

from interlock.calls.paths import path_matches
from interlock.model.policy import Policy
from interlock.sensor.loader import files, layout
from interlock.sensor.sensitive import SensitivePaths
from interlock.system.accounts import homes_of
from tests.sensor.rig import file_of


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
