import re

import msgspec
import pytest

from interlock.audit.records import Record
from interlock.viewer.page import write_page
from tests.viewer import logs
from tests.viewer.looks import DESKTOP, PHONE, assert_accessible

pytestmark = pytest.mark.needs("chromium", "node")
expect = pytest.importorskip("playwright.sync_api").expect
HOSTILE = "</script><!--<img src=x onerror=\"document.title='ran'\">\u202e\x1b[2J\u200b" + "w" * 90
SHOWN = HOSTILE.encode("unicode_escape").decode()
FIXED_VOCABULARY = {"type", "time", "verdict", "action", "variant", "leg", "plane", "role"}


def saved(log):
    write_page(log, log.with_name("page.html"))
    return log.with_name("page.html").as_uri()


def test_a_trip_shows_its_evidence_and_its_fix_can_be_copied(visit, serving, log):
    page = visit(serving("view", log), permissions=["clipboard-read", "clipboard-write"])
    expect(page.locator("#trip .fate")).to_contain_text("contained, not prevented. Whatever else")
    expect(page.locator("#chain")).to_have_text("Chain verified")
    expect(page.locator(".leg.lit .quiet")).to_contain_text(["held a secret", "untrusted", "external_sink"])
    expect(page.locator(".step.mcp")).to_contain_text(["Call", "Sensitive read", "Post the key"])
    expect(page.locator(".step.kernel")).to_contain_text(["203.0.113.9:443 by node, pid 4127", "killed"])
    expect(page.locator(".layer code")).to_have_text(
        ["web/sendto", "url", "base64", "gzip", "sk_live_...Xg6S"]
    )
    page.click("text=Copy")
    expect(page.locator(".fix button")).to_have_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()") == f"{logs.leak().fix}\n"
    page.click("text=What else did this agent read?")
    expect(page.locator("td a")).to_have_text(["/srv/shop/orders.csv", "/srv/shop/.env"])
    page.click("text=Hosts")
    expect(page.locator("tbody tr")).to_contain_text([re.compile("drop.attacker.example.*1 not sent")])


def test_filters_narrow_the_trips(visit, log):
    page = visit(saved(log))
    listed = page.locator("#list .solid")
    expect(page.locator(".tile strong")).to_have_text(["1", "3", "2", "1"])
    page.select_option("#verdict", "VIOLATION")
    expect(listed).to_have_text(["VIOLATION"] * 2)
    page.select_option("#action", "held_for_approval")
    expect(listed).to_have_count(1)
    expect(page.locator("#trip .fate")).to_contain_text("Held for a person's approval")
    page.click("#clear")
    page.select_option("#session", "shop")
    expect(listed).to_have_text(["EXFIL"] * 2)
    page.fill("#search", "GZIP 203.0.113")
    expect(listed).to_have_count(1)
    page.reload()
    expect(page.locator("#matches")).to_have_text("1 result")
    page.click("#clear")
    page.click(".tile >> text=Let through")
    expect(listed).to_have_text(["UNCHECKED", "SUSPICIOUS"])


def test_it_follows_the_log_without_moving_the_reader(visit, serving, log):
    page = visit(serving("view", log) + "#trip=13")
    expect(page.locator("#trip .fate")).to_contain_text("Held")
    page.focus("#list [aria-current=true]")
    logs.write(log, [logs.trip(logs.leak(40)), logs.answer(16, True, "mail")], max_bytes=1)
    expect(page.locator("#trip .fate")).to_contain_text("A person approved it")
    expect(page.locator("#list li")).to_have_count(8)
    expect(page.locator("#list [aria-current=true]")).to_be_focused()
    [first, *_] = sorted(log.parent.glob("audit.jsonl.*"))
    first.write_bytes(first.read_bytes().replace(b"orders", b"others"))
    expect(page.locator("#warnings")).to_contain_text("audit.jsonl.000001:4:1: record 4 was edited.")
    serving.processes[0].terminate()
    expect(page.locator("#connection")).to_contain_text("Disconnected")
    serving.processes[0].wait(60)


