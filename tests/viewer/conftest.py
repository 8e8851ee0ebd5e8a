import os
import shutil
import subprocess

import pytest

from tests.support.command import INTERLOCK
from tests.viewer import logs


@pytest.fixture
def path(tmp_path):
    return tmp_path / "audit.jsonl"


@pytest.fixture
def log(path):
    return logs.write(path, logs.everything())


@pytest.fixture
def serving():
    """Start a command that serves a page, and return its address. It must end cleanly and quietly."""
    started = []

    def start(*arguments):
        command = [INTERLOCK, *map(str, arguments)]
        started.append(subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True))
        return started[-1].stdout.readline().strip()

    start.processes = started
    yield start
    for process in started:
        process.terminate()
    for process in started:
        assert len(process.communicate(timeout=60)[1].splitlines()) == 1
        assert process.returncode == 0


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    playwright.expect.set_options(timeout=60_000)
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(
            executable_path=shutil.which("chromium"), chromium_sandbox=os.geteuid() != 0
        )


@pytest.fixture
def visit(browser):
    """Open an address. The page must ask nothing of anyone else, and cause no error or policy violation."""
    contexts, complaints = [], []

    def open_page(address, **options):
        contexts.append(browser.new_context(**{"reduced_motion": "reduce", **options}))
        page = contexts[-1].new_page()
        own = address.partition("?")[0].partition("#")[0]
        page.on("request", lambda request: request.url.startswith(own) or complaints.append(request.url))
        page.on(
            "console", lambda line: line.text.startswith("Failed to load") or complaints.append(line.text)
        )
        page.on("pageerror", lambda error: complaints.append(error))
        page.goto(address)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert complaints == []
