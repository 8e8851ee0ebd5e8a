"""What `init` keeps of the files that it changes."""

import json
import random
import string

import pytest

from tests.support.command import interlock
from tests.support.secrets import make_secret

TOKEN = make_secret("github-token")
PASSWORD = "".join(random.Random(1).choices(string.ascii_letters + string.digits, k=24))


def set_up(own_user, text):
    path = own_user / ".gemini/settings.json"
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    done = interlock("init", "--yes", "--no-start", cwd=own_user)
    assert "sealed if a credential is found" in done.stdout, done.stderr
    return path


def settings(**entry):
    return json.dumps({"mcpServers": {"tracker": entry}})


@pytest.mark.parametrize(
    "text",
    [
        settings(command="tracker", env={"API_KEY": PASSWORD}),
        settings(command="tracker", args=["--token", PASSWORD]),
        settings(httpUrl=f"http://127.0.0.1:1/mcp?key={PASSWORD}"),
        settings(httpUrl="http://127.0.0.1:1/mcp", headers={"Authorization": f"Bearer {PASSWORD}"}),
        f"// Was {TOKEN}\n" + settings(command="tracker"),
    ],
    ids=["env", "args", "url", "headers", "comment"],
)
def test_a_copy_with_a_credential_is_sealed_and_still_restores(own_user, interlock_home, text):
    path = set_up(own_user, text)
    kept = b"".join(file.read_bytes() for file in interlock_home.rglob("*") if file.is_file())
    assert (TOKEN.encode() in kept, PASSWORD.encode() in kept) == (False, False)
    assert interlock("unwrap", "--yes", cwd=own_user).returncode == 0
    assert path.read_text() == text


def test_a_copy_that_only_names_a_variable_is_plain(own_user, interlock_home):
    text = settings(command="tracker", env={"API_KEY": "${API_KEY}"})
    set_up(own_user, text)
    assert [file.read_text() for file in interlock_home.rglob("*.bak")] == [text]


def test_without_the_key_the_entries_are_undone_in_place(own_user, interlock_home):
    text = settings(command="tracker", args=["--token", PASSWORD])
    path = set_up(own_user, text)
    (interlock_home / "keys/backups.key").unlink()
    assert interlock("unwrap", "--yes", cwd=own_user).returncode == 0
    assert json.loads(path.read_text()) == json.loads(text)
