"""An entry may hold anything. It is wrapped or explained, and its neighbours are wrapped regardless."""

import json
import random

from tests.support.command import interlock

KEYS = (
    "command",
    "args",
    "env",
    "env_vars",
    "envFile",
    "cwd",
    "type",
    "url",
    "httpUrl",
    "headers",
    "disabled",
)
VALUES = (
    None,
    True,
    3,
    "",
    " ",
    "a\0b",
    "a 'b",
    "~\0",
    "\ud800",
    "http://[",
    [],
    [3],
    ["\0"],
    [[]],
    {},
    {"a": 3},
)
OURS = ["run", "--name", "a", "--scope", "s", "--policy", "p"]
SOUND = (
    {"command": "npx", "args": ["server"]},
    {"url": "http://127.0.0.1:1/mcp"},
    {"command": "interlock", "args": [*OURS, "--", "server"]},
    {"command": "interlock", "args": [*OURS, "--url-env", "URL"], "env": {"URL": "http://127.0.0.1:1"}},
)


def test_entries_of_any_shape_neither_crash_nor_stop_the_others(own_user):
    chance = random.Random(1)
    odd = [chance.choice(SOUND) | {key: value} for key in KEYS for value in VALUES]
    path = own_user / ".cursor/mcp.json"
    path.parent.mkdir()
    entries = {f"odd{number}": entry for number, entry in enumerate(odd)}
    path.write_text(json.dumps({"mcpServers": entries | {"plain": {"command": "server"}}}))

    done = interlock("init", "--yes", "--no-start", cwd=own_user)
    assert (done.returncode, done.stderr) == (0, "")
    assert json.loads(path.read_text())["mcpServers"]["plain"]["args"][0] == "run"

    path.write_bytes(path.read_bytes() + b"\n")
    done = interlock("unwrap", "--yes", cwd=own_user)
    assert (done.returncode, done.stderr) == (0, "")
    assert json.loads(path.read_text())["mcpServers"]["plain"] == {"command": "server"}
