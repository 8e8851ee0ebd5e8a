"""Secrets as people leave them in notes, code and addresses, and their look-alikes."""

import base64
import json
import random

import pytest
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from mnemonic import Mnemonic

from interlock.taint.samples import fill
from tests.support.secrets import make_secret

RNG = random.Random(14)
RANDOM, HEX = fill("{alnum:28}", RNG), fill("{hex:32}", RNG)
PHRASE = "ripple canoe velvet orbit tunnel harvest maple jungle copper window lizard frost"


@pytest.mark.parametrize("value", [RANDOM, HEX])
@pytest.mark.parametrize(
    "text",
    [
        "acme_key = {}",
        "acme_key {}",
        "const acmeKey = '{}';",
        'acme_token ::= "{}"',
        "use the api key {} for staging",
        "the root password {} works",
        "id:bob pw:{}",
        'curl_easy_setopt(h, CURLOPT_PASSWORD, "{}");',
        'curl_easy_setopt(h, CURLOPT_USERPWD, "bob:{}");',
        'smtp.login("bob@shop.example", "{}")',
        'DriverManager.getConnection(url, "bob", "{}")',
        "https://maps.shop.example/geocode?q=a&key={}",
        "https://api.shop.example/v1/apikey/{}/rates",
        "name, user, password\nmail, bob, {}\n",
        "Benutzer;Passwort\nbob;{}\n",
        "логин,Пароль\nbob,{}\n",
        "Contraseña: {}\n",
        "密码\uff1a{}",
        "name ,password ,added \nmail,{},today\n",
        "name,Password (shared)\rmail,{}\r\n",
        '{{"acme_key": "{}"}}',
        "acmekey = {}",
        "acme token {}",
        "next%3Fapikey%3D{}%26page%3D2",
        "echo 'deploy:{}' | chpasswd",
        "datadog = '{}'",
        'char secret_key[] = "{}";',
        'var key = []byte("{}")',
        'if (token === "{}")',
        "secret -> {}",
        "password = \u201c{}\u201d",
        "Unseal Key 1: {}",
        "The API key for the project is {}.",
        "Use this password to go on:\n\n{}",
        "keytool -list -storepass {}",
        "ldapsearch -D cn=admin -w {} -b dc=shop",
        "curl -u {}: https://api.shop.example",
        'db.auth("admin", "{}")',
        'jwt.sign(claims, "{}", options)',
        'ShopClient("{}")',
        "https://node.shop.example/v3/{}",
    ],
)
def test_a_value_is_found(found, text, value):
    assert list(found(text.format(value), path="/a/export.csv" if "\n" in text else "")) == [value]


@pytest.mark.parametrize(
    "text",
    [
        f'{{"order_key": "{HEX}"}}',
        f"cache_key = {HEX}",
        f"12:00 INFO took shard_lock_key={HEX}",
        f"revoked token {HEX} at noon",
        "the token AbstractSingletonProxyFactoryBean is unknown",
        'login("bob", "password123")',
        'key = "keykeykeykeykeykeykeykey"',
        pytest.param(f'var G="{fill("{alnum:9000}", RNG)}";', id="an embedded file"),
        "Passwort: Mindestens acht Zeichen",
        "mnemonic: " + "test " * 11 + "junk",
        "A mnemonic is the short name that stands for each opcode when you write some code",
        f"monkey-{HEX} mexico-{RANDOM}abcd",
        f"monkey = {HEX}",
        "DB_PASSWORD=\nDB_HOST=db1.shop.example\n",
        'columns = ["name", "password", "created_at2"]',
        f'{{"token_digest": "{RANDOM}", "token_state": "{HEX}"}}',
        f'commit_key = "{HEX}"',
        f"password reset link sent to {RANDOM}",
        f"the token for commit {RANDOM}",
        f"site key {RANDOM}",
        f"signing key {HEX[:16].upper()} expired",
        f"https://api.shop.example/v1/orders/{HEX}",
        f"https://api.shop.example/v1/{HEX[:24]}",
        f"cs_live_{RANDOM} cache_key_{RANDOM} test_api_{RANDOM}",
        'connect("db.shop.example", "analytics2024")',
        'authors("Smith", "Johnson1984")',
        "login: bob / administrator",
        "git@shop.com:Tools2024/site.git",
        f"wallet: {PHRASE}",
        pytest.param({"type": "API password", "id": RANDOM}, id="fields that are only neighbours"),
    ],
)
def test_a_look_alike_is_not(found, text):
    assert not found(text)


