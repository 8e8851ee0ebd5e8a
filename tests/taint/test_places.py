import base64
import gzip
import io
import json
import random
import zipfile

import pytest

from interlock.model.events import ServerStart
from interlock.taint.samples import fill
from tests.support.secrets import make_dotenv, make_secret

S = fill("{alnum:24}", random.Random(7))


def b64(data):
    return base64.b64encode(data.encode() if isinstance(data, str) else data).decode()


PLACES = [
    "K=@@\nDEBUG=0",
    "export DB_PASSWORD='@@' # main",
    'declare -x API_TOKEN="@@"',
    "[default]\naws_secret_access_key = @@",
    "db:\n  password: @@\n  port: 1",
    "db:\n  password: >-\n    @@",
    "env:\n  - name: DB_PASSWORD\n    value: @@",
    "env:\n  - value: @@\n    name: DB_PASSWORD",
    '{"Item": {"api_key": {"S": "@@"}}}',
    "Array\n(\n    [password] => @@\n)",
    'public string ApiKey { get; set; } = "@@";',
    '{:db {:password "@@"}}',
    'const apiKey string = "@@"',
    'release {\n  storePassword "@@"\n}',
    "proxy_set_header X-Api-Key @@;",
    "user  api_key   \n----  --------\nbot   @@",
    f"dn: uid=bot\nuserPassword:: {b64(S)}",
    '{"clientSecret": "@@", "id": 1}',
    "{'api_key': '@@'}",
    "Config(password='@@', port=1)",
    "define('DB_PASSWORD', '@@');",
    "<server><password>@@</password></server>",
    '<add key="ApiKey" value="@@"/>',
    'variable "db_password" {\n  type = string\n  default = "@@"\n}',
    "Server=db;User Id=sa;Password=@@;Encrypt=true",
    "postgres://app:@@@db.internal:5432/app",
    "https://@@@git.internal/repo.git",
    "https://api.internal/v1?api_key=@@&page=2",
    "Authorization: Bearer @@",
    "Authorization: Token @@",
    "Cookie: theme=dark; sessionid=@@",
    "Your API key is @@.",
    "machine git.internal\n  login bot\n  password @@",
    "db.internal:5432:app:bot:@@",
    "//registry.internal/:_authToken=@@",
    "curl -s -u bot:@@ https://ci.internal",
    "mysql -u root -p@@ app",
    "deploy --token @@",
    "*Password:* `@@`",
    "<p><strong>Password:</strong> <code>@@</code></p>",
    "{&quot;api_key&quot;: &quot;@@&quot;}",
    '- textbox "API key" [ref=e12]: @@',
    '["password"]=>\n  string(24) "@@"',
    '1) "requirepass"\n2) "@@"',
    '  ~ api_key = "old" -> "@@"',
    "id,email,password\n1,a@b.example,@@",
    "id\tapi_key\n1\t@@",
    "| user | API key |\n|---|---|\n| bot | `@@` |",
    " id | token \n----+-------\n  1 | @@\n(1 row)",
    "+----+--------+\n| id | secret |\n+----+--------+\n|  1 | @@ |\n+----+--------+",
    "-[ RECORD 1 ]--\nid       | 1\npassword | @@",
    "INSERT INTO users (id, password) VALUES (1, 'x'), (2, '@@');",
    f"Authorization: Basic {b64('bot:' + S)}",
    json.dumps({"auths": {"registry.internal": {"auth": b64("bot:" + S)}}}),
    f"apiVersion: v1\ndata:\n  conn: {b64(S)}\n  username: {b64('administrator')}\nkind: Secret",
]


def numbered(style):
    return lambda text: "".join(style.format(n, line) for n, line in enumerate(text.split("\n"), 9))


DRESSINGS = {
    "plain": str,
    "crlf": lambda text: "\ufeff" + text.replace("\n", "\r\n") + "\r\n",
    "cat": numbered("{:6}\t{}\n"),
    "arrow": numbered("{:6}\u2192{}\n"),
    "grep": numbered("conf/app:{}:{}\n"),
    "diff": numbered("+{1}\n"),
    "json": lambda text: json.dumps({"output": text + "\n"}),
    "json-twice": lambda text: json.dumps({"body": json.dumps({"output": text + "\n"})}),
    "repr": lambda text: repr([text + "\n"]),
}


