import pytest

from tests.hooks.hooking import end_scopes
from tests.support.secrets import make_secret


@pytest.fixture(autouse=True)
def own_user(tmp_path, monkeypatch, interlock_home):
    """Hooks read the clients' files, so no test sees the real ones. No scope outlives its test."""
    (tmp_path / "user").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME"):
        monkeypatch.delenv(name, raising=False)
    yield tmp_path / "user"
    end_scopes()


@pytest.fixture
def key():
    return make_secret("stripe-key")


@pytest.fixture
def dotenv(tmp_path, key):
    path = tmp_path / ".env"
    path.write_text(f"STRIPE_KEY={key}\n")
    return path
