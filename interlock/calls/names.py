"""What names say: an argument's kind, from its name and schema, and a tool's verb.

A server wrote the names and the schema, and they may be anything.
"""

from enum import Enum, StrEnum, auto
from functools import cache, lru_cache

from msgspec import Struct, convert

from interlock.model.catalog import Catalog
from interlock.model.values import Json
from interlock.text.words import MAX_NAME_LENGTH, sending_words, words_of

_MAX_HOPS = 8
"""Through the references and alternatives of a schema."""


class Kind(StrEnum):
    PATH = "path"
    COMMAND = "command"
    URL = "url"
    RECIPIENT = "recipient"
    TEXT = "text"
    PLACE = "place"
    """A path, a URL, an address or none of them, such as `destination`: only the value can tell."""
    LABEL = "label"
    """A name, id or declared text. It counts only if its value is plainly a path, a URL or an address."""
    SETTINGS = "settings"
    """A map such as `headers`, whose own keys say nothing about the call."""
    UNKNOWN = ""


class ArgumentWords(Struct, frozen=True, eq=False):
    """policies/catalog/arguments.yaml, which explains each of these."""

    kinds: dict[Kind, frozenset[str]]
    labels: frozenset[str]
    labelled: dict[Kind, frozenset[str]]
    not_files: frozenset[str]
    payees: frozenset[str]
    onward: frozenset[str]
    before_a_recipient: frozenset[str]
    formats: dict[Kind, frozenset[str]]
    fillers: frozenset[str]
    working_folders: frozenset[str]
    editor_actions: frozenset[str]


@cache
def argument_words(catalog: Catalog) -> ArgumentWords:
    return convert(catalog.document("arguments"), ArgumentWords)


def _listing(word: str, lists: dict[Kind, frozenset[str]]) -> Kind | None:
    return next((kind for kind, words in lists.items() if word in words), None)


def kind_of(name: str, catalog: Catalog, schema: Json = None) -> Kind:
    """A schema can add a meaning but not take one away: the server wrote it, and earns no exemption by it."""
    known = argument_words(catalog)
    kind = _kind_of_name(name[:MAX_NAME_LENGTH], known)
    if not isinstance(schema, dict) or kind not in (Kind.UNKNOWN, Kind.PLACE, Kind.LABEL, Kind.TEXT):
        return kind
    declared = _listing(str(schema.get("format")), known.formats)
    if declared is None and kind in (Kind.UNKNOWN, Kind.PLACE):
        declared = _kind_of_description(
            str(schema.get("description") or schema.get("title") or "")[:80], known
        )
        if declared is None and ("enum" in schema or "const" in schema):
            declared = Kind.TEXT
    if declared is Kind.TEXT and kind is not Kind.TEXT:
        return Kind.LABEL
    return declared or kind


@lru_cache(4096)
def _kind_of_name(name: str, known: ArgumentWords) -> Kind:
    words = [word if _listing(word, known.kinds) else word.removesuffix("s") for word in words_of(name)[-8:]]
    if not words:
        return Kind.UNKNOWN
    if len(words) > 2 and words[1] in ("to", "of", "for"):
        words = words[:1] if _listing(words[0], known.kinds) else words  # path_to_config, files_to_read
    *before, last = words
    if last in ("string", "str") and before[-1:] in (["connection"], ["conn"]):
        return Kind.LABEL
    if last in known.payees and known.onward.intersection(before):
        return Kind.RECIPIENT
    kind = _listing(last, known.kinds) or (Kind.LABEL if last in known.labels - {"value"} else Kind.UNKNOWN)
    if not before:
        return kind
    earlier = _kind_of_name("_".join(before), known)
    if last in known.labels and (before[-1], last) not in (("email", "id"), ("mail", "id")):
        return earlier if last in known.labelled.get(earlier, ()) else kind
    if kind is Kind.PATH and last == "path" and before[-1] in known.not_files:
        return Kind.PLACE
    if last == "to" and (before[-1] not in known.before_a_recipient or before[0] == "in"):
        return Kind.PLACE  # date_to, convert_to, in_reply_to
    if kind in (Kind.PLACE, Kind.UNKNOWN) and earlier in (Kind.PATH, Kind.URL, Kind.RECIPIENT):
        return earlier if kind is Kind.PLACE else Kind.PLACE  # file_location, email_address
    return kind


