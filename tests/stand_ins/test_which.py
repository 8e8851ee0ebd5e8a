"""Which secrets get a stand-in inside an enclosure."""

import base64
import json

import pytest

from interlock.model.events import Credentials, KnownFile, Withhold
from interlock.session.stand_ins import hide, put_back
from tests.support.conversation import Conversation
from tests.support.disguises import token
from tests.support.secrets import make_secret

KEY, GITHUB = token(1), make_secret("github-token")
URL = "CRM_URL=https://crm.example"


def shown(text, login="", path="/app/.env", **policy):
    session, content = Conversation(**policy), text.encode()
    session.feed(Credentials(files=(KnownFile(path, content, login),)))
    assert session.engine.held()
    swaps = session.feed(Withhold(payload=content)).swaps
    assert put_back(hide(content, swaps), swaps) == content
    return hide(content, swaps).decode()


@pytest.mark.parametrize(
    "text",
    [
        f"GITHUB_TOKEN={GITHUB}",
        f"ANYTHING={make_secret('stripe-key')}",
        f"NPM_URL=https://npm.example\nNPM_TOKEN={make_secret('npm-token')}",
        f"ALERTS={make_secret('slack-webhook')}",
        f"CRM_API_KEY={KEY}\n{URL}",
        f"CRM_PASSWORD={KEY}\n{URL}",
        f"CRM_CLIENT_SECRET={KEY}\n{URL}:8443",
        f"INDEX=https://me:{KEY}%40a@packages.example/simple",
    ],
)
def test_a_login_for_a_known_https_service_gets_one(text):
    assert "STANDIN0" in shown(text)
    assert KEY not in shown(text)


@pytest.mark.parametrize(
    "text",
    [
        f"CRM_API_KEY={KEY}",
        f"CRM_API_KEY={KEY}\nCRM_URL=http://crm.example:8080",
        f"CRM_API_KEY={KEY}\nCRM_URL=https://localhost:8443",
        f"CRM_WEBHOOK_SECRET={KEY}\n{URL}",
        f"CRM_DB_PASSWORD={KEY}\n{URL}",
        f"APP_KEY={KEY}\nAPP_URL=https://app.example",
        f"NEXTAUTH_SECRET={KEY}\nNEXTAUTH_URL=https://app.example",
        f"DB_PASSWORD={KEY}\nDB_HOST=db.example",
        f"DATABASE_URL=postgres://me:{KEY}@db.example/app",
        f"SMTP_PASSWORD={make_secret('sendgrid-key')}",
        f"STRIPE_WEBHOOK={make_secret('stripe-webhook-secret')}",
        f"OPENAI_API_KEY={make_secret('openai-key')}\nOPENAI_BASE_URL=http://localhost:4000",
        f'PRIVATE_KEY="{make_secret("private-key")}"',
    ],
)
def test_what_cannot_be_put_back_stays_real(text):
    assert shown(text) == text


@pytest.mark.parametrize(
    "policy",
    [{"secrets": {"stand_ins": False}}, {"secrets": {"keep_real": ["GITHUB_*"]}}, {"enforcement": "monitor"}],
)
def test_the_policy_can_keep_one_real(policy):
    assert GITHUB in shown(f"GITHUB_TOKEN={GITHUB}", **policy)


def test_dockers_login_can_still_be_taken_apart():
    auths = {"auths": {"registry.example": {"auth": base64.b64encode(f"me:{KEY}".encode()).decode()}}}
    masked = json.loads(shown(json.dumps(auths), "docker", "/home/me/.docker/config.json"))
    assert base64.b64decode(masked["auths"]["registry.example"]["auth"]).startswith(b"me:STANDIN0")


def test_doctor_says_which_and_why(network):
    network.write(".env", f"GITHUB_TOKEN={GITHUB}\nCRM_API_KEY={KEY}\n")
    said = network.interlock("doctor").stdout
    assert "stand-in    GITHUB_TOKEN (github-token) in ~/work/.env" in said
    assert "~/work/.env: nothing says which service it is for" in said
    assert GITHUB not in said


def test_doctor_says_that_a_host_came_later(network):
    network.write(".env", f"CRM_API_KEY={KEY}\n")
    assert network.interlock("exec", "--", "true").returncode == 0
    network.write(".env", f"CRM_API_KEY={KEY}\n{URL}\n")
    said = network.interlock("doctor").stdout
    assert "~/work/.env: crm.example was named for it only after an enclosure first met it" in said
    assert "`interlock allow`" in said
