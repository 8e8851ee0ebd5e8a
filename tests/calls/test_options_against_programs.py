"""The catalog's options, held against what the real programs say of themselves.

An option that is wrongly thought to take a value hides the word after it, which may be the dangerous one.
"""

import re
import subprocess

import pytest

from interlock.calls.shell.programs import Reading, load_programs
from interlock.calls.shell.words import Word
from interlock.policy.catalog import load_catalog

HELP = {
    **{
        name: ["--help"]
        for name in ("sort", "split", "sed", "tar", "install", "env", "timeout", "xargs", "stdbuf")
    },
    **{name: ["--help"] for name in ("grep", "diff", "cp", "mv", "head", "cut", "wget")},
    "curl": ["--help", "all"],
}
MISDESCRIBED = {"xargs": "--max-lines", "diff": "--label", "wget": "--max-redirect", "sort": "-C"}
"""The help gives these another form than the program takes."""
DESCRIBED = re.compile(r"^ +(?:(-\w)(?: \S+)?, +)?(--[\w.-]+)(\[?=| [<\[]|)", re.MULTILINE)


def described(name):
    """Each option, with whether it takes the next word."""
    text = subprocess.run([name, *HELP[name]], capture_output=True, text=True, check=True).stdout
    options = {}
    for short, long, value in DESCRIBED.findall(text):
        options.setdefault(long, value in ("=", " <", " ["))
        if short:
            options.setdefault(short, options[long])
    return options


@pytest.mark.parametrize("name", [pytest.param(name, marks=pytest.mark.needs(name)) for name in HELP])
def test_a_known_option_takes_the_words_that_it_really_takes(name):
    program, options = load_programs(load_catalog()).find(name), described(name)
    assert len(options) > 4
    wrong = []
    for option, takes_value in options.items():
        reading = Reading(program, [Word(option), Word("next")])
        if option in ("-h", "--help", MISDESCRIBED.get(name)) or {"unknown", "escape"} & {
            role for role, _ in reading.arguments
        }:
            continue
        is_abbreviation = option not in program.options and option != "--version" and "--no-" not in option
        if is_abbreviation or takes_value == (Word("next") in reading.open_places):
            wrong.append(option)
    assert wrong == []
