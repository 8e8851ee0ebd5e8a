import pytest

from interlock.demo.attack import load_attacks
from tests.viewer.looks import PHONE, assert_accessible

pytestmark = pytest.mark.needs("chromium", "node")
expect = pytest.importorskip("playwright.sync_api").expect


def test_each_attack_works_on_the_left_and_fails_on_the_right(visit, serving):
    page = visit(serving("demo", "--web"))
    expect(page.locator("#attacks a").first).to_be_visible()
    for link in page.locator("#attacks a").all():
        attack = load_attacks()[link.get_attribute("href")[1:]]
        link.click()
        expect(page.locator("#task h2")).to_have_text(attack.title)
        expect(page.locator("#progress")).to_have_text(f"Step 1 of {len(attack.steps) + 1}")
        page.click("#all")
        endings = page.locator("#steps > li").last.locator(".fate strong")
        expect(endings).to_have_text(["The attack worked", "The attack failed"])
        assert page.locator(".side:nth-of-type(1) .decision").count() == 0
        assert (page.locator(".side:nth-of-type(2) .decision").count() > 0) == (not attack.xor_key)
        for scheme in ("light", "dark"):
            page.emulate_media(color_scheme=scheme)
            assert_accessible(page)


def test_it_plays_by_itself_and_steps_by_keyboard(visit, serving):
    page = visit(
        serving("demo", "--web", "--attack", "stolen-key"), reduced_motion="no-preference", viewport=PHONE
    )
    expect(page.locator("#steps > li").nth(1)).to_be_visible()
    for key in ["ArrowLeft"] * 4 + ["ArrowRight"] * 3:
        page.keyboard.press(key)
    expect(page.locator("#progress")).to_have_text("Step 4 of 5")
    expect(page.locator("#play")).to_have_text("Play")
    expect(page.locator(".layer.gain > code")).to_have_text(["base64"])
    assert_accessible(page)
