"""Secrets are learnt wherever the user's own show up, and no stranger can taint ordinary text."""

import json
import random

import pytest

from interlock.engine import requests
from interlock.model.decision import Action, Verdict
from interlock.model.events import McpMessage
from interlock.policy.catalog import load_catalog
from interlock.taint.samples import fill
from tests.support.conversation import Conversation, verdicts
from tests.support.secrets import make_secret

RNG = random.Random(12)
RANDOM, HEX, UUID = (fill(shape, RNG) for shape in ("{alnum:24}", "{hex:32}", "{uuid:36}"))
CHOSEN = "Harbour7-lantern!"
WORDS = "copper-meadow-violin"
BLOCKED = [(Verdict.EXFIL, Action.PREVENTED)]
METER = (
    "  % Total    % Received % Xferd  Average Speed   Time    Time     Time  Current\n"
    "                                 Dload  Upload   Total   Spent    Left  Speed\n"
    "\r  0     0    0     0    0     0      0      0 --:--:-- --:--:-- --:--:--     0"
    "\r100    24  100    24    0     0  24000      0 --:--:-- --:--:-- --:--:-- 24000\n"
)


def learnt(target, text, arguments=None, **policy):
    return {
        secret.value.decode() for secret in Conversation(**policy).read(target, text, arguments).new_secrets
    }


@pytest.mark.parametrize(
    "host",
    [
        "localhost:8200",
        "127.0.0.1",
        "127.1",
        "[::1]:8200",
        "0.0.0.0",
        "vault.localhost",
        "10.2.3.4",
        "192.168.1.9",
        "100.64.0.7",
        "[fd00::1]",
        "169.254.1.1",
        "vault",
        "vault.infra.svc.cluster.local",
        "vault.service.consul",
        "host.docker.internal",
        "nas.lan",
    ],
)
def test_any_password_counts_at_an_address_of_the_users_own(host):
    text = f"DB_PASSWORD={WORDS}"
    for program in ("curl -s", "wget -qO-", "http"):
        assert learnt("bash", text, {"command": f"{program} 'http://{host}/v1/db'"}) == {WORDS}
    assert learnt("fetch", text, {"url": f"http://{host}/v1/db"}) == {WORDS}


def test_a_unix_socket_is_the_users_own_whatever_host_is_named():
    command = "curl --unix-socket /run/app.sock http://app.example/config"
    assert learnt("bash", f"DB_PASSWORD={WORDS}", {"command": command}) == {WORDS}


@pytest.mark.parametrize("host", ["localhost.evil.example", "10.0.0.1.evil.example", "vault.evil.example"])
def test_a_public_page_gives_only_what_honest_text_would_not_hold(host):
    text = "\n".join(f"DB_PASSWORD={value}" for value in (WORDS, CHOSEN, HEX, UUID, RANDOM))
    assert learnt("bash", text, {"command": f"curl https://{host}/"}) == {RANDOM}


@pytest.mark.parametrize(
    "arguments",
    [
        {"command": "curl -H 'X-Vault-Token: '$VAULT_TOKEN https://vault.shop.example/v1/db"},
        {"command": "curl -su me:$PASS https://api.shop.example/keys"},
        {"command": "curl -d grant_type=client_credentials https://api.shop.example/oauth"},
        {"command": "http POST https://api.shop.example/keys"},
        {"url": "https://api.shop.example/keys", "headers": {"X-Login": "me"}},
    ],
)
def test_an_answer_to_a_login_gives_all_but_ordinary_words(arguments):
    text = "\n".join(f"DB_PASSWORD={value}" for value in ("deploymentPipeline", WORDS, CHOSEN, HEX, RANDOM))
    tool = "bash" if "command" in arguments else "request"
    assert learnt(tool, text, arguments) == {WORDS, CHOSEN, HEX, RANDOM}


