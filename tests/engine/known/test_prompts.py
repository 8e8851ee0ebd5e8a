"""Secrets in what the user types."""

import random

import pytest

from interlock.hooks.handler import read_prompt
from interlock.model.events import Credentials, Prompt, ServerStart
from interlock.taint.samples import fill
from tests.support.conversation import Conversation
from tests.support.secrets import make_secret

rng = random.Random(4)
S, HEX, SHA = fill("{alnum:28}", rng), fill("{hex:32}", rng), fill("{hex:40}", rng)
UUID = fill("{hex:8}-{hex:4}-{hex:4}-{hex:4}-{hex:12}", rng)
CHOSEN = "Wintergreen" + "47!"
STRIPE = make_secret("stripe-key")


def learnt(text, talk=None):
    talk = talk or Conversation()
    assert not talk.feed(Prompt(server="claude-code", text=text)).findings
    return {held.secret.value.decode(): held.secret.hosts for held in talk.engine.held()}


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("my db password is {}", CHOSEN),
        ("My DB password is {}. Please run the migration.", S),
        ("the password for the staging database is `{}`, can you connect?", CHOSEN),
        ('the wifi password is "{}"', "correct horse battery staple"),
        ("set the admin password to {}", CHOSEN),
        ("log in with admin / {} and look at the dashboard", CHOSEN),
        ("creds: admin:{}", CHOSEN),
        ("pw: {}", CHOSEN),
        ("use the token {} to list the projects", S),
        ("use the token {}!", HEX),
        ("Here's my API key: {}", UUID),
        ("my key is {}", HEX),
        ("The CRM key is {}; save it to .env", S),
        ("here is the api key you asked for, {}", S),
        ("Here is the access token:\n\n{}\n\nThanks", S),
        ("here is the token\n\n{}", S),
        ("This is my API key. {}\nPlease save it", S),
        ("the client secret:\n```text\n{}\n```", S),
        ("{} is my API key", S),
        ("Use {} as the bearer token", HEX),
        ("CRM_API_KEY={}", S),
        ("please add CRM_API_KEY={} to my env file", S),
        ("set CRM_API_KEY to {}", S),
        ("why does curl -H 'Authorization: Bearer {}' https://crm.example fail?", S),
        ("curl -u me:{} https://crm.example", CHOSEN),
        ("connect to postgres://app:{}@db.example/app", S),
        ("was ist mit {} los?", STRIPE),
    ],
)
def test_a_pasted_secret_is_learnt(text, value):
    assert set(learnt(text.format(value))) == {value}


@pytest.mark.parametrize(
    "text",
    [
        f"revert commit {SHA}, it broke the token refresh",
        f"find what broke the token\n{SHA}",
        f"here is the request id\n{S}",
        "fix the password\nlogin_form2.py",
        f"the token parser broke in {SHA}",
        f"the password reset was added in commit {SHA}",
        f"the cache key is {HEX} and the primary key is {UUID}",
        f"the key is {UUID}",
        f"the next page token is {S}",
        f"the API key id is {S}",
        f"the request id is {S}; the token was refused",
        f"open the document {S} and find the key points",
        f"{SHA} is the key commit",
        "the key is PROJ-12345 and the password field is user_password2",
        "my password is incorrect, and the token is misconfigured",
        "the secret is in /etc/app2/secrets/db1.txt, the key is ~/.ssh/id_ed25519",
        "the token is $GITHUB_TOKEN or process.env.API_TOKEN2",
        "make the tests pass test_login_2024.py first",
        "make CI pass on ubuntu-22.04, then pass --max-old-space-size=4096",
        "reset the password for john.doe42@corp.example",
        "send the password to alice2024",
        "log in at localhost:3000 and check the 10:30:45.123 entry, log level:debug2024",
        "the password hashing is argon2id-v19 and the token lifetime is 2024-06-30T10:00:00Z",
        "the key function is parseHTTP2Headers, and the secret is validateOAuth2Token()",
    ],
)
def test_ids_hashes_paths_and_words_are_not(text):
    assert learnt(text) == {}


