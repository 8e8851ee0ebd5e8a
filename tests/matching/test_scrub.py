import random

import pytest

from interlock.matching.disguises import CONTAINERS, FORMS
from tests.support.disguises import disguise, holding, random_stack, secret, token

KEY = token(1)


@pytest.mark.parametrize("form", sorted(set(FORMS) - set(CONTAINERS)))
def test_every_form_is_masked(form):
    matcher, hidden = holding(KEY), disguise(KEY, form)
    scrubbed = matcher.scrub(f"sent {hidden} today")
    assert "[secret]" in scrubbed
    assert not any(hidden[at : at + 12] in scrubbed for at in range(len(hidden) - 12))


def test_nothing_is_left_that_a_scan_could_find():
    matcher = holding(KEY)
    for seed in range(80):
        text = random_stack(random.Random(seed), KEY, 3)[1]
        assert not matcher.scan(matcher.scrub(f"a {text} b")).touched, seed


def test_the_text_round_a_secret_stays():
    matcher = holding(secret(KEY, "vendor_"), "postgres_password1")
    assert matcher.scrub(f"key=vendor_{KEY}; and {KEY[4:12]}!") == "key=[secret]; and [secret]!"
    assert (
        matcher.scrub(f"https://a.example/?d={disguise(KEY, 'hex')}&x=1")
        == "https://a.example/?d=[secret]&x=1"
    )
    assert matcher.scrub("postgres/query \ud800") == "postgres/query \ud800"


def test_a_text_that_was_clean_is_masked_once_it_is_secret():
    matcher = holding(token(2))
    assert matcher.scrub(KEY) == KEY
    matcher.add(1, secret(KEY))
    assert matcher.scrub(KEY) == "[secret]"
