"""What the name of a variable, field or column says about its value."""

from enum import IntEnum
from functools import lru_cache

from interlock.taint.text import regex


class Role(IntEnum):
    """The more a name promises, the less its value has to look the part."""

    NONE = 0
    UNKNOWN = 1
    """Only a long random value counts, and no hash or UUID."""
    KEY = 2
    """Any random value counts."""
    TOKEN = 3
    PASSWORD = 4


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


STEMS = _set(
    "auth authorization credential credentials creds key keys pass passcode passphrase passwd password "
    "passwords psk psw pswd pwd _pw bindpw rootpw _pat pepper salt secret secrets token tokens"
)
"""A telling name has a word that ends in one of these, unless it is an environment variable's."""

FOREIGN_PASSWORDS = (
    "mot de passe",
    *_set(
        "passwort kennwort wachtwoord contraseña contrasena senha mot_de_passe lösenord adgangskode passord "
        "salasana hasło haslo heslo jelszó şifre parola пароль 密码 密碼 パスワード 비밀번호"
    ),
)

_PASSWORDS = _set(
    "pass passcode passphrase passwd password passwords psk psw pswd pw pwd secret secrets "
    "bindpw masterauth requirepass rootpw"
)
_TOKENS = _set("auth authorization bearer credential credentials creds oauth pat token tokens")
_KEYS = _set("key keys pepper salt")
_SECRET_KEYS = _set(
    "access account admin aes api app application auth client consumer crypto decryption deploy encrypt "
    "encryption fernet hmac integration jwt licence license master preshared priv private root secret "
    "service shared sign signing subscription webhook write"
)
_HANDLES = _set(
    "after anon before cache cancel cancellation change checkpoint column composite continuation continue "
    "correlation csrf cursor dedup dedupe delta design dummy entity example fake file foreign forward "
    "backward gpg group hash host idempotence idempotency index issue item iterator lock lookup marker mock "
    "next object offset page pagination paging parent partition pgp prev previous primary project pub "
    "public publishable query range record resource resume resumption routing row s3 sample scroll search "
    "sequence shard site skip sort start starting sync task translation unique version xsrf csrfmiddleware "
    "component document hashed kms node request result socket thread authenticity forgery captcha recaptcha"
)
"""Before `token` or `key`, these mean something that is handed out in order to be sent back."""
_THINGS = _set(
    "article asset attachment base board booking comment conversation departure doc event flight "
    "folder image incident invoice job listing media meeting message offer order photo place post product "
    "property quote sheet space spreadsheet table ticket tracking video wiki"
)
"""Outside a file of settings, a `token` or `key` of one of these is its id."""
_ABOUT_A_PASSWORD = _set(
    "allow ask change changed confirm enter error existing forgot forgotten has hide incorrect invalid is "
    "label missing prompt pull repeat require required reset retype show tls use weak wrong"
)
"""Before `password` or `secret`, these make it a label, a switch or the name of a resource."""
_OTHER_PASSES = _set(
    "annual boarding bus day fastcgi first gate grpc lounge monthly rail render scgi season second ski "
    "transit travel uwsgi conference entry event festival gym hall mountain museum park parking visitor "
    "weekend weekly"
)
_JOINED_TO_PASS = _set("admin db ftp key ldap mail mysql pg redis root smtp sql ssh store user")
_NEVER = _set("pub public publishable example dummy fake mock sample hashed")
_NO_CREDENTIALS = _set("PWD OLDPWD ClientToken clientToken client-token")
_NEUTRAL_ENDINGS = _set(
    "b64 backup base base64 current data dev development hex live local new old plain plaintext primary "
    "prod production raw ro rw sandbox secondary stage staging str string test text v val value"
)
_PLAIN_SETTINGS = _set(
    "account address agent algorithm arn audience branch bucket build cert certificate channel checksum cid "
    "class client colors command commit digest dir directory domain email endpoint etag expiry field file "
    "fingerprint flags folder format guid hash header home host hostname id ids image integrity issuer kid "
    "label length md5 method mint mode model name namespace nonce options opts org path pattern prefix "
    "project "
    "provider ref regex region release rev revision sha sha1 sha256 sha512 sheet sid sock socket sum tag "
    "tenant thumbprint timeout tmpdir ttl type uid uri url user username uuid version zone"
)
_MAPS = ("keys", "oauth", "passwords", "secrets", "tokens")
_WORDS = regex(r"[sS]3|[bB](?:ase)?64|[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_JOINED = regex(r"(.+?)(password|passwd|secret|token|key|pass|pwd)")
_MAX_LABEL = 80
_REMARK = regex(r" ?\(.*| (?:for|of|is|to|below|again|created|generated)\b.*")
_ENVIRONMENT_NAME = regex(r"[A-Z][A-Z0-9_]*")


def is_environment_name(name: str) -> bool:
    return _ENVIRONMENT_NAME.fullmatch(name) is not None


@lru_cache(maxsize=4096)
def role_of(name: str, is_setting: bool = False) -> Role:
    """`is_setting`: it is set in the environment or a configuration file, where few ids are kept."""
    if name.lower().endswith(FOREIGN_PASSWORDS):
        return Role.PASSWORD
    words = [part for word in _WORDS.findall(name) for part in _split(word.lower())]
    if not words or not _NEVER.isdisjoint(words) or name in _NO_CREDENTIALS:
        return Role.NONE
    while len(words) > 1 and words[-1] in _NEUTRAL_ENDINGS:
        words.pop()
    last, before = words[-1], words[-2] if len(words) > 1 else ""
    if last in _PASSWORDS:
        if last == "pass" and before in _OTHER_PASSES:
            return Role.NONE
        return Role.KEY if before in _ABOUT_A_PASSWORD and not is_environment_name(name) else Role.PASSWORD
    if (last == "mnemonic" or (before, last) == ("seed", "phrase")) and is_environment_name(name):
        return Role.PASSWORD
    if last in ("token", "key") and before in _THINGS and not is_setting and not is_environment_name(name):
        return Role.NONE
    if last in _TOKENS:
        return Role.NONE if before in _HANDLES and not is_environment_name(name) else Role.TOKEN
    if last in _KEYS:
        return _key_role(before, is_setting)
    if not is_setting or last in _PLAIN_SETTINGS:
        return Role.NONE
    if not (_PASSWORDS.isdisjoint(words) and _TOKENS.isdisjoint(words) and "key" not in words):
        return Role.KEY
    return Role.UNKNOWN if is_environment_name(name) else Role.NONE


def role_of_label(label: bytes) -> Role:
    """For what a page calls a field, such as `Your API key (keep it safe)` or `Password for admin`."""
    if len(label) > _MAX_LABEL:
        return Role.NONE
    words = _REMARK.sub("", label.decode(errors="replace"))
    role = role_of(words)
    return Role.PASSWORD if role and words.lower().rstrip(" :*").endswith("password") else role


def member_role(collection: str, member: str = "") -> Role:
    """For the items of a list or map, as in `api_keys: [...]` and `passwords: {alice: ...}`."""
    if role_of(collection) < Role.TOKEN:
        return Role.NONE
    name = collection.lower()
    if member:
        words = _WORDS.findall(member)
        if not name.endswith(_MAPS) or (words and words[-1].lower() in _PLAIN_SETTINGS) or role_of(member):
            return Role.NONE
    return Role.PASSWORD if name.endswith("passwords") else Role.KEY


def _key_role(qualifier: str, is_setting: bool) -> Role:
    if qualifier in _SECRET_KEYS:
        return Role.TOKEN
    if qualifier in _HANDLES:
        return Role.NONE
    if is_setting:
        return Role.KEY
    return Role.UNKNOWN if qualifier else Role.NONE


def _split(word: str) -> tuple[str, ...]:
    """`PGPASSWORD` and `apikey` are two words, and `monkey` and `bypass` are one."""
    joined = None if word in _PASSWORDS else _JOINED.fullmatch(word)
    if not joined:
        return (word,)
    if joined[2] == "key" and joined[1] not in _SECRET_KEYS | _HANDLES:
        return (word,)
    if joined[2] == "pass" and joined[1] not in _JOINED_TO_PASS:
        return (word,)
    return joined.groups()
