import json

import pytest

from tests.support.hosts import Reply, WebHost


def as_json(value, status=200, **headers):
    return Reply(json.dumps(value).encode(), status, {"content-type": "application/json", **headers})


@pytest.fixture
def host(network):
    """Makes a mock that has a trusted certificate."""

    def make(name, answer=lambda asked: Reply(), port=443, **options):
        return WebHost(network.listen(name, port), network.tls(name), answer, **options)

    return make
