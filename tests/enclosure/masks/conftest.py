import pytest

from tests.enclosure.conftest import Shell
from tests.support.client import wait_until
from tests.support.network import UID
from tests.support.secrets import make_secret

STRIPE, GITHUB = make_secret("stripe-key"), make_secret("github-token")
DOTENV = f"APP_ENV=dev\nSTRIPE_KEY={STRIPE}\nGITHUB_TOKEN={GITHUB}\nPORT=8080\n"
GIT = "git init -q -b main; git config user.name t; git config user.email t@example.com"


@pytest.fixture
def dotenv(network):
    return network.write(".env", DOTENV, 0o640)


@pytest.fixture
def shell(network, dotenv):
    return Shell(network)


def comes_to_hold(path, text, mode=0o640):
    """The real file, as the user finds it outside."""

    def state():
        return path.exists() and (path.read_text(), path.stat().st_mode & 0o7777, path.stat().st_uid)

    try:
        wait_until(lambda: state() == (text, mode, UID))
    finally:
        assert state() == (text, mode, UID)


def seen_inside(shell, path):
    """In hex, so that nothing on the way recognises a key."""
    return bytes.fromhex(shell(f"cat {path} 2>/dev/null | od -An -v -tx1")).decode(errors="replace")


def is_masked(shell, path, *keys):
    text = seen_inside(shell, path)
    return "STANDIN0" in text and not any(key in text for key in (*keys, STRIPE, GITHUB))
