"""docs/after-a-trip.md, word for word: every command in one shell, and every line that it says they print."""

import json
import re
import subprocess

from tests.hooks.hooking import end_scopes
from tests.support.needs import ROOT

GUIDE = (ROOT / "docs" / "after-a-trip.md").read_text()
WHAT_DIFFERS = re.compile(
    r"\d{4}-\d\d-\d\dT[\d:]{8}Z|\d{8}T\d{6}Z-hooks-\w+|'?\b[0-9a-f]{16,}\b'?|\.\.\.\w{4}"
)
NEXT = "@@ next command @@"


def steps():
    """Each command, and what it prints. The guide does not show what the drill prints."""
    for language, block in re.findall(r"^```(\w+)\n(.*?)^```", GUIDE, re.M | re.S):
        if language == "sh":
            yield f"set -e\n{block}set +e", None
        else:
            yield from (step.split("\n", 1) for step in re.split(r"^\$ ", block, flags=re.M)[1:])


def test_the_guide_can_be_followed(tmp_path, monkeypatch):
    commands, promised = zip(*steps(), strict=True)
    script = "exec 2>&1\n" + "".join(f"{command}\necho '{NEXT}'\n" for command in commands)
    monkeypatch.setenv("INTERLOCK_HOME", str(tmp_path / "home"))
    try:
        done = subprocess.run(
            ["bash", "-c", script], cwd=tmp_path, capture_output=True, text=True, timeout=300
        )
    finally:
        end_scopes()
    printed = done.stdout.split(f"{NEXT}\n")[:-1]
    assert len(printed) == len(commands) > 10, done.stdout
    for command, promise, output in zip(commands, promised, printed, strict=True):
        if promise is not None:
            assert WHAT_DIFFERS.sub("*", output) == WHAT_DIFFERS.sub("*", promise), command
    listed = json.loads((tmp_path / "secrets.json").read_text())["secrets"]
    assert [(one["name"], one["fate"]) for one in listed] == [
        ("CRM_API_KEY", "prevented"),
        ("MAIL_API_KEY", "prevented"),
    ]
    assert "CRM_API_KEY, MAIL_API_KEY bound for drop.example" in (tmp_path / "trip.html").read_text()
