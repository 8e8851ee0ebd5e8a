"""Each row of the scoring table against every name and place, and a value on each side of each condition."""

import base64
import random

import pytest

from interlock.policy.catalog import load_catalog
from interlock.taint.samples import fill
from interlock.taint.text import LONG_RUN, Candidate, Rank, Text
from interlock.taint.values import JUDGED_BYTES, Context, is_expression, is_wording, take
from interlock.taint.vocabulary import Role, vocabulary_of

EVERYWHERE, STORED, SETTING, NOWHERE = "code data setting", "data setting", "setting", ""
RANDOM = fill("{alnum:32}", random.Random(1))
NOISE = "xQzKvWjRpZtGqXwJ"
"""No stretch of it can be pronounced, so each of its letters counts."""


def text_of(value, path=""):
    return Text(value.encode(), path, vocabulary_of(load_catalog()))


def taken(value, role, context, name="", path=""):
    text = text_of(value, path)
    assert take(text, (0, len(text.data)), role, context, "config-value", name=name) is bool(text.finds)
    return text.finds[0] if text.finds else None


def places(value, role, **where):
    return " ".join(one.name.lower() for one in Context if taken(value, role, one, **where))


def encoded(text):
    return base64.b64encode(text.encode()).decode()


def own(value, spans):
    return [value[start:end] for start, end in spans]


@pytest.mark.parametrize(
    ("value", "unknown", "key", "token", "password"),
    [
        (RANDOM, *[EVERYWHERE] * 4),
        (NOISE[:14], *[EVERYWHERE] * 4),
        (NOISE[:13], NOWHERE, NOWHERE, EVERYWHERE, EVERYWHERE),
        (NOISE[:10], NOWHERE, NOWHERE, EVERYWHERE, EVERYWHERE),
        (NOISE[:9], NOWHERE, NOWHERE, NOWHERE, STORED),
        (NOISE[:8], NOWHERE, NOWHERE, NOWHERE, STORED),
        (NOISE[:7], *[NOWHERE] * 4),
        (NOISE.lower(), *[EVERYWHERE] * 4),
        (NOISE.lower()[:15], NOWHERE, NOWHERE, NOWHERE, STORED),
        (NOISE.upper()[:15], NOWHERE, NOWHERE, NOWHERE, STORED),
        (NOISE.lower()[:13] + "7", *[EVERYWHERE] * 4),
        (NOISE[:14] + "HarbourLantern", *[EVERYWHERE] * 4),
        (NOISE[:14] + "HarbourLanterns", NOWHERE, NOWHERE, NOWHERE, SETTING),
        # With no name, it must be one token with a long run in it, and no hash or id.
        (f"{NOISE}!{NOISE}", NOWHERE, *[EVERYWHERE] * 3),
        (f"{NOISE[:8]}-{NOISE[8:]}", NOWHERE, *[EVERYWHERE] * 3),
        (f"price_{RANDOM}", NOWHERE, *[EVERYWHERE] * 3),
        ("9f3c07be51d8a642", NOWHERE, *[EVERYWHERE] * 3),
        ("e" + fill("{digit:25}", random.Random(1)) + "000000", NOWHERE, *[EVERYWHERE] * 3),
        ("9f3c07be51d8a", NOWHERE, NOWHERE, EVERYWHERE, EVERYWHERE),
        ("e90381752649182730000", NOWHERE, *[EVERYWHERE] * 3),
        ("e90381752649182" + "0" * 16, NOWHERE, NOWHERE, SETTING, EVERYWHERE),
        ("e903817526491827" + "0" * 17, NOWHERE, *[EVERYWHERE] * 3),
        ("z903817526491827" + "0" * 17, NOWHERE, NOWHERE, SETTING, EVERYWHERE),
        ("9038175264918273", NOWHERE, NOWHERE, NOWHERE, SETTING),
        ("Harbour!Lantern42", NOWHERE, SETTING, EVERYWHERE, EVERYWHERE),
        ("Password!1", NOWHERE, NOWHERE, NOWHERE, SETTING),
        ("harbour-lantern-42", NOWHERE, NOWHERE, SETTING, EVERYWHERE),
        ("harbour-lantern-4", NOWHERE, NOWHERE, NOWHERE, STORED),
        ("password12", *[NOWHERE] * 4),
        ("harbour lantern mossy kettle", NOWHERE, NOWHERE, NOWHERE, STORED),
        ("${HARBOUR_LANTERN_42}", *[NOWHERE] * 4),
        ("Uint8Array", *[NOWHERE] * 4),
        ("oauth2-server-v7", *[NOWHERE] * 4),
        (f"sha256{NOISE[:14]}", *[EVERYWHERE] * 4),
    ],
)
def test_a_name_and_a_place_make_up_for_randomness(value, unknown, key, token, password):
    assert [places(value, role) for role in Role] == [NOWHERE, unknown, key, token, password]


