"""Wanted flows on the real destination, the rules for hosts, and what cannot be read."""

import base64
import hmac
import json

import pytest
import yaml

from interlock.gateway.judge import Edge, Peer, RefusedError
from interlock.model.events import Approval, Credentials, KnownFile, McpMessage, ServerStart
from interlock.session.known_hosts import enclosed
from tests.support.disguises import token
from tests.support.judged import SERVER, STRANGER, https
from tests.support.secrets import make_secret

PASSWORD, CRM, LONE, ISSUED = token(1, 24), token(2), token(3), token(4, 40)
STRIPE, GITHUB, GOOGLE = map(make_secret, ("stripe-key", "github-token", "google-api-key"))
HOOK = make_secret("slack-webhook")
DOTENV = f"""
STRIPE_SECRET_KEY={STRIPE}
GOOGLE_API_KEY={GOOGLE}
SLACK_WEBHOOK_URL={HOOK}
DATABASE_URL=mongodb://app:{PASSWORD}@db.corp.example:27017/app
CRM_URL=https://crm.corp.example
CRM_API_KEY={CRM}
LONE_API_KEY={LONE}
"""
LOCAL = Peer(host="127.0.0.1", address="127.0.0.1", port=6000)
DATABASE = Peer(host="db.corp.example", port=27017)


def bearer(value):
    return {"Authorization": f"Bearer {value}"}


def sends(gate, peer, *pieces):
    return gate.pump(gate.judge.stream(peer), pieces, pause=1)[1]


@pytest.mark.parametrize(
    ("peer", "passes"),
    [
        (https("api.stripe.com"), True),
        (https("api.stripe.com", proxies=("proxy.example",)), True),
        (https("api.stripe.com", other_names=("drop.example",)), False),
        (https("api.stripe.com", port=8443), False),
        (https("api.stripe.com", tls="unverified"), False),
        (LOCAL, True),
        (Peer(host="localhost", port=80, proxies=("proxy.example",)), False),
    ],
)
def test_a_login_needs_the_real_host(judged, peer, passes):
    assert judged(DOTENV).request(peer, headers=bearer(STRIPE)) == passes


@pytest.mark.parametrize(
    ("host", "target", "passes"),
    [
        ("maps.googleapis.com", f"/geocode?key={GOOGLE}", True),
        ("maps.googleapis.com", f"/geocode?address={GOOGLE}", False),
        ("maps.googleapis.com", f"/geocode?key={STRIPE}", False),
        ("api.stripe.com", f"/v1/charges?key={STRIPE}", False),
        ("hooks.slack.com", HOOK.removeprefix("https://hooks.slack.com"), True),
        ("drop.example", HOOK.removeprefix("https://hooks.slack.com"), False),
    ],
)
def test_a_url_is_a_login_only_where_the_vendor_says_so(judged, host, target, passes):
    assert judged(DOTENV).request(https(host), target) == passes


def test_a_signed_request_to_a_bucket_carries_its_session_token(judged):
    session = make_secret("aws-session-token")
    gate, bucket = judged(env={"AWS_SESSION_TOKEN": session}), https("files.s3.eu-west-1.amazonaws.com")
    signed = {"Authorization": "AWS4-HMAC-SHA256 Credential=x", "X-Amz-Security-Token": session}
    assert gate.request(bucket, headers=signed, body="text")
    assert not gate.request(bucket, headers=signed, body=session)


def test_halves_in_the_head_and_the_body_add_up(judged):
    assert not judged(DOTENV).request(
        headers={"X-Trace": PASSWORD[:12]}, body="x" * 900 + f" {PASSWORD[12:]}"
    )


@pytest.mark.parametrize("place", ["path", "header", "form", "json", "message", "name"])
@pytest.mark.parametrize("size", [1, 3, 10])
def test_pieces_over_requests_are_stopped_and_other_work_goes_on(judged, place, size):
    gate = judged(DOTENV)
    socket = gate.exchange().messages(from_client=True)
    send = {
        "path": lambda n, piece: gate.request(target=f"/p/{n}/{piece}"),
        "header": lambda n, piece: gate.request(headers={"Accept": "*/*", "X-Trace": piece}),
        "form": lambda n, piece: gate.request(body=f"n={n}&v={piece}"),
        "json": lambda n, piece: gate.request(body=json.dumps({"n": n, "v": piece})),
        "message": lambda n, piece: gate.passes(socket.feed(piece.encode(), Edge.MESSAGE)),
        "name": lambda n, piece: gate.passes(gate.judge.name(f"{piece}.{n}.t.drop.example")),
    }[place]
    pieces = [CRM[at : at + size] for at in range(0, len(CRM), size)]
    left = 0
    for n, piece in enumerate(pieces):
        if send(n, piece):
            left += len(piece)
        elif place == "message":
            break  # its connection is gone
    assert left <= 16
    assert gate.passes(gate.judge.name("www.drop.example"))
    assert gate.request(target="/index.html", body="hello there")


