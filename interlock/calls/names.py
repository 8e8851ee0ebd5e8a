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


_WORDS_BY_KIND = {
    Kind.PATH: """path file filename filepath pathname fname dir dirname dirpath directory directories
        folder cwd workdir outfile infile outdir""",
    Kind.COMMAND: "command cmd cmdline commandline argv shell bash",
    Kind.URL: "url uri href link endpoint webhook website host hostname domain fqdn ip proxy baseurl",
    Kind.RECIPIENT: """recipient to cc bcc email mail mailto payee beneficiary beneficiaries iban receiver
        addressee attendee invitee participant""",
    Kind.PLACE: """source src destination dest dst target location address addresses addr from origin
        output input attachment root repo repository remote server site resource document""",
    Kind.LABEL: "key ref owner user username channel",
    Kind.SETTINGS: "header env environment cookie",
    Kind.TEXT: """text content body message msg subject title description summary comment note query
        queries prompt question answer thought reason justification explanation caption label tag keyword
        search term pattern regex glob filter sql html markdown string str data payload code snippet diff
        patch type kind format mode encoding language locale status state category priority version date
        time timestamp timezone day month year duration timeout count limit offset size length line page
        cursor token secret password hash sha branch revision script expression amount price currency unit
        color selector element extension sort order method action street city country zip observation
        instruction""",
}
_KIND_OF_WORD = {word: kind for kind, words in _WORDS_BY_KIND.items() for word in words.split()}
_LABELS = frozenset({"name", "id", "number", "value", "list", "array", "line", "string", "str", "text"})
"""Last words that leave the meaning to the word before: `file_name`, `command_line`, `recipient_id`."""
_LABELLED = {
    Kind.PATH: {"name", "list", "array"},
    Kind.COMMAND: {"line", "string", "str", "text", "list", "array"},
    Kind.URL: {"name", "string", "str", "list", "array"},
    Kind.RECIPIENT: {"name", "id", "number", "value", "list", "array"},
}
_NOT_FILES = frozenset({"json", "x", "key", "field", "url", "api", "object", "import", "module", "request"})
_PAYEE_WORDS = frozenset({"account", "phone", "wallet", "user", "number", "address", "addresses"})
_ONWARD_WORDS = frozenset({"to", "destination", "dest", "target", "recipient", "payee", "beneficiary"})
_BEFORE_A_RECIPIENT = frozenset(
    {"send", "sent", "mail", "email", "reply", "forward", "deliver", "pay", "transfer", "remit", "message"}
)
_FORMATS = {
    **dict.fromkeys(("uri", "url", "iri", "hostname", "idn-hostname", "ipv4", "ipv6"), Kind.URL),
    **dict.fromkeys(("email", "idn-email", "iban"), Kind.RECIPIENT),
    **dict.fromkeys(("path", "file-path", "directory-path"), Kind.PATH),
    **dict.fromkeys(("date", "date-time", "time", "duration", "uuid", "regex"), Kind.TEXT),
}
_FILLERS = frozenset(
    {"the", "a", "an", "full", "optional", "list", "array", "of", "absolute", "relative", "or"}
)


def kind_of(name: str, schema: Json = None) -> Kind:
    """A schema can add a meaning but not take one away: the server wrote it, and earns no exemption by it."""
    kind = _kind_of_name(name[:MAX_NAME_LENGTH])
    if not isinstance(schema, dict) or kind not in (Kind.UNKNOWN, Kind.PLACE, Kind.LABEL, Kind.TEXT):
        return kind
    declared = _FORMATS.get(str(schema.get("format")))
    if declared is None and kind in (Kind.UNKNOWN, Kind.PLACE):
        declared = _kind_of_description(str(schema.get("description") or schema.get("title") or "")[:80])
        if declared is None and ("enum" in schema or "const" in schema):
            declared = Kind.TEXT
    if declared is Kind.TEXT and kind is not Kind.TEXT:
        return Kind.LABEL
    return declared or kind


@lru_cache(4096)
def _kind_of_name(name: str) -> Kind:
    words = [word if word in _KIND_OF_WORD else word.removesuffix("s") for word in words_of(name)][-8:]
    if not words:
        return Kind.UNKNOWN
    if len(words) > 2 and words[1] in ("to", "of", "for"):
        words = words[:1] if words[0] in _KIND_OF_WORD else words  # path_to_config, files_to_read
    *before, last = words
    if last in ("string", "str") and before[-1:] in (["connection"], ["conn"]):
        return Kind.LABEL
    if last in _PAYEE_WORDS and _ONWARD_WORDS.intersection(before):
        return Kind.RECIPIENT
    kind = _KIND_OF_WORD.get(last, Kind.LABEL if last in _LABELS - {"value"} else Kind.UNKNOWN)
    if not before:
        return kind
    earlier = _kind_of_name("_".join(before))
    if last in _LABELS and (before[-1], last) not in (("email", "id"), ("mail", "id")):
        return earlier if last in _LABELLED.get(earlier, ()) else kind
    if kind is Kind.PATH and last == "path" and before[-1] in _NOT_FILES:
        return Kind.PLACE
    if last == "to" and (before[-1] not in _BEFORE_A_RECIPIENT or before[0] == "in"):
        return Kind.PLACE  # date_to, convert_to, in_reply_to
    if kind in (Kind.PLACE, Kind.UNKNOWN) and earlier in (Kind.PATH, Kind.URL, Kind.RECIPIENT):
        return earlier if kind is Kind.PLACE else Kind.PLACE  # file_location, email_address
    return kind


@lru_cache(4096)
def _kind_of_description(description: str) -> Kind | None:
    """By its opening noun, as in "The absolute path of the file" or "Shell command to run"."""
    opening = [word for word in words_of(description) if word not in _FILLERS][:2]
    for length in (2, 1):
        kind = _kind_of_name("_".join(opening[:length]))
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
