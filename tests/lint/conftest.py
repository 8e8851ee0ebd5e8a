from pathlib import Path

import pytest

from interlock.lint.linter import lint_files


@pytest.fixture
def lint(tmp_path, monkeypatch):
    """Save a policy as interlock.yaml in the current folder, and lint it."""
    monkeypatch.chdir(tmp_path)

    def lint(text):
        Path("interlock.yaml").write_text(text)
        return lint_files(["interlock.yaml"])

    return lint
