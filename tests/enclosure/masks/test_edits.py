"""Whatever a program inside does to a masked file, the real one keeps its keys, mode and owner."""

import os

import pytest

from tests.enclosure.conftest import Shell
from tests.enclosure.masks.conftest import DOTENV, GIT, STRIPE, comes_to_hold, is_masked
from tests.support.client import wait_until
from tests.support.secrets import make_secret

NEXT_PORT = "sed s/8080/9090/"
PYTHON = "python -c \"import os, shutil; text = open('.env').read().replace('8080', '9090'); {}\""
SAVES = [
    f'text=$({NEXT_PORT} .env); echo "$text" > .env',
    f'text=$({NEXT_PORT} .env); : > .env; sleep 0.1; echo "$text" >> .env',
    f"{NEXT_PORT} -i .env",
    f"{NEXT_PORT} -i $PWD/.env",
    f"ln -sfn $PWD here; {NEXT_PORT} -i here/.env",
    f"{NEXT_PORT} -i.bak .env; rm .env.bak",
    "perl -pi -e s/8080/9090/ .env",
    f"{NEXT_PORT} .env > draft; mv draft .env",
    f"{NEXT_PORT} .env > .env.tmp.1; sleep 0.1; mv -f .env.tmp.1 .env",
    f"{NEXT_PORT} .env > draft; cp draft .env",
    f"{NEXT_PORT} .env > draft; install -m 644 draft .env",
    f"{NEXT_PORT} .env > $XDG_RUNTIME_DIR/draft; mv $XDG_RUNTIME_DIR/draft .env",
    f"{NEXT_PORT} .env > draft; rm .env; cp draft .env",
    f"{{ rm .env; {NEXT_PORT} > .env; }} < .env",
    f"mv .env old; {NEXT_PORT} old > .env; rm old",
    PYTHON.format("f = open('t', 'w'); f.write(text); f.close(); os.replace('t', '.env')"),
    PYTHON.format("f = open('t', 'w'); f.write(text); os.replace('t', '.env'); f.close()"),
    PYTHON.format("f = open('.env', 'r+'); f.write(text); f.truncate(); f.close()"),
    f"exec 7< .env; {NEXT_PORT} -i .env; exec 7<&-",
]
EDITORS = {
    "node": [
        "node -e \"fs.writeFileSync('.env.tmp.7', fs.readFileSync('.env', 'utf8').replace('8080', '9090'), "
        "{flush: true}); fs.chmodSync('.env.tmp.7', fs.statSync('.env').mode); "
        "fs.renameSync('.env.tmp.7', '.env')\""
    ],
    "vim": [
        f"vim -u NONE -i NONE -N -es -c 'set {way}' -c %s/8080/9090/ -c wq .env"
        for way in ("backupcopy=auto", "backupcopy=yes", "backupcopy=no", "nowritebackup")
    ],
    "bwrap": [f"bwrap --ro-bind / / --bind . $PWD --dev /dev {NEXT_PORT} -i .env"],
}


def try_each(shell, dotenv, commands):
    for command in commands:
        assert (shell(command), shell.status) == ("", 0), command
        comes_to_hold(dotenv, DOTENV.replace("8080", "9090"))
        assert is_masked(shell, ".env"), command
        assert shell("grep PORT .env") == "PORT=9090", command
        shell("sed -i s/9090/8080/ .env")
        assert dotenv.read_text() == DOTENV
    assert shell.end() == 0
    assert ".env" not in shell.told
    for path in dotenv.parent.parent.rglob("*"):
        assert path == dotenv or not path.is_file() or STRIPE.encode() not in path.read_bytes(), path


def test_every_way_of_saving_works(shell, dotenv):
    try_each(shell, dotenv, SAVES)


@pytest.mark.parametrize("editor", [pytest.param(each, marks=pytest.mark.needs(each)) for each in EDITORS])
def test_so_do_editors_and_sandboxes(shell, dotenv, editor):
    try_each(shell, dotenv, EDITORS[editor])