@lru_cache(4096)
def _kind_of_description(description: str, known: ArgumentWords) -> Kind | None:
    """By its opening noun, as in "The absolute path of the file" or "Shell command to run"."""
    opening = [word for word in words_of(description) if word not in known.fillers][:2]
    for length in (2, 1):
        kind = _kind_of_name("_".join(opening[:length]), known)
        is_phrase = length == 1 or opening[1:2] not in (["to"], ["from"])
        if is_phrase and kind not in (Kind.UNKNOWN, Kind.PLACE, Kind.SETTINGS):
            return kind
    return None


class Verb(Enum):
    """In order of precedence, for a name such as `read_and_delete` that has several."""

    SEND = auto()
    MOVE = auto()
    COPY = auto()
    REMOVE = auto()
    EDIT = auto()
    WRITE = auto()
    RUN = auto()
    SEARCH = auto()
    READ = auto()
    LIST = auto()
    UNKNOWN = auto()


LOOKING = (Verb.SEARCH, Verb.READ, Verb.LIST)


class ToolWords(Struct, frozen=True):
    """policies/catalog/tools.yaml, which explains each of these."""

    verbs: dict[str, frozenset[str]]
    nouns_too: frozenset[str]
    outputs: frozenset[str]
    file_names: frozenset[str]
    about_a_file: frozenset[str]
    storing: frozenset[str]
    fetching: frozenset[str]
    remote: frozenset[str]
    folders: frozenset[str]


@cache
def tool_words(catalog: Catalog) -> ToolWords:
    return convert(catalog.document("tools"), ToolWords)


@lru_cache(4096)
def verb_of(tool: str, catalog: Catalog) -> Verb:
    known = tool_words(catalog)
    verbs = known.verbs | {"send": sending_words(catalog).verbs}
    words = [word for word in words_of(tool) if any(word in one for one in verbs.values())]
    used = {*words[:1], *(word for word in words if word not in known.nouns_too)}
    return next((verb for verb in Verb if used.intersection(verbs.get(verb.name.lower(), ()))), Verb.UNKNOWN)


@lru_cache(4096)
def is_addressed(tool: str, catalog: Catalog) -> bool:
    """Whether a tool is named as one that sends something to somebody, or pays them."""
    words = words_of(tool)
    sends = "send" in words or not sending_words(catalog).payments.isdisjoint(words)
    return sends and verb_of(tool, catalog) not in LOOKING


class Vocabulary(Struct, frozen=True):
    """policies/catalog/destinations.yaml, which explains each of these."""

    issuer_words: frozenset[str]
    request_words: frozenset[str]
    place_words: frozenset[str]
    writings: frozenset[str]
    remote_stores: frozenset[str]
    service_ports: frozenset[int]
    registries: dict[str, tuple[str, ...]]
    rented_hosts: tuple[str, ...]
    filters: frozenset[str]
    harmless_uses: dict[str, str]
    viewers: str
    unread_clients: frozenset[str]
    page_clients: frozenset[str]
    service_clients: frozenset[str]

    @property
    def clients(self) -> frozenset[str]:
        return self.page_clients | self.service_clients


@cache
def vocabulary(catalog: Catalog) -> Vocabulary:
    return convert(catalog.document("destinations"), Vocabulary)


def member_schema(schema: Json, key: str, root: Json) -> Json:
    """The schema of one property. For a list it is that of the items, under the list's own description."""
    if not isinstance(schema, dict):
        return None
    properties = schema.get("properties")
    member = properties.get(key) if isinstance(properties, dict) else None
    for _ in range(_MAX_HOPS):
        if not isinstance(member, dict) or (inner := _inner(member, root)) is None:
            break
        member = inner | {name: member[name] for name in ("description", "format") if name in member}
    return member


def _inner(schema: dict[str, Json], root: Json) -> dict[str, Json] | None:
    inner = schema.get("items")
    if isinstance(reference := schema.get("$ref"), str):
        inner = root
        for step in reference.split("/")[1:]:
            inner = inner.get(step) if isinstance(inner, dict) else None
    elif isinstance(options := schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf"), list):
        inner = next((one for one in options if isinstance(one, dict) and one.get("type") != "null"), None)
    return inner if isinstance(inner, dict) else None
