"""Pages as Playwright's and Chrome DevTools' MCP servers show them."""

import random

import pytest

from interlock.taint.samples import fill
from interlock.taint.source import Author

RANDOM, HEX = (fill(shape, random.Random(5)) for shape in ("{alnum:24}", "{hex:32}"))
FIELDS = [
    '- textbox "Password" [ref=e5]: {}',
    '    - textbox "Confirm password *" [active] [ref=f6e44]: "{}"',
    '- textbox "Password": {}',
    "- 'textbox \"Password: (required)\" [ref=e5]': {}",
    '- textbox "Password" [ref=e19]:\n  - /placeholder: Enter your password\n  - text: {}\n- button "Go"',
    "- generic [ref=e2]: Password\n- textbox [ref=e3]: {}",
    'uid=1_0 RootWebArea "Login"\n  uid=1_4 textbox "Password" focusable focused required value="{}"',
    '<input class="a" type="password" id="x1" value="{}">',
    "<input value='{}' readonly name=db_password>",
]
LABELS = [
    '- heading "Your API key" [level=2] [ref=e3]\n- paragraph [ref=e4]: Copy it now, it is shown once.\n'
    '- generic [ref=e5]:\n  - button "Copy" [ref=e6]\n  - code [ref=e7]: {}',
    '- term [ref=e3]: "Client secret:"\n- definition [ref=e4]: {}',
    '- textbox "Access token (keep it safe)" [disabled] [ref=e3]: {}',
    '  uid=3_7 StaticText "Secret key"\n  uid=3_8 StaticText "{}"',
    '  uid=3_7 "API key for production"\n  uid=3_8 "{}"',
    '- table [ref=e1]:\n  - row "Name API key" [ref=e2]:\n    - columnheader "Name" [ref=e3]\n'
    '    - columnheader "API key" [ref=e4]\n  - row [ref=e5]:\n    - cell "Zq81Kd02Lm93Xw74" [ref=e6]\n'
    '    - cell "{}" [ref=e7]',
    "### Result\nconnect.sid={} (domain: shop.example, path: /)",
    "### Result\ntheme=dark\nauthToken={}",
    '### Result\n{{\n  "access_token": "{}"\n}}',
    '### Result\n"theme=dark; sessionid={}; lang=en"',
]


@pytest.mark.parametrize("author", [Author.USER, Author.SHARED])
@pytest.mark.parametrize(
    ("page", "value"),
    [(page, value) for page in FIELDS for value in (RANDOM, "Harbour7-lantern!", "harbour-lantern")]
    + [(page, value) for page in LABELS for value in (RANDOM, HEX)],
)
def test_a_value_is_named_by_its_field_or_label(found, page, value, author):
    assert list(found(page.format(value), author=author)) == [value]


@pytest.mark.parametrize(
    "page",
    [
        '- textbox "Password" [ref=e5]\n- generic [ref=e6]: Build\n- code [ref=e7]: {}',
        '- textbox "Password" [ref=e19]:\n  - /placeholder: {}\n- button "Go" [ref=e20]',
        '- link "API keys" [ref=e3]\n- code [ref=e4]: {}',
        '- heading "API keys" [ref=e3]\n- generic [ref=e4]: Project ID\n- code [ref=e5]: {}',
        '- generic [ref=e2]: Password\n- textbox "Search" [ref=e3]: {}',
        '- textbox "Password hint" [ref=e3]: harbour-lantern-violin',
        '- textbox "Password" [ref=e3]: ••••••••••••',
        '- textbox "Password" [ref=e3]: Enter your password',
        '- textbox "Password" [ref=e3]: At least eight characters',
        '<input type="hidden" name="authenticity_token" value="{}">',
        "_ga={} (domain: shop.example, path: /)",
    ],
)
def test_its_neighbours_are_not(found, page):
    assert not found(page.format(RANDOM), author=Author.SHARED)