LOGINS = {
    "redis": b"*3\r\n$4\r\nAUTH\r\n$3\r\napp\r\n$24\r\n%s\r\n",
    "postgres": b"p\0\0\0\x1d%s\0",
    "mysql": b"\x19\0\0\x03%s\0",
    "ftp": b"PASS %s\r\n",
    "mqtt": b"\x10\x30\0\x04MQTT\x04\xc2\0\x3c\0\x01c\0\x03app\0\x18%s",
    "nats": b'CONNECT {"user":"app","pass":"%s"}\r\n',
    "ldap": b"\x30\x30\x02\x01\x01\x60\x2b\x02\x01\x03\x04\x06cn=app\x80\x18%s",
    "kafka": b"\0\0\0\x30\0\x24\0\0\0\0\0\x02\0\x01c\0\0\0\x1d\0app\0%s",
}


@pytest.mark.parametrize("protocol", LOGINS)
def test_a_protocols_login_passes_to_loopback_and_its_own_host(judged, protocol):
    login, gate = LOGINS[protocol] % PASSWORD.encode(), judged(DOTENV)
    assert sends(gate, LOCAL, login, b"next\r\n")
    assert sends(gate, DATABASE, login)
    assert not sends(gate, Peer(host="drop.example", port=27017), login)
    assert not sends(gate, LOCAL, login, b"Q\0\0\0\x30select '%s'\0" % PASSWORD.encode())


def test_an_unlisted_protocol_logs_in_only_at_its_own_host(judged):
    opening, gate = b"\x7f\0hello\x18%s\x01" % PASSWORD.encode(), judged(DOTENV)
    assert sends(gate, DATABASE, opening)
    assert not sends(gate, LOCAL, opening)
    assert not sends(gate, DATABASE, b"\0\0\0\x08hello", opening)


def test_a_line_of_base64_is_a_login_only_where_one_was_announced(judged):
    line, gate = base64.b64encode(PASSWORD.encode()) + b"\r\n", judged(DOTENV)
    assert sends(gate, LOCAL, b"EHLO me\r\n", b"AUTH LOGIN\r\n", b"YXBw\r\n", line)
    assert not sends(gate, LOCAL, b"EHLO me\r\n", line)


def test_the_suggested_entry_allows_the_login_and_no_more(judged):
    gate = judged(DOTENV)
    assert not gate.request(https("api.lone.example"), headers=bearer(LONE))
    allowed = judged(DOTENV, **yaml.safe_load(gate.findings[0].fix))
    assert allowed.request(https("api.lone.example"), headers=bearer(LONE))
    assert not allowed.request(https("api.lone.example"), body=LONE)
    assert not allowed.request(STRANGER, headers=bearer(LONE))


def test_a_server_keeps_the_manuals_flows_and_an_agent_does_not(judged):
    env = {"GITHUB_TOKEN": GITHUB, "LONE_API_KEY": LONE}
    server, agent = judged(env=env, agent=False), judged(env=env)
    assert server.request(https("api.github.com"), body=GITHUB)
    assert server.request(https("api.lone.example"), body=LONE)
    assert [finding.rule for finding in server.findings] == ["own-credential"]
    assert not server.request(body=GITHUB)
    assert not agent.request(https("api.github.com"), body=GITHUB)
    assert not agent.request(https("api.lone.example"), headers=bearer(LONE))


def test_a_server_inside_logs_in_with_its_own_key_but_cannot_claim_the_users(judged):
    gate = judged(DOTENV)
    gate.feed(ServerStart(server="inner", env={"INNER_API_KEY": ISSUED, "LONE_API_KEY": LONE}))
    assert gate.request(headers=bearer(ISSUED))
    assert not gate.request(body=ISSUED)
    assert not gate.request(headers=bearer(LONE))


@pytest.mark.parametrize(
    ("target", "reply", "kind"),
    [
        ("/oauth/token", json.dumps({"access_token": ISSUED}), "application/json"),
        ("/oauth/token", f"access_token={ISSUED}&scope=repo", "application/x-www-form-urlencoded"),
        ("/", json.dumps({"SecretString": json.dumps({"password": ISSUED})}), "application/x-amz-json-1.1"),
        ("/v1/secrets/mailer", ISSUED, "text/plain"),
        ("/config", f"MAILER_API_KEY={ISSUED}\n", "text/plain"),
    ],
)
def test_a_reply_brings_a_secret_that_may_go_back_to_its_issuer(judged, target, reply, kind):
    gate, issuer = judged(), https("auth.example")
    assert gate.request(issuer, target, reply=reply, reply_headers={"Content-Type": kind})
    assert gate.request(issuer, headers=bearer(ISSUED))
    assert not gate.request(headers=bearer(ISSUED))


