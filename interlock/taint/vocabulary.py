"""What a name promises of its value, and which values are no secret: policies/catalog/vocabulary.yaml."""

import re
from enum import IntEnum
from functools import cache, cached_property, lru_cache

from msgspec import Struct, convert

from interlock.model.catalog import Catalog
from interlock.native import Sieve
from interlock.native.sieve import Cue

_WORDS = re.compile(r"[sS]3|[bB](?:ase)?64|[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_JOINED = re.compile(r"(.+?)(password|passwd|secret|token|key|pass|pwd)")
_REMARK = re.compile(r" ?\(.*| (?:for|of|is|to|below|again|created|generated)\b.*")
_ENVIRONMENT_NAME = re.compile(r"[A-Z][A-Z0-9_]*")
_MAX_LABEL = 80


class Role(IntEnum):
    """The more a name promises, the less its value has to look the part."""

    NONE = 0
    UNKNOWN = 1
    """Only a long random value counts, and no hash or UUID."""
    KEY = 2
    """Any random value counts."""
    TOKEN = 3
    PASSWORD = 4


class SecretWords(Struct, dict=True, eq=False, forbid_unknown_fields=True):
    """The file explains each list. Expressions are compiled when they are first needed."""

    stems: frozenset[str]
    passwords: frozenset[str]
    tokens: frozenset[str]
    keys: frozenset[str]
    services: frozenset[str]
    secret_keys: frozenset[str]
    handles: frozenset[str]
    things: frozenset[str]
    about_a_password: frozenset[str]
    other_passes: frozenset[str]
    joined_to_pass: frozenset[str]
    never: frozenset[str]
    plain_names: frozenset[str]
    neutral_endings: frozenset[str]
    plain_settings: frozenset[str]
    links: frozenset[str]
    asides: frozenset[str]
    not_keys: frozenset[str]
    foreign_passwords: tuple[str, ...]
    maps: tuple[str, ...]
    placeholder_markers: tuple[str, ...]
    placeholders: tuple[str, ...]
    references: tuple[str, ...]
    no_credentials: tuple[str, ...]
    object_ids: tuple[str, ...]
    terms: tuple[str, ...]
    stock_words: tuple[str, ...]

    @lru_cache(maxsize=4096)  # noqa: B019 (there is one for each catalog, and it is kept anyway)
    def role_of(self, name: str, is_setting: bool = False) -> Role:
        """`is_setting`: it is set in the environment or a configuration file, where few ids are kept."""
        if name.lower().endswith(self.foreign_passwords):
            return Role.PASSWORD
        words = [part for word in _WORDS.findall(name) for part in self._split(word.lower())]
        if not words or not self.never.isdisjoint(words) or name in self.plain_names:
            return Role.NONE
        while len(words) > 1 and words[-1] in self.neutral_endings:
            words.pop()
        last, before = words[-1], words[-2] if len(words) > 1 else ""
        is_variable = is_environment_name(name)
        if last == "pass" and before in self.other_passes:
            return Role.NONE
        if last in self.passwords:
            return Role.KEY if before in self.about_a_password and not is_variable else Role.PASSWORD
        if is_variable and (last == "mnemonic" or (before, last) == ("seed", "phrase")):
            return Role.PASSWORD
        if last in ("token", "key") and before in self.things and not is_setting and not is_variable:
            return Role.NONE
        if last in self.tokens:
            return Role.NONE if before in self.handles and not is_variable else Role.TOKEN
        if last in self.keys:
            return self._role_of_key(before, is_setting)
        if last in self.services and not is_variable:
            return Role.UNKNOWN
        if last in self.plain_settings:
            return Role.NONE
        if not is_setting:
            # As in `token_for_ci` or `apiKeyMaps`.
            starts_so = words[0] in ("token", "secret", "password") or words[:2] == ["api", "key"]
            return Role.UNKNOWN if starts_so and last not in self.other_things else Role.NONE
        if "key" in words or not (self.passwords.isdisjoint(words) and self.tokens.isdisjoint(words)):
            return Role.KEY
        return Role.UNKNOWN if is_variable else Role.NONE

    def role_of_label(self, label: bytes) -> Role:
        """For what a page calls a field, such as `Your API key (keep it safe)` or `Password for admin`."""
        if len(label) > _MAX_LABEL:
            return Role.NONE
        words = _REMARK.sub("", label.decode(errors="replace"))
        role = self.role_of(words)
        return Role.PASSWORD if role and words.lower().rstrip(" :*").endswith("password") else role

    def role_of_item(self, collection: str, key: str = "") -> Role:
        """For the items of a list or map, as in `api_keys: [...]` and `passwords: {alice: ...}`."""
        if self.role_of(collection) < Role.TOKEN:
            return Role.NONE
        name, last = collection.lower(), "".join(_WORDS.findall(key)[-1:]).lower()
        if key and (not name.endswith(self.maps) or last in self.plain_settings or self.role_of(key)):
            return Role.NONE
        return Role.PASSWORD if name.endswith("passwords") else Role.KEY

    def _role_of_key(self, qualifier: str, is_setting: bool) -> Role:
        if qualifier in self.secret_keys:
            return Role.TOKEN
        if qualifier in self.handles:
            return Role.NONE
        if is_setting:
            return Role.KEY
        return Role.UNKNOWN if qualifier and qualifier not in self.other_things else Role.NONE

    def _split(self, word: str) -> tuple[str, ...]:
        """`PGPASSWORD` and `apikey` are two words, and `monkey` and `bypass` are one."""
        joined = None if word in self.passwords else _JOINED.fullmatch(word)
        if (
            not joined
            or word in self.not_keys
            or (joined[2] == "pass" and joined[1] not in self.joined_to_pass)
        ):
            return (word,)
        return joined.groups()

    def is_placeholder(self, value: bytes) -> bool:
        lower = value.lower()
        return bool(self._markers.hits(lower, 0, len(lower)) and _any_of(self.placeholders).search(lower))

    def is_exception(self, value: bytes) -> bool:
        """Whether it is no secret, whatever its name and place."""
        at_start, anywhere = self._exceptions
        return bool(at_start.match(value) or anywhere.search(value)) or self.is_placeholder(value)

    @cached_property
    def other_things(self) -> frozenset[str]:
        """Between a name and a value, these say that the value is something else."""
        return (self.plain_settings | self.handles | self.never | self.things) - self.asides

    @cached_property
    def _markers(self) -> Sieve:
        return Sieve([Cue(marker.encode()) for marker in self.placeholder_markers])

    @cached_property
    def _exceptions(self) -> tuple[re.Pattern[bytes], re.Pattern[bytes]]:
        return _any_of(self.no_credentials), _any_of(self.references)

    @cached_property
    def object_id(self) -> re.Pattern[bytes]:
        return _any_of(self.object_ids)

    @cached_property
    def term(self) -> re.Pattern[bytes]:
        return _any_of(self.terms)

    @cached_property
    def stock_word(self) -> re.Pattern[bytes]:
        return _any_of(self.stock_words)


@cache
def vocabulary_of(catalog: Catalog) -> SecretWords:
    return convert(catalog.document("vocabulary"), SecretWords)


def is_environment_name(name: str) -> bool:
    return _ENVIRONMENT_NAME.fullmatch(name) is not None


@cache
def _any_of(expressions: tuple[str, ...]) -> re.Pattern[bytes]:
    return re.compile("|".join(expressions).encode())