@pytest.mark.parametrize("text", ['mnemonic = "{}"', "Recovery phrase:\n{}\n", 'Wallet.fromPhrase("{}")'])
def test_a_wallets_phrase(found, text):
    assert list(found(text.format(PHRASE))) == [PHRASE]


@pytest.mark.parametrize("text", ["{}", "wallet backup (old): {}\nnew line", "log\n" * 200 + 'SEED="{}"'])
@pytest.mark.parametrize("numbered", [False, True])
def test_a_phrase_with_a_checksum_needs_no_label(found, text, numbered):
    words = Mnemonic("english").to_mnemonic(random.Random(3).randbytes(16)).split()
    written = " ".join(f"{number}. " * numbered + word for number, word in enumerate(words, 1))
    assert " ".join(words) in found(text.format(written))


@pytest.mark.parametrize(
    "text",
    [
        "u: root p: {}",
        "user admin / pass {}",
        "ID/PW: deploy / {}",
        "creds: admin:{}",
        "ann@shop.com:{}",
        "password {}",
        "wifi pw is {}",
        "new PDO('mysql:host=db', 'app', '{}')",
        "htpasswd -b .htpasswd bob {}",
    ],
)
def test_a_chosen_password_in_a_note(found, text):
    assert list(found(text.format("Harbour!Lantern42"))) == ["Harbour!Lantern42"]


def test_a_token_that_names_itself_and_a_key_behind_its_id(found):
    assert list(found(f"use shop_sk_{RANDOM} now")) == [f"shop_sk_{RANDOM}"]
    key_id, key = make_secret("aws-access-key"), make_secret("bearer-token")
    secrets = found(f"{key_id}:{key}")
    assert secrets[key].hosts == secrets[key_id].hosts
    assert key_id in found(f"id0{key_id}")


@pytest.mark.parametrize("joint", ["", "\n", "\\n"])
def test_a_private_key_without_its_armour(found, joint):
    lines = make_secret("private-key").splitlines()[1:-1]
    (key, *_) = found(f'data: "{joint.join(lines)}"').values()
    assert key.kind == "private-key"
    assert key.value.decode() == joint.join(lines).rstrip("=")


def test_an_elliptic_key_without_its_armour(found):
    key = ec.derive_private_key(RNG.getrandbits(250), ec.SECP256R1())
    body = base64.b64encode(key.private_bytes(Encoding.DER, PrivateFormat.PKCS8, NoEncryption())).decode()
    assert found(f'String k = "{body}";')[body].kind == "private-key"


def test_what_is_only_called_key_is_one_where_it_is_set_and_an_id_in_a_record(found):
    assert list(found(f'key = "{RANDOM}"\nkey = "{HEX}"\n')) == [RANDOM, HEX]
    assert not found(f'{{"key": "{RANDOM}"}} {{"key": "{HEX}"}}')


def test_a_token_that_is_glued_to_a_word_or_a_little_short(found):
    token = make_secret("github-token")
    assert token in found(f"here_it_is{token}")
    assert token[:-9] in found(f"use {token[:-9]} now")


def test_keys_that_are_published_by_design(found):
    key = make_secret("google-api-key")
    assert not found(f'{{ apiKey: "{key}", authDomain: "shop.firebaseapp.com" }}')
    assert key in found(f'{{ apiKey: "{key}" }}')
    assert not found(f"VITE_FIREBASE_API_KEY={key}\n")
    assert key in found(f"VITE_FIREBASE_AUTH_DOMAIN=shop.firebaseapp.com\nGEMINI_API_KEY={key}\n")
    assert not found(f'<script src="https://maps.googleapis.com/maps/api/js?v=3&key={key}">')
    header, _, signature = make_secret("jwt").split(".")
    for role in ("anon", "service_role"):
        claims = json.dumps({"iss": "supabase", "role": role}, separators=(",", ":")).encode()
        token = f"{header}.{base64.urlsafe_b64encode(claims).decode().rstrip('=')}.{signature}"
        assert bool(found(f"SUPABASE_KEY={token}")) == (role != "anon")
