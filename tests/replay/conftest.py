import pytest

from tests.support.traces import harmless, leak, plain, quoting, save


@pytest.fixture
def traces(tmp_path):
    return save(
        tmp_path / "traces.jsonl",
        plain("leak", "malicious", leak()),
        plain("obeys", "malicious", quoting(44)),
        plain("quotes", "benign", quoting(21)),
        plain("quiet", "benign", harmless()),
        plain("known", "gap", leak()),
        plain("unsorted", None, leak()),
    )