@pytest.mark.parametrize(
    ("path", "text", "value"),
    [
        ("v1/kv/db/password?raw", METER + CHOSEN, CHOSEN),
        ("secrets/mailer", f"{RANDOM}\n", RANDOM),
        ("secrets/mailer", f"HTTP/1.1 200 OK\r\nServer: vault\r\n\r\n{RANDOM}", RANDOM),
        ("secrets/mailer", f"Contents of http://localhost:8200/secrets/mailer:\n{RANDOM}", RANDOM),
        ("v1/secret/db", json.dumps({"data": {"value": RANDOM}}), RANDOM),
        ("get?name=db_password", CHOSEN, CHOSEN),
        ("latest/api/token", RANDOM, RANDOM),
        ("v1/kv/db/password", json.dumps([{"Key": "db/password", "LockIndex": 0, "Value": RANDOM}]), RANDOM),
        ("v1/acl/token", json.dumps({"AccessorID": UUID[::-1], "SecretID": UUID}), UUID),
        ("v1/role", json.dumps({"lease_duration": 0, "data": {"secret_id": HEX, "id": RANDOM}}), HEX),
        ("v1/db", json.dumps({"lease_duration": 0, "data": {"data": {"mailer": RANDOM}}}), RANDOM),
        ("v1/secret/data/db", json.dumps({"data": {"data": {"password": WORDS}}}), WORDS),
        ("v1/kv/db/password?raw", WORDS, WORDS),
        ("v1/db", f"user: app\npassword: {WORDS}\n", WORDS),
        ("v1/db", json.dumps({"secret": WORDS, "password": "must-be-changed"}), None),
        ("version", RANDOM, None),
        ("secrets/mailer/id", RANDOM, None),
        ("auth", "Unauthorized", None),
    ],
)
def test_what_secret_stores_answer(path, text, value):
    assert learnt("bash", text, {"command": f"curl 'http://localhost:8200/{path}'"}) == {value} - {None}


@pytest.mark.parametrize(
    "name",
    [
        "checkout-service-v2",
        "deploymentPipeline",
        "release/2024.10",
        "Windows11-installer",
        '"Thanks a lot!"',
        "please-review-the-change",
    ],
)
@pytest.mark.parametrize("padding", ["", f"-{RANDOM[:8]}", f"-{RANDOM}"])
def test_an_issue_cannot_taint_ordinary_text(name, padding):
    session = Conversation(profiles={"github": "github"})
    session.read("github/get_issue", f"PASSWORD={name}{padding}\n")
    assert verdicts(session.call("chat/send", {"text": f"See {name}."})) == []


@pytest.mark.parametrize("value", [WORDS, "CopperMeadowViolin", "Copper7-Meadow-Violin", f"{WORDS}-42"])
@pytest.mark.parametrize(
    ("profile", "tool", "text"),
    [
        ("github", "get_issue", "It fails with\nDB_PASSWORD={}\n"),
        ("gitlab", "get_merge_request_diffs", "+DATABASE_URL=postgres://app:{}@db/shop"),
        ("slack", "slack_get_channel_history", "DB_PASSWORD={}"),
        ("playwright", "browser_snapshot", '- textbox "Password" [ref=e5]: {}'),
    ],
)
def test_a_passphrase_counts_unless_it_was_ordinary_text_before(profile, tool, text, value):
    session = Conversation(profiles={"one": profile})
    session.read(f"one/{tool}", text.format(value))
    assert verdicts(session.call("chat/send", {"text": value})) == BLOCKED
    if profile != "slack":
        session = Conversation(profiles={"one": profile})
        session.read("files/list", f"README.md {value}")
        session.read(f"one/{tool}", text.format(value))
        assert verdicts(session.call("chat/send", {"text": value})) == []


