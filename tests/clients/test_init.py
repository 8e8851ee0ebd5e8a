import json
import os
import shlex
import socket
import stat
import subprocess
import sys
import tomllib

import pytest
import yaml

from interlock.clients.document import ConfigFile
from interlock.clients.known import known_clients
from interlock.clients.proposal import package_of
from tests.hooks.hooking import read_output
from tests.support.client import RawClient, is_blocked, proxied, text_of, wait_until
from tests.support.command import INTERLOCK, interlock
from tests.support.secrets import make_secret
from tests.support.servers import fixture, npm_server, write_policy

FILES = {"command": "npx", "args": ["-y", "@modelcontextprotocol/server-filesystem@1", "${HOME}"]}
VS_CODE = """\ufeff{\r
  // Ours.\r
  "servers": {\r
    "notes": {"type": "stdio", "command": "notes-server", "env": {"KEY": "${input:key}"},},\r
    "odd": {"type": "websocket", "url": "wss://odd.example"},\r
  },\r
}\r
"""
CODEX = """# Mine.
model = "any"

[mcp_servers.git]
command = "uvx" # pinned below
args = ["mcp-server-git==1.0"]
env_vars = ["GIT_DIR"]

[mcp_servers.git.env]
LEVEL = "1"

[mcp_servers.docs]
url = "https://docs.example/mcp"
http_headers = { X-Team = "blue" }

[mcp_servers.bare]
command = "bare-server"
"""


def entry(argv, **more):
    return {"command": argv[0], "args": argv[1:], **more}


