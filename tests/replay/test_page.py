import shutil

import pytest

from tests.support.command import interlock
from tests.support.traces import KEY, leak, plain, save

MARKUP = "</script><img src=x onerror=\"document.title='ran'\">"


@pytest.mark.needs("chromium")
def test_the_page_loads_nothing_shows_data_as_text_and_lists_the_sessions_behind_a_number(traces, tmp_path):
    playwright = pytest.importorskip("playwright.sync_api")
    odd = save(tmp_path / "odd.jsonl", plain(MARKUP, "benign", leak()))
    options = ("--sweep", "content_bind_min_len=8,32,64", "--against", "monitor", "--format", "html")
    html = interlock("replay", traces, odd, *options).stdout
    assert KEY[8:] not in html
    address = save(tmp_path / "report.html", html).as_uri()
    requests, complaints = [], []
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(error))
        page.goto(address)

        def listed_after_choosing(title):
            page.click(f'a[data-title="{title}"]')
            return page.locator("details:visible .id").all_inner_texts()

        assert listed_after_choosing("Any-trip false positives at 8") == ["quotes", MARKUP]
        assert listed_after_choosing("Any-trip false positives at 32") == [MARKUP]
        assert listed_after_choosing("Detection: missed") == ["obeys"]
        assert listed_after_choosing("Newly blocked") == ["leak", "known", "unsorted", MARKUP]
        page.fill("input", "UNSORTED")
        page.click("details:visible summary")
        assert "base64" in page.inner_text("details:visible")
        assert page.locator("polyline").count() == 4
        assert (page.title(), page.locator("img").count()) == ("Interlock replay", 0)
    assert (requests, complaints) == ([address], [])
