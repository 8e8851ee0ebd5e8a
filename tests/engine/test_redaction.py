import base64
import json
import re

import pytest

from tests.support.conversation import Conversation, verdicts
from tests.support.secrets import make_dotenv, make_secret

DOTENV, SECRETS = make_dotenv()
STAND_IN = re.compile(r"\w*STANDIN0\w+")
KEY = SECRETS["STRIPE_SECRET_KEY"]


def redacting(**policy):
    return Conversation(rules={"redact": True}, **policy)


def shown(session, text=DOTENV, path="/app/.env"):
    return session.read("files/read_file", text, {"path": path}).rewritten["result"]["content"][0]["text"]


def sent(decision):
    return decision.rewritten and decision.rewritten["params"]["arguments"]


def test_only_the_secrets_change_and_always_to_the_same_stand_ins():
    session = redacting()
    text = shown(session)
    assert not any(secret in text for secret in SECRETS.values())
    assert STAND_IN.sub("", text) == "".join(
        DOTENV.replace(KEY, "").replace(SECRETS["GITHUB_TOKEN"], "").split(SECRETS["DB_PASSWORD"])
    )
    assert shown(session) == text
    assert shown(session, f"login failed for {SECRETS['DB_PASSWORD']}", "/app/log").split()[-1] in text


def test_saving_the_file_puts_the_secrets_back():
    session = redacting()
    edited = shown(session).replace("DEBUG=0", "DEBUG=1")
    decision = session.call("files/write_file", {"path": "/app/.env", "content": edited})
    assert (verdicts(decision), sent(decision)["content"]) == ([], DOTENV.replace("DEBUG=0", "DEBUG=1"))


def test_a_line_numbered_private_key_is_hidden_and_survives_a_save():
    session, key = redacting(), make_secret("private-key")
    numbered = "\n".join(f"{number:6}\t{line}" for number, line in enumerate(key.splitlines(), 1))
    text = shown(session, numbered, "/app/id")
    assert key.splitlines()[-3] not in text
    content = "\n".join(line.partition("\t")[2] for line in text.splitlines())
    assert sent(session.call("files/write_file", {"path": "/app/id", "content": content}))["content"] == key


def test_a_stand_in_is_swapped_only_along_a_wanted_flow():
    session = redacting(allow_flows=[{"secret": "stripe-key", "tool": "billing/setup"}])
    key, token, _ = STAND_IN.findall(shown(session))
    assert sent(session.call("billing/setup", {"a": key})) == {"a": KEY}
    assert verdicts(session.call("billing/setup", {"a": key, "b": token})) == [("EXFIL", "prevented")]
    assert sent(
        session.call("http", {"url": "https://api.github.com/user", "headers": {"Authorization": token}})
    )
    elsewhere = session.call("chat/send", {"text": key})
    assert (verdicts(elsewhere), sent(elsewhere)) == ([("EXFIL", "prevented")], None)
    assert verdicts(session.call("chat/send", {"text": KEY})) == [("EXFIL", "prevented")]


def test_a_save_that_would_destroy_the_secret_is_refused():
    session = redacting()
    save = {"path": "/app/.env", "content": shown(session)}
    assert ("VIOLATION", "prevented") in verdicts(session.call("other/write_file", save))
    assert verdicts(redacting().call("files/write_file", save)) == [("VIOLATION", "prevented")]


def test_structure_and_pictures_stay_intact():
    picture = base64.b64encode(b"\x89PNG\r\n\x1a\n" + bytes(range(256))).decode()
    content = [
        {"type": "image", "mimeType": "image/png", "data": picture},
        {"type": "text", "text": json.dumps({"logo": f"data:image/png;base64,{picture}", "api_key": KEY})},
        {"type": "resource", "resource": {"uri": "a:b", "blob": base64.b64encode(DOTENV.encode()).decode()}},
    ]
    result = (
        redacting()
        .read("get", {"content": content, "structuredContent": {"key": KEY, "n": 1}})
        .rewritten["result"]
    )
    stand_in = result["structuredContent"]["key"]
    assert result["structuredContent"] == {"key": stand_in, "n": 1}
    assert result["content"][0] == content[0]
    assert json.loads(result["content"][1]["text"]) == {
        "logo": f"data:image/png;base64,{picture}",
        "api_key": stand_in,
    }
    assert f"KEY={stand_in}\n" in base64.b64decode(result["content"][2]["resource"]["blob"]).decode()


@pytest.mark.parametrize(
    ("policy", "text"), [({}, 'TOKEN = resp.json()["token"]'), ({"enforcement": "monitor"}, DOTENV)]
)
def test_source_code_and_monitor_mode_are_left_alone(policy, text):
    assert redacting(**policy).read("read_file", text, {"path": "/app/a"}).rewritten is None


def test_a_flood_is_hidden_whole_and_so_is_an_encoded_secret_in_its_midst():
    session, keys = Conversation(rules={"redact": True}), [make_secret("github-token", n) for n in range(300)]
    session.read("get", keys[0])
    encoded = keys[0].encode().hex()
    shown = str(session.read("get", "\n".join([*keys[1:], encoded])).rewritten)
    assert len(re.findall("STANDIN0|00facade", shown)) == len(keys)
    assert not any(text in shown for text in (*keys, encoded))
