"""CPU time of linting one policy, against importing typer, yaml and jsonschema. Fails above 1.5 times."""

import os
import resource
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

ROUNDS = 9
TARGET = 1.5
POLICY = r"""
extends: [monitor]
servers:
  - {id: files, command: npx, args: [-y, server-filesystem], env: {TOKEN: "${TOKEN}"}}
  - {id: tracker, url: "https://tracker.example/mcp"}
tool_tags: {files/read_*: [sensitive_source], tracker/comment: [external_sink]}
secrets:
  patterns: [{id: badge, regex: "BADGE-[A-Za-z0-9]{20}"}]
allow_flows: [{secret: github-token, host: api.github.com}]
rules:
  paths: {deny: ["**/.ssh/**"]}
  commands: {deny: ['^rm\s+-rf\b']}
  hosts: {allow: ["*.docs.example"]}
"""


def cpu_seconds(command: list[str]) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        policy = Path(folder, "interlock.yaml")
        policy.write_text(POLICY)
        # An installed package has its bytecode; a checkout may not.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ["PYTHONPYCACHEPREFIX"] = folder
        commands = (
            [sys.executable, "-c", "import typer, yaml, jsonschema"],
            [str(Path(sys.executable).with_name("interlock")), "lint", str(policy)],
        )
        rounds = [[cpu_seconds(command) for command in commands] for _ in range(ROUNDS)]
    imports, lint = map(statistics.median, zip(*rounds, strict=True))
    print(f"imports {imports * 1000:.0f} ms, lint {lint * 1000:.0f} ms: {lint / imports:.2f} times")
    return int(lint / imports > TARGET)


if __name__ == "__main__":
    sys.exit(main())
