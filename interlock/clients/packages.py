"""Which tag profile fits a server, going by the package that its command runs and never by its own word."""

import os
import re
from collections.abc import Sequence

from interlock.model.catalog import Catalog

_RUNNERS = frozenset({"npx", "bunx", "uvx", "pipx", "pnpm", "uv", "yarn"})
_RUNNER_WORDS = frozenset({"-y", "--yes", "-q", "--quiet", "run", "dlx", "tool"})
_INSTALLED = re.compile(r"/node_modules/((?:@[^/]+/)?[^/.][^/]*)/")
_VERSIONED = re.compile(r"(@?[^@=:]+)(?:(?:@|==|:)[\w.^~-]+)?")
_DOCKER_SWITCHES = frozenset({"-i", "-t", "-it", "--rm", "--init", "--interactive"})


def _image(arguments: Sequence[str]) -> str:
    words = iter(arguments[1:])
    for word in words:
        if not word.startswith("-"):
            return word
        if word not in _DOCKER_SWITCHES and "=" not in word:
            next(words, "")
    return ""


def package_of(command: Sequence[str]) -> str:
    program, arguments = os.path.basename(command[0]), command[1:]
    if program in _RUNNERS:
        named = next((word for word in arguments if word not in _RUNNER_WORDS), "")
    elif program in ("docker", "podman"):
        named = _image(arguments)
    elif program.startswith("python") and len(arguments) > 1 and arguments[0] == "-m":
        named = arguments[1].replace("_", "-")
    elif program == "node" and arguments:
        named = "".join(_INSTALLED.findall(arguments[0])[-1:])
    else:
        named = "".join(_INSTALLED.findall(os.path.realpath(command[0]))[-1:]) or program
    versioned = _VERSIONED.fullmatch(named)
    return versioned[1] if versioned else ""


def profile_for(command: Sequence[str], catalog: Catalog) -> str:
    package, profiles = package_of(command), catalog.folder("profiles")
    return next((name for name, profile in profiles.items() if package in profile.get("packages", ())), "")