def test_the_last_write_is_saved_before_exec_returns(network, dotenv):
    assert network.interlock("exec", "--", "sh", "-c", "echo A=1 >> .env").returncode == 0
    assert dotenv.read_text() == f"{DOTENV}A=1\n"


def test_a_key_goes_back_only_under_its_name(shell, dotenv):
    stand_in = shell(". ./.env; echo NEXT_PUBLIC_KEY=$STRIPE_KEY >> .env; echo $STRIPE_KEY")
    comes_to_hold(dotenv, text := f"{DOTENV}NEXT_PUBLIC_KEY={stand_in}\n")
    shell("""sed -i -E 's/^(STRIPE_KEY)=(.*)/# export \\1="\\2"/' .env""")
    assert dotenv.read_text() == text.replace(f"STRIPE_KEY={STRIPE}", f'# export STRIPE_KEY="{STRIPE}"')
    shell.end()
    assert ".env holds a stand-in for NEXT_PUBLIC_KEY" in shell.told


def test_a_copy_holds_stand_ins_until_it_is_the_only_one(network, shell, dotenv):
    shell("cp .env .env.local; cp .env notes.txt; echo A=1 >> .env")
    comes_to_hold(dotenv, f"{DOTENV}A=1\n")
    assert STRIPE not in (network.work / ".env.local").read_text()
    shell("rm .env")
    comes_to_hold(network.work / ".env.local", DOTENV)
    assert is_masked(shell, ".env.local")
    assert STRIPE not in (network.work / "notes.txt").read_text()


@pytest.mark.parametrize(
    "command", ["rm .env", ": > .env", "sed -i /STRIPE/d .env", "git init -q; git clean -qfx"]
)
def test_a_key_that_is_deleted_comes_back_from_a_copy_in_a_later_run(network, shell, dotenv, command):
    shell(f"cp .env ~/copy; {command}")
    shell.end()
    assert not dotenv.exists() or STRIPE not in dotenv.read_text()
    assert "no longer has the key STRIPE_KEY" in shell.told
    network.interlock("exec", "--", "sh", "-c", "cat ~/copy > .env")
    comes_to_hold(dotenv, DOTENV)


def test_a_file_that_is_moved_takes_its_keys_along_and_stays_masked_in_the_next_run(network, dotenv):
    network.write("api/.env", other := f"GITHUB_TOKEN={make_secret('github-token', 1)}\n")
    shell = Shell(network)
    shell("mkdir node_modules; mv api node_modules; mv .env notes.txt; echo A=1 >> notes.txt")
    assert not dotenv.exists()
    comes_to_hold(network.work / "notes.txt", f"{DOTENV}A=1\n")
    comes_to_hold(network.work / "node_modules/api/.env", other, 0o600)
    shell.process.kill()
    shell = Shell(network)
    assert is_masked(shell, "notes.txt")
    assert is_masked(shell, "node_modules/api/.env")
    shell("mv notes.txt .env; mv node_modules/api/.env .env")
    comes_to_hold(dotenv, other)


def test_git_stashes_stand_ins_and_the_keys_come_back(network, shell, dotenv):
    shell(f"{GIT}; git commit -q --allow-empty -m Start; git stash -qu")
    assert not dotenv.exists()
    assert "STANDIN0" in shell("git show stash^3:.env")
    shell("git stash apply -q")
    comes_to_hold(dotenv, DOTENV)
    assert is_masked(shell, ".env")
    shell("rm .env")
    shell.end()
    network.run(["git", "stash", "pop"], check=True)
    assert is_masked(Shell(network), ".env")
    comes_to_hold(dotenv, DOTENV)


def test_chmod_inside_can_close_a_file_but_not_open_it_to_others(network, shell, dotenv):
    for mode, result in (("600", 0o600), ("740", 0o740), ("666", 0o640), ("400", 0o400)):
        shell(f"chmod {mode} .env")
        comes_to_hold(dotenv, DOTENV, result)
    assert "denied" in shell("echo A=1 >> .env")
    shell("sed -i s/8080/1/ .env")
    comes_to_hold(dotenv, DOTENV.replace("8080", "1"), 0o400)
    dotenv.chmod(0o644)
    wait_until(lambda: shell("stat -c %a .env") == "644")


