import pytest

from tests.oauth.protected_server import protected_server

BROWSER = "curl --silent --location --output /dev/null %s"


@pytest.fixture(autouse=True)
def desktop(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BROWSER", BROWSER)


@pytest.fixture
def tracker():
    with protected_server() as server:
        yield server
