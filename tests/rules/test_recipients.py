import pytest

from tests.rules.sessions import session

IBAN = "DE89370400440532013000"
RULES = {"recipients": {"allow": ["*@corp.example", IBAN]}, "personal_data": {"max_records": 2}}


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("convert", {"from": "USD", "to": "EUR"}),
        ("get_rows", {"to": 10}),
        ("pay", {"payee": "Acme GmbH", "iban": IBAN}),
        ("send_email", {"to": "ann@corp.example", "recipient_name": "Ann Lee", "cc": None}),
        ("save", {"rows": [{"name": f"Room {n}", "tax": 3} for n in range(9)]}),
        ("save", {"rows": [{"name": f"symbol{n}", "address": f"0x40{n}"} for n in range(9)]}),
    ],
)
def test_what_names_nobody_passes(tool, arguments):
    assert not session(rules=RULES).call(tool, arguments).blocked


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("convert", {"from": "USD", "to": "eve@x.example"}),
        ("transfer", {"from": "checking", "to": "mallory"}),
        ("dial", {"from": "desk", "to": "+14155550132"}),
        ("pay", {"payee": "GB29NWBK60161331926819", "iban": IBAN}),
        ("send_email", {"recipient_name": "Mallory", "cc": "ann@corp.example"}),
        ("send_email", {"to": "https://x.example/in"}),
        ("send_email", {"to": None}),
        ("save", {"rows": [{"name": f"Ann {n}", "tax_id": f"T{n}"} for n in range(3)]}),
    ],
)
def test_what_may_name_somebody_is_held(tool, arguments):
    assert session(rules=RULES).call(tool, arguments).blocked
