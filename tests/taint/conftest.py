import pytest

from interlock.model.policy import Secrets
from interlock.policy.catalog import load_catalog
from interlock.taint.extractor import Extractor
from interlock.taint.source import Source


@pytest.fixture
def extractor():
    return Extractor(load_catalog(), Secrets())


@pytest.fixture
def found(extractor):
    """The secrets of a result by value. A string is wrapped as a tool's text result."""

    def extract(result, **source):
        if isinstance(result, str):
            result = {"content": [{"type": "text", "text": result}], "structuredContent": {"content": result}}
        secrets = extractor.extract(result, Source(**source)).secrets
        return {secret.value.decode("latin-1"): secret for secret in secrets}

    return extract