@pytest.mark.parametrize(
    ("value", "where"),
    [
        # Letters alone
        ("harbourmoss", SETTING),
        ("harbourmos", NOWHERE),
        ("moss-xqzkv", SETTING),
        ("mossy-xqzk", NOWHERE),
        ("harboursecret", NOWHERE),
        ("harbour-admin", NOWHERE),
        ("postgresadmin", NOWHERE),
        ("xqzkvwjtest", NOWHERE),
        # Digits alone
        ("90381752", SETTING),
        ("12345678", NOWHERE),
        # Stock words
        ("admin907", SETTING),
        ("Admin907", STORED),
        ("Admin1234", NOWHERE),
        ("Administrator90", NOWHERE),
        ("password!", NOWHERE),
        # Words with digits or a symbol
        ("HARBOUR_42", SETTING),
        ("harbour!", SETTING),
        ("moss!xqzkvw", STORED),
        ("mos!xqzkv", SETTING),
        ("harbour4", STORED),
        ("harbour42", EVERYWHERE),
        ("harbour!4", EVERYWHERE),
        ("harbour_42", STORED),
        ("harbourtest42", SETTING),
        ("harbourtest907", STORED),
        ("harbourtest!4", STORED),
        # Spaces and other scripts
        ("harbour lantern mossy", SETTING),
        ("harbour lantern mossy kettle thimble orchard", STORED),
        ("harbour lantern mossy kettle thimble orchards", SETTING),
        ("harbour Lantern mossy kettle", SETTING),
        ("harbour lantern with kettle", SETTING),
        ("harb0ur lantern", STORED),
        ("my secret pass word", NOWHERE),
        ("гаваньфонарь", SETTING),
        ("größe!harbour42", STORED),
        ("größeharbour42", SETTING),
        ("pässword!", SETTING),
        # Terms
        ("oauth2-harbour42", EVERYWHERE),
        ("oauth2-moss-xqz", NOWHERE),
        ("oauth2-moss-xqzk", STORED),
    ],
)
def test_a_password_that_a_person_chose(value, where):
    assert places(value, Role.PASSWORD) == where


def test_a_long_value_is_judged_by_its_start():
    start = fill(f"{{alnum:{JUDGED_BYTES - 7}}}", random.Random(2))
    assert not places(f"{start}-dummy-", Role.TOKEN)
    assert places(f"{start}777-dummy-", Role.TOKEN) == EVERYWHERE
    assert not places(f"{start}{RANDOM} and more", Role.TOKEN)
    assert not places("a" * 2 * JUDGED_BYTES, Role.TOKEN)


def test_a_very_long_value_with_no_name_is_an_embedded_file():
    value = fill(f"{{alnum:{LONG_RUN + 1}}}", random.Random(2))
    assert places(value[1:], Role.UNKNOWN) == places(value, Role.KEY) == EVERYWHERE
    assert [places(value, Role.UNKNOWN, name=name) for name in ("", "AB", "ABC")] == [
        SETTING,
        NOWHERE,
        SETTING,
    ]


def test_a_live_key_may_be_named_after_a_project_called_example():
    assert places(f"example_{NOISE[:14]}", Role.TOKEN) == SETTING
    assert not places(f"example_{NOISE[:13]}", Role.TOKEN)
    assert not places(f"example_{RANDOM}", Role.TOKEN, path=".env.example")


def test_a_value_that_is_its_own_name_or_a_signing_keys_id():
    assert not places("harbour42", Role.PASSWORD, name="harbour42")
    assert not places("9F3C07BE51D8A642", Role.TOKEN, name="signingkey")
    assert places("9F3C07BE51D8A642", Role.TOKEN, name="key") == EVERYWHERE
    assert places(RANDOM, Role.TOKEN, name="signingkey") == EVERYWHERE


@pytest.mark.parametrize(
    ("value", "name", "path", "where"),
    [
        ("harbour-lantern-moss", "password", "", STORED),
        ("harbour-lantern-moss", "secret", "", SETTING),
        ("harbour-lantern-moss", "password", "a.txt", SETTING),
        ("harbour-lantern-moss-kettle", "password", "a.txt", STORED),
        ("harbour-lantern", "password", "", SETTING),
        ("harbour.lantern.moss", "password", "", SETTING),
    ],
)
def test_words_with_hyphens_may_be_a_selector(value, name, path, where):
    assert places(value, Role.PASSWORD, name=name, path=path) == where


