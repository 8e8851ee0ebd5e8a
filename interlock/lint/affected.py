"""For a commit hook: the policies that extend a file which is being changed, whatever its name.

pre-commit picks files by name and never passes a deleted one, so git is asked what has changed.
"""

import contextlib
import os
import re
import subprocess
from pathlib import Path

import yaml

from interlock.model.errors import InterlockError
from interlock.policy.layers import Layers

HOOK_ID = "interlock-lint"
POLICY_NAMES = r"(^|/)(([^/]+\.)?interlock(\.[^/]+)?|\.interlock/[^/]+)\.ya?ml$"
"""The hook's `files`, in .pre-commit-hooks.yaml."""


def _git(command: str, *arguments: str) -> list[str]:
    try:
        output = subprocess.run(["git", command, "-z", *arguments], capture_output=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError):
        raise InterlockError(
            f"--affected needs git, and `git {command}` failed.",
            "Run it in a repository, or name the policies.",
        ) from None
    return [os.fsdecode(name) for name in output.split(b"\0") if name]


def _changed() -> list[Path]:
    """Staged, unstaged, or in the range that pre-commit is checking."""
    first, last = (os.environ.get(f"PRE_COMMIT_{end}_REF") for end in ("FROM", "TO"))
    sides = [[f"{first}...{last}"]] if first and last else [["--cached"], []]
    names = (
        name for side in sides for name in _git("diff", "--name-only", "--no-renames", "--relative", *side)
    )
    return [Path(name).absolute() for name in names]


def _policies() -> list[str]:
    """The tracked files that the hook would be given. A project may set its own `files` and `exclude`."""
    hook: dict[str, str] = {}
    with contextlib.suppress(OSError, yaml.YAMLError, LookupError, TypeError, StopIteration):
        repositories = yaml.safe_load(Path(".pre-commit-config.yaml").read_bytes())["repos"]
        hook = next(one for each in repositories for one in each["hooks"] if one["id"] == HOOK_ID)
    wanted, unwanted = hook.get("files", POLICY_NAMES), hook.get("exclude", "^$")
    return [name for name in _git("ls-files") if re.search(wanted, name) and not re.search(unwanted, name)]


def _bases(policy: str) -> set[Path]:
    layers = Layers()
    with contextlib.suppress(InterlockError):  # it is being deleted itself
        layers.add(Path(policy))
    return {Path(spell(base)) for base in layers.bases for spell in (os.path.abspath, os.path.realpath)}


def affected_policies() -> list[str]:
    """With nothing changed, as under `pre-commit run --files`, every policy that extends a file."""
    policies = _policies()
    changed = (_changed() or [Path("/")]) if policies else []
    # A changed path is a folder if it is a submodule.
    return [
        policy
        for policy in policies
        if any(base.is_relative_to(path) for base in _bases(policy) for path in changed)
    ]
