import pytest

from tests.support.judged import Judged


@pytest.fixture
def judged():
    made = []

    def make(*arguments, **options):
        made.append(Judged(*arguments, **options))
        return made[-1]

    yield make
    for each in made:
        each.close()