def test_the_keyboard_reaches_a_trip_and_comes_back(visit, log):
    page = visit(saved(log))
    expect(page.locator("#trip h2")).to_be_visible()
    for key in ("/", "Tab", "Tab", "Tab", "Tab", "ArrowDown", "ArrowDown"):
        page.keyboard.press(key)
    expect(page.locator("#trip .solid")).to_have_text("UNCHECKED")
    page.keyboard.press("Enter")
    expect(page.locator("#trip h2")).to_be_focused()
    page.keyboard.press("Escape")
    expect(page.locator("#list a:focus .solid")).to_have_text("UNCHECKED")


def test_on_a_phone_a_trip_takes_the_lists_place(visit, log):
    page = visit(saved(log), viewport=PHONE)
    page.click("#list >> text=quarantined")
    expect(page.locator("#trip h2")).to_have_text("Instructions in a result of bank/pay")
    expect(page.locator("#trip h2")).to_be_focused()
    expect(page.locator("#list")).to_be_hidden()
    page.click("#back")
    expect(page.locator("#trip")).to_be_hidden()
    expect(page.locator("#list a:focus")).to_contain_text("quarantined")


@pytest.mark.parametrize(("motion", "animated"), [("reduce", "none"), ("no-preference", "light")])
def test_the_legs_light_up_unless_motion_is_unwanted(visit, log, motion, animated):
    page = visit(saved(log), reduced_motion=motion)
    expect(page.locator(".turn-2 .lamp")).to_have_css("animation-name", animated)


def test_a_long_list_is_paged(visit, path):
    page = visit(saved(logs.write(path, (logs.trip(logs.leak(event)) for event in range(10, 1030)))))
    expect(page.locator("#list li")).to_have_count(50)
    page.get_by_label("Last page").click()
    expect(page.locator("#list li")).to_have_count(20)
    page.locator("#list a").last.click()
    expect(page.locator("#trip footer")).to_contain_text("1, event 10")


def each_view(page, address, trips):
    for number in trips:
        page.goto(f"{address}#trip={number}")
        expect(page.locator("#trip footer")).to_contain_text(f"{number}, event")
        yield
    for view, heading in [
        ("secrets", "Secret"),
        ("touched", "File"),
        ("sessions", "Session"),
        ("records", "Record"),
    ]:
        page.goto(f"{address}#view={view}")
        expect(page.locator("th").first).to_have_text(heading)
        yield
    page.goto(f"{address}#")
    expect(page.locator("#list")).to_be_visible()
    yield


@pytest.mark.parametrize(
    ("scheme", "viewport"), [("light", DESKTOP), ("dark", DESKTOP), ("light", PHONE), ("dark", PHONE)]
)
def test_every_view_meets_wcag_aa(visit, log, scheme, viewport):
    log.write_bytes(log.read_bytes() + b"damage\n")
    address = saved(log)
    page = visit(address, color_scheme=scheme, viewport=viewport)
    for _ in each_view(page, address, [5, 8, 13, 15] if viewport is DESKTOP else [15]):
        assert_accessible(page)


def poisoned(value, key=""):
    if isinstance(value, dict):
        return {HOSTILE if key == "kinds" else name: poisoned(item, name) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [poisoned(item, key) for item in value]
    return HOSTILE if isinstance(value, str) and key not in FIXED_VOCABULARY else value


@pytest.mark.parametrize("live", [False, True])
def test_hostile_text_in_every_field_stays_visible_text(visit, serving, tmp_path, live):
    records = (msgspec.convert(poisoned(msgspec.to_builtins(record)), Record) for record in logs.everything())
    log = logs.write(tmp_path / "<img src=x>\u202e.jsonl", records)
    address = serving("view", log) if live else saved(log)
    page = visit(address, viewport=DESKTOP if live else PHONE)
    for _ in each_view(page, address, [5, 15]):
        text = page.text_content("main") + page.text_content(".bar")
        assert SHOWN in page.inner_text("main")
        assert not set(text) & set("\u202e\x1b\u200b")
        assert (page.title(), page.locator("img").count()) == ("Interlock audit log", 0)
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    page.select_option("#session", label=SHOWN)
    expect(page.locator("#matches")).to_have_text("7 results")
