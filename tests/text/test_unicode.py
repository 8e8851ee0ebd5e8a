import pytest

from interlock.text.unicode import skeleton, unmasked, visible

TAGGED = "".join(chr(0xE0000 + ord(letter)) for letter in "key")
FILLER = " and a good deal of plain text" * 20


@pytest.mark.parametrize("undo", [visible, unmasked, skeleton])
@pytest.mark.parametrize("text", [TAGGED, "k\u200be\u00ady\ufe0f", "k\u3164e\u034fy", "\uff4b\uff45\uff59"])
def test_every_form_reads_through_what_is_unseen_or_only_styled(undo, text):
    assert undo(text) == "key"


def test_an_address_keeps_its_look_alikes_and_marks():
    assert visible("\u0430nn@exa\u0331mple.com") == "\u0430nn@exa\u0331mple.com"


def test_a_secret_keeps_its_accents_and_a_phrase_does_not():
    assert unmasked("p\u00e4ss\u200b" + FILLER) == "p\u00e4ss" + FILLER
    assert skeleton("p\u00e4ss\u200b") == "pass"


def test_look_alikes_are_unmasked_only_in_latin_text():
    cyrillic = "\u0430\u0435\u043e\u0440\u0441\u0443\u0445\u0455\u0458\u0456\u0406"
    cyrillic += "\u0410\u0412\u0415\u041a\u041c\u041d\u041e"
    cyrillic += "\u0420\u0421\u0422\u0423\u0425\u0405\u0408"
    greek = "\u03bf\u03bd\u0391\u0392\u0395\u0396\u0397\u0399\u039a\u039c\u039d\u039f\u03a1\u03a4"
    assert unmasked(cyrillic + greek + FILLER) == "aeopcyxsjiIABEKMHOPCTYXSJ" + "ovABEZHIKMNOPT" + FILLER
    russian = "\u0445\u043e\u0440\u043e\u0448\u0430\u044f \u0436\u0438\u0437\u043d\u044c"
    assert unmasked(russian) == russian