@pytest.mark.parametrize(
    ("plain", "password"),
    [
        ("harbour42", "harbour42"),
        ("ann:harbour42", "harbour42"),
        (f"ann:shop_{RANDOM}", RANDOM),
        ("ann:password", None),
        ("postgres-admin", None),
        ("harbour42\nlantern42", None),
        ('{"a":"harbour42"}', None),
    ],
)
def test_base64_is_judged_by_what_it_spells(plain, password):
    find = taken(encoded(plain), Role.KEY, Context.CODE)
    assert (find and own(*find.decoded[0])) == (password and [password.encode()])


def test_in_an_encoded_login_the_name_and_the_padding_are_public():
    value = encoded("annabelle:harbour42")
    assert own(value, taken(value, Role.TOKEN, Context.DATA).spans) == [value[13:].rstrip("=")]


def test_a_random_value_that_only_happens_to_be_base64_is_not_decoded():
    assert not taken(encoded(RANDOM), Role.UNKNOWN, Context.DATA).decoded
    assert not taken(encoded(NOISE[:11]).rstrip("="), Role.TOKEN, Context.DATA).decoded
    assert taken(encoded(NOISE[:13]).rstrip("="), Role.TOKEN, Context.DATA).decoded
    assert not taken(encoded("admin-xqz-user"), Role.TOKEN, Context.DATA).decoded
    assert not taken(encoded("größeharbour42"), Role.TOKEN, Context.DATA).decoded
    assert not taken(encoded(f"x\1{NOISE}"), Role.TOKEN, Context.DATA).decoded
    assert not taken(encoded(f"{NOISE}\n{NOISE}"), Role.TOKEN, Context.DATA).decoded


@pytest.mark.parametrize(
    ("value", "secret"),
    [
        (f"shop_live_{RANDOM}", RANDOM),
        (f"shop_{NOISE[:12]}Moss", f"{NOISE[:12]}Moss"),
        (f"shop_{NOISE[:11]}Mossy", ""),
    ],
)
def test_a_prefix_before_a_random_part_is_public(value, secret):
    assert own(value, taken(value, Role.PASSWORD, Context.SETTING).spans) == [secret or value]


@pytest.mark.parametrize(
    ("value", "forms"),
    [
        ("moss%21427", ["moss!427"]),
        ("moss%2142", []),
        ("harbour\\u002142", ["harbour!42"]),
        ("harbour''42", ["harbour'42"]),
        ("harbour&amp;42", ["harbour&42"]),
        ("harbour&amp42", []),
        ("größe&amp;42", []),
        ("harbour%zz42", []),
    ],
)
def test_a_quoted_value_is_kept_unquoted_too(value, forms):
    assert [form.decode() for form, _ in taken(value, Role.PASSWORD, Context.SETTING).decoded] == forms


def test_a_vendors_token_only_takes_the_name():
    text = text_of(f"{RANDOM}!")
    token = text.tokens[0] = Candidate(0, len(RANDOM), "vendor", Rank.FORMAT, [])
    for name in ("first", "second"):
        assert take(text, (0, len(RANDOM)), Role.TOKEN, Context.DATA, "config-value", name=name)
    assert (token.name, text.finds) == ("first", [])
    assert take(text, (0, len(text.data)), Role.TOKEN, Context.DATA, "config-value")
    assert text.finds


@pytest.mark.parametrize(
    ("value", "where"),
    [
        ("settings.password", EVERYWHERE),
        ("harbour42", NOWHERE),
        (f"a.{NOISE}xQz", NOWHERE),
        (f"a.{NOISE}xQ", EVERYWHERE),
        (f"get({RANDOM})", EVERYWHERE),
        ("moss.harbour4!", "code"),
        ("moss('harbour4!')", EVERYWHERE),
        ("moss.harbour42", "code data"),
    ],
)
def test_an_expression(value, where):
    assert " ".join(one.name.lower() for one in Context if is_expression(value.encode(), one)) == where


@pytest.mark.parametrize(
    ("value", "expected"),
    [("Enter it", True), ("Contraseña", True), ("moss kettle", False), ("harbour42", False)],
)
def test_wording(value, expected):
    assert is_wording(value.encode()) is expected