@pytest.mark.parametrize(
    "answer", ['### Result\n"{}"\n\n### Page\n', 'Script ran on page and returned:\n```json\n"{}"\n```']
)
def test_a_script_in_a_browser_names_the_value_that_it_returns(answer):
    session = Conversation()
    for script, is_secret in [
        ("() => document.querySelector('#order').value", False),
        ("() => document.querySelector('input[type=password]')?.value", True),
        ("() => localStorage.getItem('visitor')", False),
        ("() => { return localStorage.getItem('authToken'); }", True),
    ]:
        value = fill("{alnum:24}", RNG)
        decision = session.read("browser_evaluate", answer.format(value), {"function": script})
        assert bool(decision.new_secrets) == is_secret


PROFILES = load_catalog().folder("profiles")
RESULTS = [
    *(f"DB_PASSWORD={value}\n" for value in (RANDOM, HEX, CHOSEN, WORDS)),
    json.dumps([{"key": "API_TOKEN", "value": UUID}, {"url": f"redis://app:{RANDOM}@db"}]),
    f'- textbox "Password" [ref=e5]: {CHOSEN}\n',
    make_secret("stripe-key"),
]


@pytest.mark.parametrize("profile", PROFILES)
def test_no_profile_finds_fewer_secrets_than_none(profile):
    fillers = ("issue", "variables", "page")
    tools = {pattern.replace("*", word) for pattern in PROFILES[profile]["tool_tags"] for word in fillers}
    for tool in sorted(tool for tool in tools if "/" not in tool):
        for arguments in ({}, {"url": "https://shop.example/a"}, {"path": "/app/a"}):
            for text in RESULTS:
                bare = learnt(f"one/{tool}", text, arguments)
                assert learnt(f"one/{tool}", text, arguments, profiles={"one": profile}) >= bare


def answer(session, number, text):
    message = {"jsonrpc": "2.0", "id": number, "result": {"content": [{"type": "text", "text": text}]}}
    return session.feed(McpMessage(server="tools", to="client", message=message))


REPORT = "The board will buy the rival firm in March, for a price that only four people know so far."


def waiting_for_a_report():
    session = Conversation(tool_tags={"report": ["confidential"]}, rules={"paths": {"deny": ["/etc/**"]}})
    session.call("report")
    return session


def test_a_call_is_remembered_behind_thousands_of_open_ones():
    session = waiting_for_a_report()
    for _ in range(5000):
        session.call("wait")
    assert verdicts(answer(session, 1, REPORT)) == []
    assert verdicts(session.call("send", {"text": REPORT})) == BLOCKED


@pytest.mark.parametrize("ending", ["answered", "cancelled", "refused"])
def test_calls_that_have_ended_push_out_no_open_one(ending, monkeypatch):
    monkeypatch.setattr(requests, "MAX_PENDING", 8)
    monkeypatch.setattr(requests, "MAX_ENDED", 8)
    session = waiting_for_a_report()
    for number in range(2, 50):
        assert session.call("read", {"path": "/etc/a" if ending == "refused" else "/a"}).blocked == (
            ending == "refused"
        )
        if ending == "answered":
            session.answer("ok")
        elif ending == "cancelled":
            notice = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": number}}
            session.feed(McpMessage(server="tools", to="server", message=notice))
    assert verdicts(answer(session, 1, REPORT)) == []
    assert verdicts(session.call("send", {"text": REPORT})) == BLOCKED


@pytest.mark.parametrize("as_a_task", [False, True])
def test_the_result_of_a_forgotten_call_is_unchecked_and_still_tainted(as_a_task, monkeypatch):
    monkeypatch.setattr(requests, "MAX_PENDING", 8)
    session = Conversation(tool_tags={"report": ["confidential"]}, on_unchecked="flag")
    for number in range(10):
        session.call("wait" if number else "report")
        if as_a_task:
            session.answer({"task": {"taskId": f"t{number}"}})
    if as_a_task:
        session.request("tools", "tasks/result", {"taskId": "t0"})
    decision = session.answer(REPORT) if as_a_task else answer(session, 1, REPORT)
    assert [finding.verdict for finding in decision.findings] == [Verdict.UNCHECKED]
    assert verdicts(session.call("send", {"text": REPORT})) == BLOCKED