@pytest.mark.parametrize("dressing", DRESSINGS)
@pytest.mark.parametrize("place", PLACES, ids=range(len(PLACES)))
def test_a_value_is_known_by_its_place(found, place, dressing):
    secrets = found(DRESSINGS[dressing](place.replace("@@", S, 1)))
    assert S in secrets
    assert all(value == S or value in place for value in secrets)


@pytest.mark.parametrize(
    "password", ["Summer2024!", "hunter2hunter2", "correct-horse-battery", "p4$$;w0rd&x", "Tr0ub4dor&3"]
)
@pytest.mark.parametrize("path", ["", "/app/.env"])
def test_a_weak_password_in_a_dotenv_file_counts(found, password, path):
    assert list(found(f"DB_PASSWORD={password}\nDEBUG=0\n", path=path)) == [password]


HEX = fill("{hex:32}", random.Random(8))


@pytest.mark.parametrize(
    "text",
    [
        "PASS: ExpressionWrapper",
        json.dumps(
            [["auth", HEX], ["billing", S], {"secret": ["stripe-key-2024"], "password": ["too_short_8"]}]
        ),
        '- heading "Password" [ref=e1]: Requirements2024',
        f'1) "token:{HEX}"\n2) "api_key"\n3) "{S}"',
        "arn:aws:secretsmanager:us-east-1:123456789012:secret:db-Xk29fQ",
        json.dumps({"doc_token": S, "meeting_key": S, "parking_pass": S, "pass": "Weekend-2024"}),
        json.dumps([["password", "varchar(255)"], ["id", S]]),
        json.dumps(
            [{"option_name": "theme_id", "option_value": S}, {"name": "ab", "value": S, "httpOnly": 0}]
        ),
        f"db_password: AQICAH{S}\nAPI_TOKEN=encrypted:B{S}",
        f"[user]\nsigningkey = {HEX[:16].upper()}\naws ecs run-task --client-token {HEX}",
        f"ASSISTANT=asst_{S}\nSTRIPE_PLAN=price_{S}\nAIRTABLE_BASE=app{S[:14]}\nTOKEN_MINT={S}",
        'ADMIN_NO_SRP_AUTH = "ADMIN_NO_SRP_AUTH"',
        json.dumps({"Cloud::Gateway::ApiKey": HEX, "result_key": "BulkDeployments"}),
        f'"secret": "github:acme/secret#{HEX[:7]}"',
        f"encryptedData:\n  password: {b64(bytes([2, 0]) + random.Random(9).randbytes(560))}",
        'TOKEN = resp.json()["token"]',
        "password = settings.DATABASE_PASSWORD2",
        "self.client.login(username='a', password='testpass123')",
        "API_KEY=your-api-key-here",
        "DB_PASSWORD=${DB_PASSWORD}",
        "POSTGRES_PASSWORD=postgres",
        "SECRET_KEY=changeme",
        "PASSWORD_FILE=/run/secrets/db1",
        "APP_ENV=production\nPWD=/home/dev/app2",
        "postgres://user:password@localhost/app",
        "Authorization: Bearer YOUR_ACCESS_TOKEN",
        '{"password": "Enter your password"}',
        f"COMMIT={HEX}\ncommit {HEX}",
        json.dumps({"tokenizationId": HEX, "next_page_token": HEX, "nextPageToken": S, "key": S}),
        f"PUBLIC_KEY={S}\nCLIENT_ID={S}",
        f"STRIPE_KEY=pk_live_{S}",
        f"password: pbkdf2_sha256$600000${S}",
    ],
    ids=lambda text: text[:12],
)
def test_ordinary_text_is_not_tainted(found, text):
    assert not found(text)


@pytest.mark.parametrize(
    "result",
    [
        {"structuredContent": {"users": [{"apiKey": S}]}},
        {"structuredContent": {"columns": ["id", "password"], "rows": [[1, S]]}},
        {"structuredContent": {"Name": "/prod/db/password", "Type": "SecureString", "Value": S}},
        {"structuredContent": {"kind": "Secret", "data": {"conn": b64(S)}}},
        {"code": -1, "message": f"cannot reach redis://:{S}@cache"},
    ],
)
def test_structure_is_a_place_too(found, result):
    assert list(found(result))[-1] == S