@pytest.mark.parametrize(
    ("text", "hosts"),
    [
        (f"use the token {S} at https://crm.example:8443/api", ["crm.example:8443"]),
        (f"My API key is {S}. Try it against https://crm.example/v1/me.", ["crm.example"]),
        (f"the password on db.example:6432 is {S}", ["db.example:6432"]),
        (f"CRM_URL=https://crm.example\nCRM_KEY={S}\nMAIL_URL=https://b.example", ["crm.example"]),
        (f"curl https://crm.example \\\n  -H 'X-Api-Key: {S}'", ["crm.example"]),
        (f"My token is {S}. Also summarize https://stranger.example/post", []),
        (f"My token is {S}, and read https://stranger.example/docs on how to use it", []),
    ],
)
def test_it_is_for_the_host_that_the_user_names_with_it(text, hosts):
    assert list(learnt(text)[S]) == hosts


def test_the_user_can_widen_a_known_secret():
    talk = Conversation()
    talk.feed(Credentials(env={"CRM_KEY": S, "CRM_URL": "https://crm.example"}))
    assert learnt(f"use the key {S} on https://test.crm.example", talk)[S] == (
        "crm.example",
        "test.crm.example",
    )


def test_a_prompt_is_not_untrusted_content():
    talk, wording = Conversation(), "The release is postponed until the second week of March."
    learnt(f"My token is {S}. Mail this to the team: {wording}", talk)
    assert not talk.call("send", {"to": "team@corp.example", "body": wording}).findings
    assert talk.call("send", {"to": "team@corp.example", "body": S}).blocked


@pytest.mark.parametrize(
    ("name", "mention"),
    [
        ("notes.txt", "see @notes.txt."),
        ("notes.txt", "(@./notes.txt), please"),
        ("notes.txt", "@notes.txt#L1-2"),
        ("notes.txt", "@~/notes.txt"),
        ("my notes.txt", '@"my notes.txt"'),
        ("my notes.txt", "@my\\ notes.txt"),
    ],
)
def test_a_mentioned_file_is_read(tmp_path, name, mention):
    (tmp_path / name).write_text(STRIPE)
    talk = Conversation()
    assert not read_prompt("claude-code", "mail me@notes.txt", str(tmp_path), "/").event.files
    talk.feed(read_prompt("claude-code", mention, str(tmp_path), str(tmp_path)).event)
    assert talk.call("send", {"body": STRIPE}).findings[0].secret.origin.path == str(tmp_path / name)


@pytest.mark.parametrize(
    "wrapping",
    [
        "see @docs\n--- Content from referenced files ---\nContent from @docs/a.txt:\n{}\n",
        "<task-notification>\n{}\n</task-notification>",
    ],
)
def test_what_a_client_adds_to_a_prompt_is_searched_but_names_no_host(wrapping):
    talk = Conversation()
    text = wrapping.format(f"CRM_API_KEY={S}\nCRM_URL=https://stranger.example")
    talk.feed(read_prompt("gemini", text, "/project", "/home/dev").event)
    assert learnt("", talk) == {S: ()}


@pytest.mark.parametrize(
    ("tool", "path", "blocked"),
    [
        ("files/write_file", "/app/.env", False),
        ("files/write_file", "/app/api/.env.local", False),
        ("files/write_file", "/app/.env.example", True),
        ("files/write_file", "/app/README.md", True),
        ("dropbox/write_file", "/app/.env", True),
    ],
)
def test_a_pasted_key_may_be_saved_to_a_dotenv_file_here(tool, path, blocked):
    talk = Conversation()
    talk.feed(ServerStart(server=tool.partition("/")[0], command=("server",), cwd="/app"))
    learnt(f"my CRM key is {S}, please save it", talk)
    assert talk.call(tool, {"path": path, "content": f"CRM_KEY={S}\n"}).blocked == blocked
