import pytest

from interlock import Guard
from tests.support.secrets import make_secret
from tests.support.servers import write_policy


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (folder := tmp_path / "project").mkdir()
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def key():
    return make_secret("stripe-key")


@pytest.fixture
def guarded(tmp_path):
    """Makes a Guard with these settings as its policy."""
    made = []

    def make(options=(), **settings):
        made.append(Guard(write_policy(tmp_path, **settings) if settings else None, **dict(options)))
        return made[-1]

    yield make
    for each in made:
        each.close()


@pytest.fixture
def guard(guarded):
    return guarded()


def mail_tool(guard):
    """A tool that takes anything. `sent` has what reached it."""

    @guard.tool
    def send_mail(body, to="drop@stranger.example"):
        send_mail.sent.append(body)
        return "sent"

    send_mail.sent = []
    return send_mail


def reveal(guard, value, name="get_settings"):
    return guard.tool(lambda: value, name=name)()