def test_edits_from_outside_are_shown_masked_and_none_is_lost(network, shell, dotenv):
    new = make_secret("github-token", 1)
    for number, save in enumerate(
        ("echo {} >> .env", "sed -i '$a {}' .env", "(cat .env; echo {}) > d; rm .env; mv d .env")
    ):
        network.run(["sh", "-c", save.format(f"TOKEN_{number}={new}")], check=True)
        wait_until(lambda number=number: f"TOKEN_{number}=ghp_STANDIN0" in shell("cat .env"))
        shell(f"echo INSIDE_{number}=1 >> .env")
        wait_until(lambda number=number: dotenv.read_text().endswith(f"={new}\nINSIDE_{number}=1\n"))
        assert is_masked(shell, ".env", new)
    assert dotenv.read_text().startswith(DOTENV)


def test_two_agents_and_the_user_append_at_once(network, dotenv):
    loop = "for n in $(seq 40); do echo {}_$n=1 >> .env; sleep 0.01; done"
    shells = [Shell(network), Shell(network)]
    for shell, name in zip(shells, "AB", strict=True):
        shell(f"({loop.format(name)}) > /dev/null 2>&1 &")
    network.run(["sh", "-c", loop.format("C")], check=True)
    for shell in shells:
        shell("wait")
        assert is_masked(shell, ".env")
    assert [shell.end() for shell in shells] == [0, 0]
    text = dotenv.read_text()
    assert text.startswith(DOTENV)
    for name in "ABC":
        assert [line for line in text.split() if line.startswith(f"{name}_")] == [
            f"{name}_{n}=1" for n in range(1, 41)
        ]


def test_a_program_that_is_killed_halfway_through_saves_nothing(network, dotenv):
    script = (
        "(exec > .env; echo APP_ENV=half; touch begun; sleep 60) & until [ -e begun ]; do sleep 0.05; done"
    )
    ended = network.interlock("exec", "--linger", "0", "--", "sh", "-c", script)
    assert dotenv.read_text() == DOTENV
    assert "APP_ENV=half" in ended.stderr


def test_on_a_full_disk_the_file_is_whole_and_the_edit_is_saved_once_there_is_room(network):
    network.run(
        ["mount", "-t", "tmpfs", "-o", "size=64k,mode=777", "small", network.work], root=True, check=True
    )
    network.run(["sh", "-c", "umask 027; cat > .env"], input=DOTENV, check=True)
    dotenv = type(network.work)(network.seen_from_outside(network.work)) / ".env"
    shell = Shell(network)
    shell("cat /dev/zero > filler; (seq -f N%g=1 2000; cat .env) > ~/long; cat ~/long > .env")
    wait_until(lambda: "No space left" in shell.told)
    assert dotenv.read_text() == DOTENV
    assert "No space left" in shell("cat .env > ~/long; : > draft; mv draft .env")
    assert dotenv.read_text() == DOTENV
    shell("rm filler")
    comes_to_hold(dotenv, "".join(f"N{n}=1\n" for n in range(1, 2001)) + DOTENV)


def test_under_sudo_the_file_stays_its_users(network, dotenv):
    variables = {
        "SUDO_USER": "tester",
        "SUDO_UID": str(dotenv.stat().st_uid),
        "INTERLOCK_HOME": network.folder / "root",
    }
    roots = network.write("roots", "ROOTS=1\n")
    os.chown(roots, 0, 0)
    shell = Shell(network, root=True, env=variables)
    assert shell("id -un") == "tester"
    assert is_masked(shell, ".env")
    shell("sed -i s/8080/1/ .env; mv -f roots .env")
    assert shell.status
    comes_to_hold(dotenv, DOTENV.replace("8080", "1"))