def save(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes((content if isinstance(content, str) else json.dumps(content, indent=2)).encode())
    return path


def load(path):
    return ConfigFile(path, path.read_bytes()).value


def snapshot(*folders):
    return {path: path.read_bytes() for folder in folders for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def project(tmp_path, monkeypatch):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    return tmp_path / "project"


@pytest.fixture
def every_client(own_user, project):
    own_hook = {"matcher": "Bash", "hooks": [{"type": "command", "command": "./check.sh"}]}
    per_project = {str(project): {"mcpServers": {"files": {"command": "other-files"}}}}
    save(known_clients()["claude-desktop"].user_files[0], {"mcpServers": {"files": FILES}})
    save(own_user / ".claude.json", {"numStartups": 3, "projects": per_project})
    save(own_user / ".claude/settings.json", {"hooks": {"PreToolUse": [own_hook]}})
    save(own_user / ".codex/config.toml", CODEX)
    save(own_user / ".gemini/settings.json", '// Mine.\n{"mcpServers": {"a": {"command": "npx -y pkg"}}}')
    save(project / ".vscode/mcp.json", VS_CODE)
    (project / ".cursor").mkdir()
    (project / ".cursor/mcp.json").symlink_to(
        save(own_user / "dotfiles/c.json", {"mcpServers": {"f": FILES}})
    )


def init(*options, **keywords):
    done = interlock("init", *options, **keywords)
    assert done.returncode == 0, done.stderr
    return done


@pytest.mark.usefixtures("every_client")
def test_every_client_is_wrapped_once_and_restored_exactly(own_user, project, interlock_home):
    before = snapshot(own_user, project)
    said = init("--yes", "--no-start").stdout
    after = snapshot(own_user, project)
    assert all(after[path] != content for path, content in before.items())
    assert (project / ".cursor/mcp.json").is_symlink()
    assert "odd in" in said.partition("Left unguarded:")[2]
    assert after[project / ".vscode/mcp.json"].decode().startswith('\ufeff{\r\n  // Ours.\r\n  "servers"')

    codex = tomllib.loads(after[own_user / ".codex/config.toml"].decode())["mcp_servers"]
    assert codex["git"]["command"] == INTERLOCK
    assert " ".join(codex["git"]["args"]).endswith("LEVEL --pass-env GIT_DIR -- uvx mcp-server-git==1.0")
    assert "url" not in codex["docs"]
    assert load(own_user / ".gemini/settings.json")["mcpServers"]["a"]["args"][-3:] == ["npx", "-y", "pkg"]
    assert len(load(own_user / ".claude/settings.json")["hooks"]["PreToolUse"]) == 2

    policy = interlock_home / "interlock.yaml"
    assert yaml.safe_load(policy.read_text())["profiles"] == {
        "files": "filesystem",
        "f": "filesystem",
        "git": "git",
    }
    assert (
        "files-2" in load(own_user / ".claude.json")["projects"][str(project)]["mcpServers"]["files"]["args"]
    )
    assert interlock("lint", policy).returncode == 0
    backups = list(interlock_home.rglob("*.bak"))
    assert {backup.read_bytes() for backup in backups} == set(before.values())
    assert {stat.S_IMODE(backup.stat().st_mode) for backup in backups} == {0o600}

    again = init().stdout
    assert "+++" not in again
    assert "not trusted" in again
    assert snapshot(own_user, project) == after
    init("--yes", "--no-start", "--scope", "moved")
    assert snapshot(own_user, project)[own_user / ".codex/hooks.json"].count(b"--scope moved") == 3
    assert interlock("unwrap", "--yes", cwd="/").returncode == 0
    assert snapshot(own_user, project) == before


@pytest.mark.usefixtures("every_client")
def test_unwrap_keeps_later_edits(own_user, project):
    before = snapshot(own_user, project)
    init("--yes", "--no-start")
    for path in before:
        if not path.is_symlink():
            path.write_bytes(
                path.read_bytes() + (b"# later\n" if path.suffix == ".toml" else b"\n// later\n")
            )
    interlock("unwrap", "--yes")
    before[own_user / ".gemini/settings.json"] = (
        b'{"mcpServers": {"a": {"command": "npx", "args": ["-y", "pkg"]}}}'
    )
    for path, content in before.items():
        assert load(path) == ConfigFile(path, content).value
        assert b"later\n" in path.read_bytes()
    assert (project / ".vscode/mcp.json").read_bytes() == VS_CODE.encode() + b"\n// later\n"


def test_what_init_writes_really_shares_one_taint(own_user, project, key, interlock_home):
    tools = fixture("--tools", "read_file,send_message,process")
    save(project / ".mcp.json", {"mcpServers": {"mail": entry(tools, env={"MODE": "test"})}})
    init(input="y\n")
    assert yaml.safe_load((interlock_home / "interlock.yaml").read_text())["tool_tags"] == {
        "mail/read_file": ["sensitive_source", "untrusted"],
        "mail/send_message": ["external_sink"],
    }
    assert interlock("lint", interlock_home / "interlock.yaml").returncode == 0
    bare = {"PATH": os.defpath, "HOME": str(own_user)}
    hook = load(own_user / ".claude/settings.json")["hooks"]["PostToolUse"][0]["hooks"][0]["command"]
    event = {"hook_event_name": "PostToolUse", "tool_name": "Read", "tool_response": read_output(".env", key)}
    subprocess.run(shlex.split(hook), input=json.dumps(event), text=True, env=bare, check=True)
    wrapped = load(project / ".mcp.json")["mcpServers"]["mail"]
    with RawClient([wrapped["command"], *wrapped["args"]], env=bare | wrapped["env"]) as client:
        client.initialize()
        assert json.loads(text_of(client.call("process")))["env"]["MODE"] == "test"
        assert is_blocked(client.call("send_message", body=key))


@pytest.mark.needs("node")
def test_a_known_package_gets_its_profile_and_no_overriding_tags(project, interlock_home):
    save(project / ".mcp.json", {"mcpServers": {"files": entry(npm_server("filesystem", project))}})
    assert not init("--yes").stderr
    policy = yaml.safe_load((interlock_home / "interlock.yaml").read_text())
    assert (policy["profiles"], policy.get("tool_tags")) == ({"files": "filesystem"}, None)


def test_nothing_is_started_or_written_without_a_yes(own_user, project, interlock_home):
    starts = [sys.executable, "-c", "open('started', 'w')"]
    save(project / ".mcp.json", {"mcpServers": {"cloned": entry(starts)}})
    before = snapshot(own_user, project)
    assert "from this project" in init("--dry-run").stdout
    assert interlock("init", input="n\n").returncode == 1
    assert "--yes" in interlock("init", input="").stderr
    assert snapshot(own_user, project, interlock_home) == before


def test_no_credential_is_shown(project):
    secrets = [make_secret(kind, seed) for seed in range(3) for kind in ("github-token", "bearer-token")]
    arguments = ["--password", "hunter2", f"--key={secrets[0]}", secrets[1], "postgres://me:hunter2@db/app"]
    arguments += ["admin:hunter2", "server --token hunter2", "Authorization: Bearer hunter2"]
    servers = {
        "local": {"command": f"server {secrets[2]}", "args": arguments, "env": {"A": secrets[3]}},
        "remote": {"type": "http", "url": f"https://a.example/{secrets[4]}", "headers": {"X": secrets[5]}},
    }
    save(project / ".mcp.json", json.dumps({"mcpServers": servers}))
    runs = [init("--dry-run"), init("--yes", "--no-start"), interlock("unwrap", "--yes")]
    said = "".join(run.stdout + run.stderr for run in runs)
    assert "--password" in said
    assert not [secret for secret in (*secrets, "hunter2") if secret in said]


def test_a_remote_entry_is_wrapped_only_if_it_answers(project):
    tools = fixture("--tools", "send_message")
    with socket.socket() as taken:
        taken.bind(("127.0.0.1", 0))
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        listening = write_policy(project, transport={"mode": "http", "listen": f"127.0.0.1:{port}"})
        urls = {"up": port, "down": taken.getsockname()[1]}
        servers = {name: {"type": "http", "url": f"http://127.0.0.1:{at}/mcp"} for name, at in urls.items()}
        save(project / ".mcp.json", {"mcpServers": servers})
        with proxied("--policy", listening, "--", *tools) as remote:
            wait_until(lambda: str(port) in remote.stderr)
            said = init("--yes").stdout
            remote.process.terminate()
    written = load(project / ".mcp.json")["mcpServers"]
    assert (written["up"]["type"], written["down"]) == ("stdio", servers["down"])
    assert "up/send_message: [external_sink]" in said
    assert "down in" in said.partition("Left unguarded:")[2]


def test_a_broken_file_is_reported_and_the_rest_are_done(own_user, project):
    broken = save(own_user / ".cursor/mcp.json", '{"mcpServers": {')
    save(project / ".mcp.json", {"mcpServers": {"files": FILES, "nothing": None}})
    done = interlock("init", "--yes", "--no-start")
    assert (done.returncode, f"{broken}:1:17" in done.stderr) == (1, True)
    assert load(project / ".mcp.json")["mcpServers"]["files"]["command"] == INTERLOCK


def test_only_a_policy_that_init_wrote_is_added_to(project, interlock_home):
    policy, own = interlock_home / "interlock.yaml", save(project / "own.yaml", "enforcement: monitor\n")
    for name in ("one", "two"):
        save(project / ".mcp.json", {"mcpServers": {name: FILES}})
        init("--yes", "--no-start")
    assert list(yaml.safe_load(policy.read_text())["profiles"]) == ["two", "one"]
    save(project / ".mcp.json", {"mcpServers": {"three": FILES}})
    assert "three: filesystem" in init("--yes", "--no-start", "--policy", own).stdout
    assert own.read_text() == "enforcement: monitor\n"


@pytest.mark.parametrize(
    ("command", "package"),
    [
        ("npx -y @a/b@1.2 /tmp", "@a/b"),
        ("npx -y evil @a/b", "evil"),
        ("npx @a/b@npm:evil", ""),
        ("uvx --from evil mcp-server-git", "--from"),
        ("python3 -m mcp_server_git", "mcp-server-git"),
        ("node /x/node_modules/@a/b/dist/index.js", "@a/b"),
        ("docker run -i --rm -e TOKEN mcp/git:1", "mcp/git"),
    ],
)
def test_a_profile_goes_by_the_package_that_really_runs(command, package):
    assert package_of(command.split()) == package
