"""Every command, flag, policy key and rule that a release had must be in every later one."""

import re
from pathlib import Path

import typer

from interlock.cli.app import build_app
from interlock.policy.schema import policy_schema
from interlock.report.lint import list_rules
from tests.policy.reference import rows

RELEASED = Path(__file__).with_name("v1") / "names.txt"


def command_lines(command, words):
    yield words
    for option in command.params:
        yield from (
            f"{words} {flag}" for flag in (*option.opts, *option.secondary_opts) if flag.startswith("-")
        )
    for name, child in getattr(command, "commands", {}).items():
        if not child.hidden:
            yield from command_lines(child, f"{words} {name}")


def present_names():
    yield from command_lines(typer.main.get_command(build_app()), "interlock")
    for key, schema in policy_schema()["properties"].items():
        for row in rows(key, schema):
            name, *choices = re.findall("`(.*?)`", "".join(row.split("|")[1:3]))
            yield f"policy {name}"
            yield from (f"policy {name}: {choice}" for choice in choices)
    yield from (f"rule {name}" for name in re.findall(r"^  (\S+)", list_rules(), re.M))


def test_no_name_of_version_1_is_gone():
    released = set(RELEASED.read_text().splitlines())
    assert len(released) > 200
    assert released - set(present_names()) == set()
