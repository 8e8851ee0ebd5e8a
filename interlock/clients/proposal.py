"""The policy that `init` writes: profiles and tags for the servers that it found.

A profile goes by the package that a server's command runs, and never by the server's own word.
"""

import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence

import yaml

from interlock.model.catalog import Catalog
from interlock.model.values import Json, JsonObject
from interlock.text.words import sending_words, words_of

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


MAX_TOOLS_PER_SERVER = 40
FIRST_LINE = "# Written by `interlock init`, which only ever adds to `profiles` and `tool_tags`."
STARTING_POLICY = f"""{FIRST_LINE}
# Check your edits with `interlock lint`.
version: 1

# `monitor` reports the same findings and blocks nothing.
enforcement: block

# A secret is blocked from leaving with no more than this. For guard rules too, and for a flow that you want:
# extends: [coding-agent]
# allow_flows: [{{secret: github-token, host: api.github.com}}]
"""
_COMMENTS = {
    "profiles": "# Tags for known packages, chosen by the command that starts each server.",
    "tool_tags": "# Proposed from the servers' tool lists. These only add scrutiny: `local` and `public`,\n"
    "# which exempt a tool, are yours to give.",
}
_TOOL_NAME = re.compile(r"[A-Za-z0-9_.-]{1,128}")


def _tags_for(tool: JsonObject, catalog: Catalog) -> list[str]:
    words, sending = catalog.document("proposals"), sending_words(catalog)
    name, schema = words_of(tool["name"]), tool.get("inputSchema")
    properties = schema.get("properties") if isinstance(schema, dict) else None
    arguments = {
        word for key in (properties if isinstance(properties, dict) else ()) for word in words_of(key)
    }
    # Many servers put their own name first.
    reads = not set(name[:2]).isdisjoint(words["reader_words"])
    if arguments & set(words["destination_words"]) or (
        not reads and set(name) & (sending.likely | sending.requests)
    ):
        return ["external_sink"]
    # Alone, `sensitive_source` would also vouch for the results.
    return ["sensitive_source", "untrusted"] if reads and set(name) & set(words["private_words"]) else []


def propose_tags(server_id: str, tools: Iterable[JsonObject], catalog: Catalog) -> dict[str, list[str]]:
    named = (
        tool for tool in tools if isinstance(tool.get("name"), str) and _TOOL_NAME.fullmatch(tool["name"])
    )
    proposed = [(f"{server_id}/{tool['name']}", tags) for tool in named if (tags := _tags_for(tool, catalog))]
    return dict(proposed[:MAX_TOOLS_PER_SERVER])


def _line(key: str, value: Json, indent: str) -> str:
    spelled = key if yaml.safe_load(key) == key else json.dumps(key)
    return f"{indent}{spelled}: {value if isinstance(value, str) else '[' + ', '.join(value) + ']'}\n"


def spelled(additions: Mapping[str, Mapping[str, Json]]) -> str:
    """As YAML, for the user to put in."""
    return "".join(
        f"{section}:\n" + "".join(_line(key, value, "  ") for key, value in added.items())
        for section, added in additions.items()
        if added
    )


def extended(text: str, additions: Mapping[str, Mapping[str, Json]]) -> str | None:
    """`text` with these entries added. None if it is the user's own file, or has no plain place for them."""
    if not text.startswith(FIRST_LINE + "\n"):
        return None
    expected = yaml.safe_load(text)
    for section, added in additions.items():
        if not added:
            continue
        expected[section] = {**added, **(expected.get(section) or {})}
        if found := re.search(rf"^{section}:[ \t]*\n(?=( +))", text, re.MULTILINE):
            lines = "".join(_line(key, value, found[1]) for key, value in added.items())
            text = text[: found.end()] + lines + text[found.end() :]
        elif re.search(rf"^{section}:", text, re.MULTILINE):
            return None
        else:
            text = f"{text.rstrip()}\n\n{_COMMENTS[section]}\n{spelled({section: added})}"
    try:
        return text if yaml.safe_load(text) == expected else None
    except yaml.YAMLError:
        return None
