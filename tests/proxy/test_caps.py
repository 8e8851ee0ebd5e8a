"""Caps through the installed command, with no policy."""

import base64

from tests.proof.test_containers import seven_zip, zipped
from tests.support.client import is_blocked, proxied, text_of
from tests.support.disguises import disguise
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
