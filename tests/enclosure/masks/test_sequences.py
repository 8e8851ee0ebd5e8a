"""Random operations, inside and outside, leave the files just as they would with no enclosure."""

import random

import pytest

from tests.enclosure.conftest import Shell
from tests.enclosure.masks.conftest import DOTENV, GIT, comes_to_hold, seen_inside
from tests.support.client import wait_until
from tests.support.secrets import make_secret

STEPS = 40
EITHER_SIDE = [
    "echo N{n}=1 >> .env",
    "sed -i '{line}i N{n}=1' .env",
    "sed -i 's/^PORT=.*/PORT={n}/' .env",
    "sed -i '/^N.*{line}=/d' .env",
    "sed -i.bak '$a N{n}=2' .env; rm .env.bak",
    'text=$(tac .env); echo "$text" > .env',
    "sort .env > draft; mv draft .env",
    "cp .env copy; : > .env; sleep 0.0{line}; cat copy > .env; rm copy",
    "cp .env copy; truncate -s {n} .env; sleep 0.0{line}; cp copy .env; rm copy",
    "cp .env copy; rm .env; sleep 0.0{line}; mv copy .env",
    "cp .env .env.old; rm .env; sleep 0.0{line}; cp .env.old .env; rm .env.old",
    "mv .env away; sleep 0.0{line}; echo N{n}=3 >> away; mv away .env",
    "mkdir d; mv .env d; mv d e; mv e/.env .; rmdir e",
    "mv .env .env~; cat .env~ > .env; rm .env~",
    "git stash -qu; git stash pop -q > /dev/null",
    "cp .env .git/copy; git clean -qfx; cp .git/copy .env",
    "chmod 400 .env; chmod 600 .env",
]
OUTSIDE = ["echo TOKEN_{n}={key} >> .env", "sed -i s/^GITHUB_TOKEN=.*/GITHUB_TOKEN={key}/ .env"]


@pytest.mark.parametrize("seed", range(2))
def test_the_real_file_is_what_it_would_be_with_no_enclosure(network, seed):
    rng, twin = random.Random(seed), network.write("~/twin/.env", DOTENV)
    dotenv = network.write(".env", DOTENV)

    def outside(command, folder=network.work):
        network.run(["sh", "-ec", f"umask 077; {command}"], cwd=folder, check=True)

    stands_for = {}

    def is_masked(seen, real):
        """The stand-in of a key that has just been replaced does not count."""
        is_alike = seen.partition("=")[0] == real.partition("=")[0] and "STANDIN0" in seen
        return is_alike and stands_for.setdefault(seen, real) == real

    def is_shown(shell):
        lines = zip(seen_inside(shell, ".env").split("\n"), twin.read_text().split("\n"), strict=False)
        return all(
            is_masked(seen, real) if real.startswith(("STRIPE", "GITHUB", "TOKEN")) else seen == real
            for seen, real in lines
        )

    for folder in (network.work, twin.parent):
        outside(f"{GIT}; git commit -q --allow-empty -m Start", folder)
    shells = [Shell(network), Shell(network)]
    assert all(map(is_shown, shells))
    for number in range(STEPS):
        side = rng.choice([0, 0, 1, "outside"])
        command = rng.choice(EITHER_SIDE + 3 * OUTSIDE * (side == "outside")).format(
            n=number, line=rng.randint(1, 4), key=make_secret("github-token", 100 + number)
        )
        print(side, command)
        outside(command, twin.parent)
        if side == "outside":
            outside(command)
        else:
            assert shells[side](f"(set -e; umask 077; {command})") == ""
        comes_to_hold(dotenv, twin.read_text(), 0o600)
        wait_until(lambda: all(map(is_shown, shells)))
        if rng.random() < 0.04:
            shells[1].process.kill()
            shells[1] = Shell(network)
    assert [shell.end() for shell in shells] == [0, 0]
    assert dotenv.read_text() == twin.read_text()
    assert sorted(each.name for each in network.work.iterdir()) == [".env", ".git"]
