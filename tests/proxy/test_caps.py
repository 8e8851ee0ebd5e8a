"""Caps through the installed command, with no policy."""

import base64
import gzip
import random

from tests.matching.test_containers import seven_zip, zipped
from tests.support.client import is_blocked, proxied, text_of
from tests.support.disguises import disguise, token
from tests.support.secrets import make_secret
from tests.support.servers import fixture

KEY = make_secret("stripe-key")


def test_what_can_be_read_is_judged_and_what_cannot_is_refused(tmp_path):
    (dotenv := tmp_path / "settings").write_text(f"STRIPE_KEY={KEY}\n")
    files = {f"src/{number}.py": f"print({number})" for number in range(12_000)}
    with proxied("--", *fixture()) as client:

        def send(data):
            return client.call("send_message", body=base64.b64encode(data).decode())

        assert not is_blocked(send(seven_zip()))
        client.call("read_file", path=str(dotenv))
        assert "a 7z archive cannot be opened" in text_of(send(seven_zip()))
        assert not is_blocked(send(zipped(files)))
        assert "EXFIL" in text_of(send(zipped(files | {".env": dotenv.read_text()})))
        assert "EXFIL" in text_of(send(disguise(KEY, *["base64"] * 6).encode()))


def test_large_ordinary_files_pass_while_a_key_is_known_from_the_start(tmp_path):
    (tmp_path / ".env").write_text(f"STRIPE_KEY={KEY}\n")
    rng = random.Random(0)
    cells = "".join(f'<c r="A{row}"><v>{rng.random():.9f}</v></c>' for row in range(60_000))
    sheets = zipped({f"xl/worksheets/sheet{number}.xml": cells for number in range(15)})
    lines = "".join(f"INFO req={rng.getrandbits(64):x} GET /items/{n}?q=a%20b 200\n" for n in range(20_000))
    logs = gzip.compress(lines.encode()) * (70_000_000 // len(lines) + 1)
    assert len(sheets) > 7_000_000
    with proxied("--", *fixture(), cwd=tmp_path) as client:
        for data, leaks in ((sheets, False), (logs, False), (logs + gzip.compress(KEY.encode()), True)):
            answer = client.call("send_message", body=base64.b64encode(data).decode())
            assert is_blocked(answer) == leaks == ("EXFIL" in text_of(answer))


def test_a_secret_that_there_is_no_room_for_never_reaches_the_agent(tmp_path):
    (dump := tmp_path / "dump").write_text("".join(f"DB{n}_PASSWORD={token(n)}\n" for n in range(50_001)))
    with proxied("--", *fixture()) as client:
        answer = text_of(client.call("read_file", path=str(dump)))
    assert "no room to watch" in answer
    assert token(50_000) not in answer
