"""The official SDKs get the same answers from the reference servers through the proxy as directly."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.command import INTERLOCK
from tests.support.needs import NODE_MODULES, SDK1_PYTHON
from tests.support.servers import npm_server

pytestmark = pytest.mark.needs("node", "mcp1", "git")
SCRIPTS = Path(__file__).with_name("sdk_clients")
PYTHON, TYPESCRIPT = SCRIPTS / "python_client.py", SCRIPTS / "typescript_client.cjs"
CLIENTS = {
    "python-1": ([SDK1_PYTHON, PYTHON], ""),
    "python-2": ([sys.executable, PYTHON], "auto"),
    "typescript-1": (["node", TYPESCRIPT], ""),
    "typescript-2": (["node", TYPESCRIPT], "auto"),
}


def call(tool, /, **arguments):
    return ["call_tool", tool, arguments]


def filesystem(folder):
    (folder / "note.txt").write_text("héllo 🌍\n")
    (folder / "dot.png").write_bytes(b"\x89PNG\r\n\x1a\n" + bytes(range(200)))
    return npm_server("filesystem", folder), [
        call("list_allowed_directories"),
        call("write_file", path=str(folder / "new.txt"), content="x" * 100_000),
        call("read_text_file", path=str(folder / "new.txt")),
        call("read_text_file", path=str(folder / "note.txt")),
        call("read_media_file", path=str(folder / "dot.png")),
        call("read_text_file", path=str(folder / "absent")),
    ]


def everything(folder):
    return npm_server("everything", "stdio"), [
        ["list_prompts"],
        ["list_resources"],
        ["list_resource_templates"],
        ["get_prompt", "args-prompt", {"city": "Oslo"}],
        ["get_prompt", "absent", {}],
        ["read_resource", "demo://resource/static/document/features.md"],
        call("get-sum", a=1.5, b=2),
        call("get-tiny-image"),
        call("get-resource-links", count=2),
        call("get-structured-content", location="Chicago"),
        call("trigger-sampling-request", prompt="Hello"),
        call("trigger-elicitation-request"),
    ]


def memory(folder):
    entity = {"name": "Oslo", "entityType": "city", "observations": ["is cold"]}
    argv = ["env", f"MEMORY_FILE_PATH={folder / 'memory.jsonl'}", *npm_server("memory")]
    return argv, [
        call("create_entities", entities=[entity]),
        call("read_graph"),
        call("delete_entities", entityNames=["Oslo"]),
    ]


def git(folder):
    (folder / "a.txt").write_text("one\n")
    for words in ("init -q", "add .", "-c user.name=test -c user.email=test@example.com commit -qm First"):
        subprocess.run(["git", *words.split()], cwd=folder, check=True)
    (folder / "a.txt").write_text("two\n")
    steps = [call(tool, repo_path=str(folder)) for tool in ("git_status", "git_log", "git_diff_unstaged")]
    return [sys.executable, "-m", "mcp_server_git"], steps


def time(folder):
    times = {"source_timezone": "UTC", "time": "12:00", "target_timezone": "Asia/Tokyo"}
    steps = [call("convert_time", **times), call("get_current_time", timezone="Nowhere/Else")]
    return [sys.executable, "-m", "mcp_server_time", "--local-timezone", "UTC"], steps


def answers(client, commands, steps, folder, *, interactive, mode=None):
    program, default_mode = CLIENTS[client]
    plan = {
        "commands": commands,
        "steps": steps,
        "mode": mode or default_mode,
        "interactive": interactive,
        "root": folder.as_uri(),
    }
    environment = os.environ | {"NODE_PATH": str(NODE_MODULES)}
    ran = subprocess.run(
        [*program, json.dumps(plan)], capture_output=True, text=True, env=environment, timeout=300
    )
    assert ran.returncode == 0, ran.stderr
    return json.loads(ran.stdout)


def wrapped(argv):
    return [INTERLOCK, "run", "--sensor", "disabled", "--", *argv]


@pytest.mark.parametrize("server", [filesystem, everything, memory, git, time])
@pytest.mark.parametrize("client", CLIENTS)
def test_same_answers(tmp_path, client, server):
    argv, steps = server(tmp_path)
    direct, guarded = answers(
        client, [argv, wrapped(argv)], [*steps, ["list_tools"]], tmp_path, interactive=True
    )
    assert direct[-1]["tools"]
    assert "raised" not in direct[0]
    assert guarded == direct


def test_a_client_that_goes_modern_gets_the_same_answers_from_a_legacy_server(tmp_path):
    argv, steps = everything(tmp_path)
    direct, bridged = answers(
        "python-2", [argv, wrapped(argv)], [*steps, ["list_tools"]], tmp_path, interactive=False
    )
    assert direct[-1]["tools"]
    assert bridged == direct


def test_a_client_pinned_to_the_modern_era_can_sample_and_elicit_for_a_legacy_server(tmp_path):
    argv, steps = everything(tmp_path)
    [direct] = answers("python-2", [argv], steps, tmp_path, interactive=True)
    [bridged] = answers("python-2", [wrapped(argv)], steps, tmp_path, interactive=True, mode="2026-07-28")
    assert "Sampled." in json.dumps(bridged)
    assert bridged == direct
