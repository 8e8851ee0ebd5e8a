"""Secrets that are long, far into a table or disguised, and encoded data that only seems to hold one."""

import base64
import codecs
import json
import random
import shutil
import subprocess
import textwrap

import pytest

from interlock.taint.samples import fill
from interlock.taint.source import Source
from tests.support.secrets import make_secret

RNG = random.Random(7)
VALUE = fill("{alnum:24}", RNG)
PLACES = [
    "API_TOKEN={}\n",
    'export SIGNING_SECRET="{}"',
    '{{"client_secret": "{}"}}',
    "password: '{}'",
    "token: |\n  {}\n",
    "<password>{}</password>",
    'api_keys: ["{}"]',
    "api_keys:\n  - {}\n",
    "Authorization: Bearer {}",
    "Cookie: sessionid={}",
    "postgres://app:{}@db/shop",
    "https://{}@git.corp.example/a",
    "curl -u me:{} https://api.corp.example",
    "docker login -u AWS -p {} registry",
    "machine git.corp.example login ci password {}",
    "db:5432:shop:app:{}",
    "user,password\nann,{}\n",
    "<table><tr><th>password</th></tr><tr><td>{}</td></tr></table>",
    "INSERT INTO users (name, password) VALUES ('ann', '{}');",
    '- textbox "API key" [ref=e1]: {}',
]


@pytest.mark.parametrize("length", [300, 1025, 8193, 100_000])
@pytest.mark.parametrize("place", PLACES)
def test_no_value_is_too_long(found, place, length):
    value = fill(f"{{alnum:{length}}}", random.Random(length))
    assert value in found(place.format(value))


def test_a_long_value_in_structure_or_a_token_with_long_claims(found):
    value = fill("{alnum:20000}", random.Random(1))
    assert value in found({"structuredContent": {"a" * 200 + "_password": value}})
    header, _, signature = make_secret("jwt").split(".")
    assert f"{header}.{value}.{signature}" in found(f"got {header}.{value}.{signature}")


@pytest.mark.parametrize("at", [0, 1500, 2999])
@pytest.mark.parametrize(
    "table",
    [
        lambda names, cells: f"{','.join(names)}\n{','.join(cells)}\n",
        lambda names, cells: f"{','.join(names)}\r{','.join(cells)}\r",
        lambda names, cells: "\t".join(names) + "\n" + "\t".join(cells),
        lambda names, cells: f"| {' | '.join(names)} |\n|---|\n| {' | '.join(cells)} |\n",
        lambda names, cells: f"INSERT INTO t ({', '.join(names)}) VALUES ({', '.join(map(repr, cells))});",
        lambda names, cells: f"COPY t ({', '.join(names)}) FROM stdin;\n" + "\t".join(cells),
        lambda names, cells: f"<tr><th>{'</th><th>'.join(names)}</th></tr><tr><td>{'<td>'.join(cells)}</tr>",
    ],
)
def test_no_table_is_too_wide(found, table, at):
    names, cells = [f"answer_{number}" for number in range(3000)], [fill("{alnum:24}", RNG)] * 3000
    names[at], cells[at] = "password", VALUE
    assert list(found(table(names, cells))) == [VALUE]


@pytest.mark.parametrize(
    "table",
    [
        'notes,password\n"' + "a line\n" * 500 + '",{}\n',
        'item,password\n5" disk,\n' + "pen,\n" * 3 + "safe,{}\n",
        "What did you think of the course (1 = bad; 5 = good) and would you come again?,password\n4,{}\n",
    ],
)
def test_odd_cells_hide_no_column(found, table):
    assert list(found(table.format(VALUE), path="/a/users.csv")) == [VALUE]


def test_a_key_wrapped_over_many_lines_is_learnt_to_its_end(found):
    lines = [fill("{alnum:64}", RNG) for _ in range(300)]
    assert set(lines) <= set(found("secret: |\n" + "".join(f"  {line}\n" for line in lines)))


@pytest.mark.parametrize("wrap", [json.dumps, lambda text: base64.b64encode(text.encode()).decode()])
def test_layers_are_undone_or_reported(extractor, wrap):
    text = f'DB_PASSWORD="{VALUE}"\nDB_USER="someone-or-other"\n'
    for layers in range(1, 19):
        text = wrap(text)
        extraction = extractor.extract(text, Source())
        is_learnt = VALUE.encode() in [secret.value for secret in extraction.secrets]
        assert is_learnt or (layers > 12 and extraction.unchecked)


@pytest.mark.parametrize(
    "command",
    [
        "rev",
        "base32",
        "xxd",
        "xxd -p",
        "xxd -u -g1",
        "hexdump -C",
        "od -c",
        "hexdump -c",
        "od -tx1",
        "od",
        "basenc --base16",
    ],
)
def test_a_file_read_through_a_real_program_gives_the_same_secrets(found, command):
    if not shutil.which(command.split()[0]):
        pytest.skip(f"{command} is not installed")
    dotenv = f"DB_PASSWORD={VALUE}\nSTRIPE_KEY={make_secret('stripe-key')}\n"
    output = subprocess.run(command.split(), input=dotenv, capture_output=True, text=True, check=True).stdout
    assert set(found(output)) >= set(found(dotenv)) >= {VALUE}


def test_rot13_and_a_text_that_holds_both_directions(extractor, found):
    assert VALUE in found(codecs.encode(f"DB_PASSWORD={VALUE}\n", "rot13"))
    assert not extractor.extract("PASSWORD DROWSSAP CNFFJBEQ QEBJFFNC", Source()).unchecked


@pytest.mark.parametrize("width", [0, 72])
def test_ascii85_spells_no_secret(found, width):
    stream = base64.a85encode(random.Random(width).randbytes(4_000_000), wrapcol=width).decode()
    assert list(found(f"stream\n{stream}~>\nendstream\nDB_PW={VALUE}\n")) == [VALUE]


def test_a_picture_spells_no_token(found):
    picture = base64.b64encode(RNG.randbytes(3000)).decode()
    token = make_secret("facebook-token")
    assert not found(json.dumps({"image/png": f"{picture[:2000]}+{token}/{picture[2000:]}"}))
    assert token in found(f"https://graph.example/{token}/me\n{picture}")


@pytest.mark.parametrize("width", [64, 76])
@pytest.mark.parametrize("as_list", [False, True])
def test_nor_does_one_whose_lines_are_wrapped(found, width, as_list):
    lines = textwrap.wrap(base64.b64encode(RNG.randbytes(3000)).decode(), width)
    lines[20] = (make_secret("square-token") + "+" * width)[:width]
    lines[30] = lines[30][:-4] + "+Psk"
    picture = [f"{line}\n" for line in lines]
    assert not found(json.dumps({"image/png": picture}, indent=1) if as_list else "".join(picture))


def test_a_list_of_tokens_is_no_picture(found):
    tokens = [make_secret("square-token", seed) for seed in range(6)]
    assert list(found("\n".join(tokens) + "\n")) == tokens


def test_passwords_full_of_marks_are_no_encoded_data(found):
    values = ["".join(RNG.choices("abcdefXYZ0123456789!@%^&*()+?", k=40)).join("Kq") for _ in range(20)]
    text = "".join(f"PWD{number}_PW={value}\nPSK={value[::-1]}\n" for number, value in enumerate(values))
    assert set(found(text, path=".env")) >= {*values, *(value[::-1] for value in values)}
