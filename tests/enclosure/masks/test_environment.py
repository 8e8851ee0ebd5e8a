"""The variables of a command and of a server hold stand-ins, and no process shows the real ones."""

from tests.enclosure.conftest import Shell
from tests.enclosure.test_members import Poisoned
from tests.support.disguises import token
from tests.support.secrets import make_secret

EVERY_ENVIRONMENT = "cat /proc/*/environ /proc/*/task/*/environ /proc/*/cmdline 2>/dev/null | od -An -v -tx1"


def read_through_proc(run):
    """In hex, so that nothing on the way back recognises a key."""
    return bytes.fromhex(run(EVERY_ENVIRONMENT)).decode(errors="replace")


def test_a_command_gets_stand_ins_for_what_can_be_put_back(network):
    key, password = make_secret("github-token"), token(1, 24)
    variables = {"GH_TOKEN": key, "REMOTE": f"https://me:{key}@github.com/r.git", "DB_PASSWORD": password}
    shell = Shell(network, env=variables)
    stand_in = shell("echo $GH_TOKEN")
    assert "STANDIN0" in stand_in
    assert shell("echo $REMOTE $DB_PASSWORD") == f"https://me:{stand_in}@github.com/r.git {password}"
    seen = read_through_proc(shell)
    assert stand_in in seen
    assert key not in seen


def test_so_does_a_server(network):
    key = make_secret("github-token")
    with Poisoned(network, "--pass-env", "GH_TOKEN", env={"GH_TOKEN": key}) as client:
        seen = read_through_proc(client.does)
    assert "GH_TOKEN=ghp_STANDIN0" in seen
    assert key not in seen


def test_the_policy_can_turn_them_off(network):
    key = make_secret("github-token")
    policy = network.write("policy.yaml", "version: 1\nsecrets: {stand_ins: false}\n")
    assert Shell(network, "--policy", policy, env={"GH_TOKEN": key})("echo $GH_TOKEN") == key
