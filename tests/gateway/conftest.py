import pytest

from tests.gateway.bench import Bench


@pytest.fixture
def bench(tmp_path):
    made = Bench(tmp_path)
    yield made
    made.close()
    assert made.judge.open_filters == 0
    assert not [text for text in made.judge.troubles if "fault of its own" in text]
