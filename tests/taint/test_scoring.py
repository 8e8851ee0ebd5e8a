"""Each row of the scoring table, against every name and place."""

import random

import pytest

from interlock.policy.catalog import load_catalog
from interlock.taint.samples import fill
from interlock.taint.text import Text
from interlock.taint.values import Context, take
from interlock.taint.vocabulary import Role, vocabulary_of

EVERYWHERE, NOWHERE = "code data setting", ""


def places(value, role):
    text = Text(value.encode(), "", vocabulary_of(load_catalog()))
    taken = (one for one in Context if take(text, (0, len(text.data)), role, one, "config-value"))
    return " ".join(one.name.lower() for one in taken)


@pytest.mark.parametrize(
    ("value", "unknown", "key", "token", "password"),
    [
        (fill("{alnum:32}", random.Random(1)), EVERYWHERE, EVERYWHERE, EVERYWHERE, EVERYWHERE),
        ("xQzKvWjRpZtG", NOWHERE, NOWHERE, EVERYWHERE, EVERYWHERE),
        ("e" + fill("{digit:25}", random.Random(1)) + "000000", NOWHERE, *[EVERYWHERE] * 3),
        ("Harbour!Lantern42", NOWHERE, "setting", EVERYWHERE, EVERYWHERE),
        ("harbour-lantern-42", NOWHERE, NOWHERE, "setting", EVERYWHERE),
        ("harbourlantern", NOWHERE, NOWHERE, NOWHERE, "setting"),
        ("harbour lantern mossy kettle", NOWHERE, NOWHERE, NOWHERE, "data setting"),
        ("${HARBOUR_LANTERN_42}", NOWHERE, NOWHERE, NOWHERE, NOWHERE),
    ],
    ids=["long random", "short random", "hex", "strong", "numbered", "words", "passphrase", "exception"],
)
def test_a_name_and_a_place_make_up_for_randomness(value, unknown, key, token, password):
    assert [places(value, role) for role in Role] == [NOWHERE, unknown, key, token, password]
