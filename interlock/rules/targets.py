"""What in a call decides who gains by it: its recipients, where it posts, and a password that it sets."""

import re
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from interlock.calls.kinds import words_of
from interlock.calls.reach import Destination
from interlock.calls.urls import clean_url, split_url
from interlock.calls.verbs import LOOKING, Verb, verb_of
from interlock.model.policy import Tag
from interlock.model.values import Json, strings_in
from interlock.rules.addressees import Addressee, mentioned_addresses
from interlock.rules.call import Call

MAX_LINKS = 16

_BODY_WORDS = frozenset(
    {"body", "content", "data", "payload", "json", "text", "message", "form", "file", "files"}
)
_CALLBACK_WORDS = frozenset({"webhook", "hook", "callback", "subscription", "subscribe"})
_GRANTING_WORDS = frozenset({"invite", "grant", "share", "collaborator", "member"})
_GRANTEE_NAMES = frozenset({"user", "username", "user name", "login", "handle", "member", "collaborator"})
_TAG = re.compile(r"(?<=\w)\+[^@]*(?=@)")
_LINK = re.compile(r"(?:://|(?=www\.))([\w.-]{1,253}\w)")


class Target(Struct, frozen=True):
    kind: Literal["recipient", "URL", "link", "password"]
    value: str
    spellings: tuple[str, ...]
    """Untrusted content may have supplied any one of these."""
    host: str = ""


def recipient_targets(call: Call, unlisted: Sequence[Addressee]) -> list[Target]:
    """Searching for an address sends nothing to it."""
    looks_up = verb_of(call.tool) in LOOKING and Tag.EXTERNAL_SINK not in call.tags
    return [
        Target("recipient", one.value, _mailboxes(one.value) or (one.value,))
        for one in unlisted
        if one.value.lower() not in ("me", "self")
        if not looks_up
        or (one.named_so and words_of(one.argument)[-1:] not in (["email"], ["emails"], ["iban"]))
    ]


def _mailboxes(value: str) -> tuple[str, ...]:
    """Mail for `ann+x@` reaches `ann@`."""
    written = mentioned_addresses(value)[:MAX_LINKS]
    return tuple(dict.fromkeys((*written, *(_TAG.sub("", address) for address in written))))


def grantee_targets(call: Call) -> list[Target]:
    """The account that a call lets in."""
    if (
        _GRANTING_WORDS.isdisjoint(words_of(call.tool))
        or verb_of(call.tool) in (*LOOKING, Verb.REMOVE)
        or not isinstance(call.arguments, dict)
    ):
        return []
    return [
        Target("recipient", value, (value,))
        for name, value in call.arguments.items()
        if isinstance(value, str) and " ".join(words_of(name)) in _GRANTEE_NAMES
    ]


def posts(call: Call) -> bool:
    """Whether the call hands something to its URLs. Fetching a page does not."""
    if call.reach.commands:
        return any(command.sends for command in call.reach.commands)
    arguments = call.arguments if isinstance(call.arguments, dict) else {}
    return (
        verb_of(call.tool) is Verb.SEND
        or (
            verb_of(call.tool) not in (*LOOKING, Verb.REMOVE)
            and not _CALLBACK_WORDS.isdisjoint(words_of(call.tool))
        )
        or str(arguments.get("method", "")).upper() in ("POST", "PUT", "PATCH")
        or any(use.uploaded for use in call.reach.paths)
        or any(value and not _BODY_WORDS.isdisjoint(words_of(name)[-1:]) for name, value in arguments.items())
    )


def url_target(destination: Destination) -> Target:
    """The page counts as well as the host: anyone can have a page on a host that the agent knows."""
    _, authority, rest = split_url(clean_url(destination.raw))
    page = re.split("[?#]", rest, maxsplit=1)[0].rstrip("/")
    written = authority.rpartition("@")[2]
    hosts = (destination.host, written.partition(":")[0])
    spellings = (*(host.removeprefix("www.") for host in hosts), written + page if page else "")
    return Target("URL", destination.raw, tuple(dict.fromkeys(filter(None, spellings))), destination.host)


def query_of(destination: Destination) -> str:
    return destination.raw.partition("#")[0].partition("?")[2]


def links_in(arguments: Json) -> list[Target]:
    text = "\n".join(strings_in(arguments)).lower()
    hosts = list(dict.fromkeys(_LINK.findall(text))) if "://" in text or "www." in text else []
    return [Target("link", host, (host.removeprefix("www."),), host) for host in hosts[:MAX_LINKS]]


def password_targets(call: Call) -> list[Target]:
    """Whoever chose a new password owns the account."""
    if (
        verb_of(call.tool) is not Verb.EDIT
        or "password" not in words_of(call.tool)
        or not isinstance(call.arguments, dict)
    ):
        return []
    return [
        Target("password", value, (value,))
        for name, value in call.arguments.items()
        if isinstance(value, str)
        and len(value) >= 4
        and words_of(name) in (["password"], ["new", "password"])
    ]