def zipped(data):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr("app/.env", data)
    return archive.getvalue()


@pytest.mark.parametrize(
    "pack",
    [
        str.encode,
        lambda text: text.encode("utf-16"),
        lambda text: text.encode("utf-16-be"),
        lambda text: gzip.compress(zipped(text)),
        lambda text: b"\x89PNG\r\n\0\0" + text.encode() + b"\0\xff",
    ],
)
def test_blobs_are_opened(found, pack):
    text, secrets = make_dotenv()
    for result in (
        {"content": [{"type": "image", "mimeType": "image/png", "data": b64(pack(text))}]},
        {"contents": [{"uri": "file:///a", "blob": b64(pack(text))}]},
        base64.encodebytes(pack(text)).decode(),
    ):
        assert set(found(result)) == set(secrets.values())


def test_the_end_of_a_large_result_is_read(found):
    assert list(found("plain words\n" * 200_000 + f"DB_PASSWORD={S}")) == [S]


def test_every_cut_between_pages_leaves_the_secret_covered(found):
    key = make_secret("github-token")
    line = f"CI={key}\n"
    for cut in range(1, len(line)):
        secrets = found("DEBUG=0\n" + line[:cut], stream=str(cut)) | found(line[cut:], stream=str(cut))
        covered = sum(end - start for secret in secrets.values() for start, end in secret.spans)
        assert covered >= len(key) - 12, cut


def test_an_unrelated_next_result_continues_nothing(found):
    found(f"DB_PASSWORD={S}", stream="shell")
    assert not found("Successfully installed", stream="shell")


def test_only_the_signature_of_a_signed_url_is_secret(found):
    signature = fill("{hex:64}", random.Random(9))
    url = f"https://b.s3.example/a?X-Amz-Credential={make_secret('aws-access-key')}%2F1&X-Amz-Signature={signature}"
    assert {value: secret.signed_url for value, secret in found(f"Get {url} now").items()} == {signature: url}


def test_a_confidential_text_is_tainted_whole_and_a_status_is_not(found):
    text = "The merger closes in March, at a price that the board has yet to announce."
    assert found(text, whole=True)[text].whole_text
    assert not found("No rows found.", whole=True)


def test_configured_credentials(extractor):
    values = [fill("{alnum:24}", random.Random(seed)) for seed in range(4)]
    start = ServerStart(
        server="s",
        command=("server", "--api-key", values[0], "/srv/data"),
        env={"ACME": values[1], "HOME": "/home/dev", "LOG_LEVEL": "information"},
        url=f"https://mcp.example/s/{values[2]}/mcp",
        headers={"Authorization": f"Bearer {values[3]}", "Accept": "application/json"},
    )
    assert {secret.value.decode() for secret in extractor.configured(start)} == set(values)


@pytest.mark.parametrize("as_text", [False, True])
@pytest.mark.parametrize(
    "record",
    [
        [{"option_id": 7, "option_name": "mailer_api_key", "option_value": S}],
        [{"value": S, "target": ["production"], "key": "DB_PASSWORD"}],
        {"columns": ["name", "value"], "rows": [["port", "25"], ["smtp_password", S]]},
        {"fields": [{"name": "id"}, {"name": "password"}], "rows": [[1, S]]},
        {"meta": [{"name": "id"}, {"name": "password"}], "data": [[1, S]]},
        {"schema": {"fields": [{"name": "api_key"}]}, "rows": [{"f": [{"v": S}]}]},
        {"values": [["Service", "Password"], ["crm", S]]},
        {"key": "db.password", "value": {"stringValue": S}},
        {"API Key": {"type": "rich_text", "rich_text": [{"plain_text": S}]}},
        {"headers": {"X-Api-Key": [S]}},
        [{"name": "sessionid", "value": S, "httpOnly": True}],
        [{"keyName": "key1", "permissions": "FULL", "value": S}],
    ],
    ids=lambda record: json.dumps(record)[:20],
)
def test_a_record_may_keep_a_value_apart_from_its_name(found, record, as_text):
    assert list(found(json.dumps(record, indent=2) if as_text else {"structuredContent": record})) == [S]
