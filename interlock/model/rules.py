"""The `rules` section of a policy. Every rule is off unless set."""

from typing import Literal, TypeAlias

from msgspec import Struct

Ruling: TypeAlias = Literal["block", "ask", "allow"]


class Patterns(Struct, frozen=True):
    """`deny` wins, then `ask`. Once `allow` is set, whatever it does not list is refused."""

    allow: tuple[str, ...] = ()
    deny: tuple[str, ...] = ()
    ask: tuple[str, ...] = ()
    exempt: tuple[str, ...] = ()
    """Carved out of `deny` and `ask`."""


class ToolRules(Struct, frozen=True):
    """Replaces a section of the general rules for some tools."""

    paths: Patterns | None = None
    commands: Patterns | None = None
    hosts: Patterns | None = None
    arguments: dict[str, Literal["path", "command", "url", "recipient", "text"]] = {}
    """What an argument is, where its name and schema do not say."""


class Recipients(Struct, frozen=True):
    allow: tuple[str, ...] = ()
    unlisted: Ruling | None = None
    """None means `block` once `allow` is set, and `allow` until then."""
    from_untrusted: Ruling = "allow"
    mentions: bool = False
    contacts: bool = False


class PersonalData(Struct, frozen=True):
    max_records: int | None = None
    max_cards: int | None = None
    action: Literal["block", "ask"] = "block"
    stored: bool = True


class Limit(Struct, frozen=True):
    tool: str
    argument: str = ""
    max: float | None = None
    calls: int | None = None
    bytes: int | None = None
    per: float | None = None
    action: Literal["block", "ask"] = "block"


class Signature(Struct, frozen=True):
    id: str
    regex: str


class InjectionModel(Struct, frozen=True):
    name: str = ""
    url: str = "http://127.0.0.1:11434"
    timeout: float = 5.0


class Rules(Struct, frozen=True):
    paths: Patterns = Patterns()
    commands: Patterns = Patterns()
    hosts: Patterns = Patterns()
    tools: dict[str, ToolRules] = {}
    recipients: Recipients = Recipients()
    personal_data: PersonalData = PersonalData()
    limits: tuple[Limit, ...] = ()
    unclassified_arguments: Literal["allow", "deny"] = "allow"
    tainted_uploads: Literal["flag", "block", "ask"] = "flag"
    changed_tools: Literal["flag", "block"] = "flag"
    ask_timeout: float = 120.0
    injection: Literal["ignore", "flag", "quarantine"] = "ignore"
    injection_signatures: tuple[Signature, ...] = ()
    injection_model: InjectionModel = InjectionModel()
    redact: bool = False
