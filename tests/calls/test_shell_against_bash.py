"""The grammar and bash disagree in corners. What is called local must start nothing else in bash."""

import random
import shutil
import subprocess

import pytest

from interlock.calls.describe import describe
from interlock.policy.catalog import load_catalog

PIECES = [
    *["probe", "probe", " probe", ";probe", "\nprobe\n", "$(probe)", "`probe`", "<(probe)"],
    *["echo ", ": ", " ", " ", "a", "x=", "$x", "${x:-", "}", "{ ", "$(", "(", ")", "`", "'", "'", '"', '"'],
    *[
        "\\",
        "\\\n",
        "\n",
        "\n",
        "\r",
        "\t",
        ";",
        "&&",
        "|",
        "#",
        " #",
        "$",
        "$'",
        "<<E",
        "<<'E'",
        "\nE\n",
        "<<<",
    ],
    *["[ ", " ]", "[[ ", " ]]", "eval ", "=", "!", "\\ ", "$((", "))", "[", "]"],
]


def scripts(seed):
    rng = random.Random(seed)
    while True:
        script = rng.choice(["echo ", "echo a", "", "x="]) + "".join(rng.choices(PIECES, k=rng.randint(2, 7)))
        if "probe" in script:
            yield script


def starts_probe(script, folder):
    """No program is on the PATH, and `probe` is a function that only says that it ran."""
    result = subprocess.run(
        [
            shutil.which("bash"),
            "-c",
            'exec 9>&2 2>&-; probe() { echo ran >&9; }; eval "$1"; wait',
            "bash",
            script,
        ],
        env={"PATH": str(folder)},
        cwd=folder,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=60,
    )
    return b"ran" in result.stderr


@pytest.mark.needs("bash")
def test_local_scripts_start_nothing_else(tmp_path):
    assert starts_probe("echo `probe`", tmp_path)
    local = (one for one in scripts(1) if describe({"command": one}, load_catalog()).commands[0].local)
    assert [
        script for script, _ in zip(local, range(400), strict=False) if starts_probe(script, tmp_path)
    ] == []