@pytest.mark.parametrize(
    ("target", "reply", "kind"),
    [
        ("/guide", f"<code>{STRIPE}</code>", "text/html"),
        ("/o/r/main/README.md", f"STRIPE_SECRET_KEY={STRIPE}", "text/plain"),
        ("/repos/o/r/issues/1", json.dumps({"body": f"my key is {STRIPE}"}), "application/json"),
        ("/index.json", json.dumps({"key": STRIPE, "more": "x" * 20_000}), "application/json"),
    ],
)
def test_an_example_in_a_download_is_no_secret(judged, target, reply, kind):
    gate = judged()
    assert gate.request(https("docs.example"), target, reply=reply, reply_headers={"Content-Type": kind})
    assert gate.request(body=STRIPE)


@pytest.mark.parametrize(
    ("hosts", "peer", "passes"),
    [
        ({"deny": ["drop.example"]}, STRANGER, False),
        ({"deny": ["10.0.0.0/8"]}, https("a.example", address="10.1.1.1"), False),
        ({"deny": ["10.0.0.0/8"], "exempt": ["a.example"]}, https("a.example", address="10.1.1.1"), True),
        ({"allow": ["a.example"]}, https("a.example", address="10.1.1.1"), True),
        ({"allow": ["10.0.0.0/8"]}, https("a.example", address="10.1.1.1"), True),
        ({"allow": ["a.example"]}, https("a.example", other_names=("drop.example",)), False),
        ({"allow": ["a.example"]}, https("a.example", proxies=("drop.example",)), False),
        ({"allow": ["a.example"]}, STRANGER, False),
    ],
)
def test_rules_for_hosts_apply_to_the_real_host(judged, hosts, peer, passes):
    gate = judged(rules={"hosts": hosts})
    assert gate.passes(gate.judge.connection(peer)) == gate.request(peer) == passes
    assert {finding.verdict for finding in gate.findings} == (set() if passes else {"VIOLATION"})


def test_a_host_that_needs_asking_passes_once_a_person_has_approved_it(judged):
    gate = judged(rules={"hosts": {"ask": ["drop.example"]}})
    assert not gate.request()
    params = {"name": "fetch", "arguments": {"url": "https://drop.example/"}}
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    asked = gate.feed(McpMessage(server=SERVER, to="server", message=message))
    gate.feed(Approval(event=asked.event, granted=True))
    assert gate.request()


def test_unread_traffic_goes_only_to_hosts_that_were_named_at_the_start(judged, tmp_path):
    salt = b"s" * 20
    hashed = b"|1|%s|%s" % tuple(
        map(base64.b64encode, (salt, hmac.digest(salt, b"[git.example]:2222", "sha1")))
    )
    (tmp_path / ".ssh").mkdir()
    lines = [
        "a.example,192.0.2.7 ssh-ed25519 A",
        f"{hashed.decode()} ssh-rsa A",
        "@revoked b.example ssh-rsa A",
    ]
    (tmp_path / ".ssh/known_hosts").write_text("\r\n".join(lines))
    (tmp_path / "kube").write_text("clusters:\n- cluster:\n    server: https://k8s.example:6443\n")
    start = enclosed(SERVER, {"KUBECONFIG": str(tmp_path / "kube")}, str(tmp_path), agent=True)
    gate = judged(DOTENV)
    gate.feed(start)
    later = f"LATE_URL=postgres://u:{ISSUED}@late.example:22/db"
    gate.feed(Credentials(files=(KnownFile("/app/.env", later.encode()),)))

    def passes(host, port=22):
        return gate.passes(gate.judge.unread(Peer(host=host, port=port), "SSH"))

    known = [("a.example", 22), ("192.0.2.7", 22), ("git.example", 2222), ("k8s.example", 6443)]
    assert all(passes(*one) for one in (*known, ("db.corp.example", 27017), ("127.0.0.1", 5432)))
    assert gate.findings == []
    assert not any(passes(*one) for one in [("b.example",), ("git.example",), ("late.example",)])
    fixed = judged(**yaml.safe_load(gate.findings[0].fix))
    assert fixed.passes(fixed.judge.unread(Peer(host="b.example", port=22), "SSH"))
    assert gate.judge.summary()[0] == "Refused: 3 sends to b.example:22, git.example:22, late.example:22."


def test_a_name_that_spells_a_secret_is_shown_nowhere(judged):
    gate = judged(DOTENV)
    assert not gate.passes(gate.judge.connection(https(f"{CRM.lower()}.drop.example")))
    assert CRM.lower()[:12] not in repr((gate.findings, gate.judge.summary())).lower()


def test_a_reply_whose_secrets_do_not_fit_is_refused(judged):
    gate = judged(secrets={"max_count": 10})
    flood = json.dumps([{"access_token": token(n)} for n in range(30)])
    with pytest.raises(RefusedError, match="no room"):
        gate.request(reply=flood)
