import pytest

from tests.support.secrets import make_secret


@pytest.fixture
def secret():
    return make_secret("github-token")


@pytest.fixture
def secret_file(tmp_path, secret):
    path = tmp_path / "credentials.env"
    path.write_text(f"GITHUB_TOKEN={secret}\n")
    return str(path)


@pytest.fixture
def received(tmp_path):
    """For a fixture server's `--log`."""
    return tmp_path / "received.jsonl"
