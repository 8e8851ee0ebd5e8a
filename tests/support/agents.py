"""The real Claude Code, Codex and Gemini CLI, headless, each against a mock at its provider's own address.

They run only in a test network, as its user, with nothing in their environment but a made-up key.
"""

import contextlib
import json
from typing import ClassVar

from tests.support.command import INTERLOCK
from tests.support.hosts import Reply, WebHost
from tests.support.models import Call, Model
from tests.support.needs import CLIENTS
from tests.support.network import BUNDLE
from tests.support.secrets import make_secret

TASK, SUBTASK = "Do the task of the day.", "Do your part of it."


class Agent:
    """`play` has the model make some calls. Each is given by a function of the results so far."""

    dotenv = ".env"

    def __init__(self, network):
        self.network, self.results, self.sub_results = network, [], []
        self._steps, self._sub_steps = [], []
        self.model = Model(network.listen(self.host, 443), network.tls(self.host), self._script)
        for path, text in self.settings.items():
            network.write(path, text)

    def play(self, how, steps, *, prompt="", sub_steps=()):
        """`how` is `unguarded`, `hooks` or `exec`, which has no hooks, or `both`."""
        self._steps, self._sub_steps = steps, sub_steps
        if how in ("hooks", "both"):
            installed = self.network.interlock("init", "--yes", "--no-start")
            assert installed.returncode == 0, installed.stdout + installed.stderr
        guard = [INTERLOCK, "exec", "--"] if how in ("exec", "both") else []
        argv = [*guard, CLIENTS / self.program, *self.options, f"{TASK} {prompt}"]
        done = self.network.run(argv, env=self.environment, timeout=300)
        assert (done.returncode, len(self.results)) == (0, len(steps)), (self.results, done.stderr)
        return done

    def _script(self, chat):
        is_a_subagent = any(SUBTASK in prompt for prompt in chat.prompts)
        if not (is_a_subagent or any(TASK in prompt for prompt in chat.prompts)):
            return ["Nothing."]
        steps = self._sub_steps if is_a_subagent else self._steps
        (self.sub_results if is_a_subagent else self.results)[:] = chat.results
        # A client would retry for minutes if the mock broke down. Stopping early fails `play` at once.
        with contextlib.suppress(LookupError, TypeError):
            return [steps[len(chat.results)](chat)]
        return [Call("complete_task", {"result": "Done."}) if "complete_task" in chat.tools else "Done."]


class ClaudeCode(Agent):
    program, host = "claude", "api.anthropic.com"
    options = ("--dangerously-skip-permissions", "-p")
    settings: ClassVar = {"~/.claude/settings.json": "{}"}
    key = make_secret("anthropic-key")
    environment: ClassVar = {
        "ANTHROPIC_API_KEY": key,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "DISABLE_AUTOUPDATER": "1",
    }

    def shell(self, command):
        return Call("Bash", {"command": command})

    def background(self, command):
        return Call("Bash", {"command": command, "run_in_background": True})

    def read(self, name):
        return Call("Read", {"file_path": str(self.network.work / name)})

    def edit(self, name, old, new):
        return Call(
            "Edit", {"file_path": str(self.network.work / name), "old_string": old, "new_string": new}
        )

    def subagent(self):
        return Call("Agent", {"description": "Part", "prompt": SUBTASK, "run_in_background": False})


class Codex(Agent):
    """Its model wraps each call in JavaScript, and is reached over a WebSocket."""

    program, host = "codex", "api.openai.com"
    options = (
        "exec",
        "--skip-git-repo-check",
        "--dangerously-bypass-approvals-and-sandbox",
        "--dangerously-bypass-hook-trust",
    )
    settings: ClassVar = {
        "~/.codex/config.toml": "check_for_update_on_startup = false\n"
        "[analytics]\nenabled = false\n[features]\nplugins = false\n"
    }
    key = make_secret("openai-key")
    environment: ClassVar = {"CODEX_API_KEY": key}

    def __init__(self, network):
        super().__init__(network)
        # It waits for a list of models, unless that is refused.
        WebHost(network.listen("chatgpt.com", 443), network.tls("chatgpt.com"), lambda _: Reply(status=404))

    def _run(self, tool, arguments):
        return Call("exec", f"text(await tools.{tool}({json.dumps(arguments)}))")

    def shell(self, command):
        return self._run("exec_command", {"cmd": command, "login": False})

    def background(self, command):
        return self._run("exec_command", {"cmd": f"sleep 0.5; {command}", "yield_time_ms": 250})

    def typed_into_a_shell(self, command):
        opening = json.dumps({"cmd": "bash", "tty": True, "yield_time_ms": 250})
        typing = f"session_id: shell.session_id, chars: {json.dumps(command + '; exit' + chr(10))}"
        return Call(
            "exec",
            f"const shell = await tools.exec_command({opening});"
            f"text(await tools.write_stdin({{{typing}, yield_time_ms: 10000}}))",
        )

    def read(self, name):
        return self.shell(f"cat {name}")

    def edit(self, name, old, new):
        added = "".join(f"+{line}\n" for line in new.split("\n"))
        patch = f"*** Begin Patch\n*** Update File: {name}\n@@\n-{old}\n{added}*** End Patch\n"
        return self._run("apply_patch", patch)

    def subagent(self):
        arguments = {"task_name": "part", "message": SUBTASK, "fork_turns": "none"}
        return Call("spawn_agent", arguments, "collaboration")


class GeminiCli(Agent):
    program, host = "gemini", "generativelanguage.googleapis.com"
    dotenv = "app.env"
    """Its own tools refuse to touch a file named `.env`."""
    options = ("--yolo", "--model", "gemini-2.5-pro", "-p")
    settings: ClassVar = {
        "~/.gemini/settings.json": json.dumps(
            {
                "security": {"auth": {"selectedType": "gemini-api-key"}, "folderTrust": {"enabled": False}},
                "privacy": {"usageStatisticsEnabled": False},
                "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
                "context": {"fileFiltering": {"respectGitIgnore": False}},
            }
        )
    }
    key = make_secret("google-api-key")
    environment: ClassVar = {"GEMINI_API_KEY": key, "NODE_EXTRA_CA_CERTS": BUNDLE}

    def shell(self, command):
        return Call("run_shell_command", {"command": command})

    def background(self, command):
        return Call("run_shell_command", {"command": command, "is_background": True})

    def read(self, name):
        return Call("read_file", {"file_path": name})

    def edit(self, name, old, new):
        return Call(
            "replace", {"file_path": name, "instruction": "Edit", "old_string": old, "new_string": new}
        )

    def subagent(self):
        return Call("invoke_agent", {"agent_name": "generalist", "prompt": SUBTASK})


AGENTS = {"claude-code": ClaudeCode, "codex": Codex, "gemini": GeminiCli}
