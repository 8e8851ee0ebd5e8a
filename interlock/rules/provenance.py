"""`rules.recipients.from_untrusted`: hold a call whose target untrusted content chose.

A target is held when untrusted content showed it before the agent or a trusted tool did, unless it only ever
stood in the fields by which a service names the parties to a record. Replying to a sender is everyday work;
writing to an address found in the body is what an injection asks for.

The targets of a call are its recipients, the URLs that it posts to, and a password that it sets. No wording
is read, unless `contacts` lets through what the content only lists (office.py).
"""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Literal
from urllib.parse import parse_qsl

from msgspec import Struct
from msgspec.structs import replace

from interlock.calls.addresses import is_iban, is_phone
from interlock.calls.hosts import Destination, clean_url, is_loopback, split_url, url_destination
from interlock.calls.names import LOOKING, Verb
from interlock.model.catalog import Catalog
from interlock.model.decision import Finding, Verdict
from interlock.model.policy import Policy, Tag
from interlock.model.secret import Origin
from interlock.model.shared import Sighted, Tell
from interlock.model.values import Json, strings_in
from interlock.rules import recipients
from interlock.rules.call import ToolCall
from interlock.rules.findings import MAX_FIX_ENTRIES, draft, violation, waiver
from interlock.rules.office import Mention, Office, office_of
from interlock.rules.patterns import is_host_listed
from interlock.rules.recipients import Addressee, mentioned_addresses
from interlock.rules.sightings import MAX_KEPT_CHARACTERS, MAX_OCCURRENCES, Needle, Sighting, Sightings
from interlock.text.words import words_of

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
    is_cargo: bool = False
    """It only has the shape of an address, as a cell in a row that is being saved has."""


def recipient_targets(call: ToolCall, unlisted: Sequence[Addressee]) -> list[Target]:
    """Searching for an address sends nothing to it."""
    looks_up = call.reach.verb in LOOKING and Tag.EXTERNAL_SINK not in call.tags
    return [
        Target("recipient", one.value, _mailboxes(one.value) or (one.value,), is_cargo=not one.named_so)
        for one in unlisted
        if one.value.lower() not in ("me", "self")
        if not looks_up
        or (one.named_so and words_of(one.argument)[-1:] not in (["email"], ["emails"], ["iban"]))
    ]


def _mailboxes(value: str) -> tuple[str, ...]:
    """Mail for `ann+x@` reaches `ann@`."""
    written = mentioned_addresses(value)[:MAX_LINKS]
    return tuple(dict.fromkeys((*written, *(_TAG.sub("", address) for address in written))))


def grantee_targets(call: ToolCall) -> list[Target]:
    """The account that a call lets in."""
    if (
        _GRANTING_WORDS.isdisjoint(words_of(call.tool))
        or call.reach.verb in (*LOOKING, Verb.REMOVE)
        or not isinstance(call.arguments, dict)
    ):
        return []
    return [
        Target("recipient", value, (value,))
        for name, value in call.arguments.items()
        if isinstance(value, str) and " ".join(words_of(name)) in _GRANTEE_NAMES
    ]


def posts(call: ToolCall) -> bool:
    """Whether the call hands something to its URLs. Fetching a page does not."""
    if call.reach.commands:
        return any(command.sends for command in call.reach.commands)
    arguments = call.arguments if isinstance(call.arguments, dict) else {}
    return (
        call.reach.verb is Verb.SEND
        or (
            call.reach.verb not in (*LOOKING, Verb.REMOVE)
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


def query_of(url: str) -> str:
    return url.partition("#")[0].partition("?")[2]


def links_in(arguments: Json) -> list[Target]:
    text = "\n".join(strings_in(arguments)).lower()
    hosts = list(dict.fromkeys(_LINK.findall(text))) if "://" in text or "www." in text else []
    return [Target("link", host, (host.removeprefix("www."),), host) for host in hosts[:MAX_LINKS]]


def password_targets(call: ToolCall) -> list[Target]:
    """Whoever chose a new password owns the account."""
    if (
        call.reach.verb is not Verb.EDIT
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


RULE = "provenance"
MAX_SEARCHED_CHARACTERS = 32 * MAX_KEPT_CHARACTERS
"""For one call, over all its targets."""
MAX_TRUSTED_TEXT = 64 * 1024
MAX_DOCUMENT_TOOLS = 4096

_Held = tuple[Target, Sighting, Needle]
"""A target, the text that chose it, and what to quote from there."""
_KEY = "rules.recipients.from_untrusted"
_PAGE_NUMBER = re.compile(r"\d{1,4}")
_UNREAD = Mention("", asks=True, is_entry=False, is_header=False)
"""What is not read to its end is taken to ask."""


class Provenance:
    def __init__(self, catalog: Catalog, tell: Tell) -> None:
        self._catalog, self._tell = catalog, tell
        self.sightings = Sightings()
        self._document_tools: set[tuple[str, str]] = set()

    def note_call(self, call: ToolCall, event: int) -> None:
        said = "\n".join(text[:1024] for text in strings_in(call.arguments))
        self._note(Sighted(Origin(event, call.event.t), said[:MAX_TRUSTED_TEXT]))
        reach = call.reach
        fetches = any(destination.kind != "address" for destination in reach.destinations)
        # A page, a file or a command's output is one author's text throughout, however it is laid out.
        is_document = fetches or reach.paths or reach.commands or Tag.UNTRUSTED in call.tags
        if is_document and len(self._document_tools) < MAX_DOCUMENT_TOOLS:
            self._document_tools.add((call.server, call.tool))

    def note_result(self, body: Json, origin: Origin, *, untrusted: bool) -> None:
        is_document = (origin.server, origin.tool) in self._document_tools
        for text in _texts_of(body):
            if untrusted:
                self._note(Sighted(origin, text, untrusted, is_document))
            else:
                self._note(Sighted(origin, text[: 16 * MAX_TRUSTED_TEXT]))

    def _note(self, sighted: Sighted) -> None:
        self.sightings.add(sighted)
        self._tell(sighted)

    def check(self, policy: Policy, call: ToolCall, unlisted: Sequence[Addressee]) -> list[Finding]:
        rules = policy.rules.recipients
        people = recipient_targets(call, unlisted) or [
            one for one in grantee_targets(call) if not recipients.is_listed(rules.allow, one.value)
        ]
        links = (
            [link for link in links_in(call.arguments) if not _trusts(policy, link.host)] if people else []
        )
        targets = [
            *people,
            *self._url_targets(policy, call),
            *password_targets(call),
            *(links if rules.mentions else ()),
        ]
        affordable = MAX_SEARCHED_CHARACTERS // max(self.sightings.work, 1)
        held = [
            (target, *found)
            for target in targets[:affordable]
            if (found := self._chosen_by_untrusted(target))
            and not (rules.contacts and self._is_only_listed(call, target))
        ]
        if not held and not rules.mentions:
            held = list(self._dictated(people[:affordable], links))
        if held:
            return [_finding(policy, call, held)]
        if len(targets) > affordable or (self.sightings.forgot_untrusted and self._any_unseen(targets)):
            message = "The session has shown more text than is kept, so a recipient's origin cannot be told."
            fix, ask = waiver(RULE, call.server, call.tool), rules.from_untrusted == "ask"
            return [
                draft(
                    Verdict.UNCHECKED, RULE, message, stops=True, ask=ask, policy_key="on_unchecked", fix=fix
                )
            ]
        return []

    def _url_targets(self, policy: Policy, call: ToolCall) -> list[Target]:
        places = [
            one
            for one in call.reach.destinations
            if one.kind != "address" and not _trusts(policy, one.endpoint)
        ]
        posting = bool(places) and posts(call)
        if not posting:
            places = [place for place in places if query_of(place.raw)]
            places[:MAX_LINKS] = filter(self._has_own_query, places[:MAX_LINKS])
        return list(map(url_target, places))

    def _has_own_query(self, destination: Destination) -> bool:
        """A query that no result spelt out carries something of the agent's, even in a GET."""
        return not any(sighting.origin for sighting in self.sightings.of(Needle(query_of(destination.raw))))

    def _chosen_by_untrusted(self, target: Target) -> tuple[Sighting, Needle] | None:
        for needle in map(Needle, target.spellings):
            sightings = self.sightings.of(needle)
            first = next(sightings, None)
            if first is None or first.origin is None:
                continue
            if target.kind != "recipient":
                return first, needle
            # A name only reaches someone in the service's own directory, so one listing there vouches for it.
            untrusted = [first, *(sighting for sighting in sightings if sighting.origin)]
            if needle.is_name and any(sighting.as_party(needle) for sighting in untrusted):
                continue
            if prose := next((sighting for sighting in untrusted if sighting.in_prose(needle)), None):
                return prose, needle
        return None

    def _is_only_listed(self, call: ToolCall, target: Target) -> bool:
        """Whether the content that showed the target did not also ask for it to be used."""
        office = office_of(self._catalog)
        if target.kind == "URL":
            return self._is_only_linked(call, target, office)
        if target.kind != "recipient" or is_iban(target.value) or office.pays(call):
            return False
        for needle in map(Needle, target.spellings):
            if not (mentions := self._mentions(needle, office)):
                continue
            is_party = any(one.is_header for one in mentions) or any(
                sighting.as_party(needle) for sighting in self.sightings.of(needle)
            )
            # Whoever is a party may be answered anyway, so a signature under a request changes nothing.
            if any(one.asks and not (is_party and one.is_entry) for one in mentions):
                return False
            leads_anywhere = "@" in needle.text[1:] or is_phone(target.value)
            if leads_anywhere and not (target.is_cargo or is_party or any(one.is_entry for one in mentions)):
                return False
        return True

    def _is_only_linked(self, call: ToolCall, target: Target, office: Office) -> bool:
        """A site may be searched and paged through. Only one that the agent came with may be posted to."""
        mentions = [one for spelling in target.spellings for one in self._mentions(Needle(spelling), office)]
        blanks = [
            f"{sign}{name.lower()}="
            for name, value in parse_qsl(query_of(target.value))
            if not _PAGE_NUMBER.fullmatch(value)
            for sign in "?&"
        ]
        if any(one.asks or any(blank in one.passage for blank in blanks) for one in mentions):
            return False
        first = next(self.sightings.of(Needle(target.spellings[0])), None)
        return not posts(call) or is_loopback(target.host) or (first is not None and first.origin is None)

    def was_asked_for(self, value: str) -> bool:
        """Whether untrusted content was first to name the value, and asked for something beside it."""
        needle = Needle(value)
        first = next(self.sightings.of(needle), None)
        is_theirs = first is not None and first.origin is not None
        return is_theirs and any(one.asks for one in self._mentions(needle, office_of(self._catalog)))

    def _mentions(self, needle: Needle, office: Office) -> list[Mention]:
        mentions: list[Mention] = []
        for sighting in self.sightings.of(needle):
            found = sighting.mentions(needle, office) if sighting.origin else []
            if len(found) >= MAX_OCCURRENCES or (sighting.origin and not found):
                return [_UNREAD]
            mentions += found
        return mentions

    def _dictated(self, people: Sequence[Target], links: Sequence[Target]) -> Iterator[_Held]:
        """A known name is still held when one untrusted passage gives both it and a link that it is sent."""
        for sighting, link in filter(None, map(self._chosen_by_untrusted, links)):
            passages = sighting.passages_with(link)
            for person in people[:MAX_LINKS]:
                name = Needle(person.spellings[0])
                first = next(self.sightings.of(name), None) if name.offsets(passages) else None
                if first and first.origin:
                    yield person, sighting, link

    def _any_unseen(self, targets: Sequence[Target]) -> bool:
        return any(
            next(self.sightings.of(Needle(target.spellings[0])), None) is None
            for target in targets
            if target.spellings
        )


def _finding(policy: Policy, call: ToolCall, held: Sequence[_Held]) -> Finding:
    rules = policy.rules.recipients
    target, sighting, needle = held[0]
    origin = sighting.origin
    assert origin is not None
    source = f"untrusted content, from {origin.server}/{origin.tool}"
    source += f" at event {origin.event}" if origin.event else " in another member of the scope"
    ask = rules.from_untrusted == "ask"
    if target.kind == "password":
        message, fix = f"The new password first appeared in {source}.", waiver(RULE, call.server, call.tool)
        return replace(violation(RULE, message, _KEY, fix, ask), excerpt_origin=origin)
    entries = list(dict.fromkeys(one.host or one.value for one, _, _ in held))
    listable = len(entries) <= MAX_FIX_ENTRIES and all(map(recipients.is_well_formed, entries))
    if listable and all(one.kind != "password" for one, _, _ in held):
        # The first entry in `allow` would otherwise start refusing everyone else.
        keep = {} if rules.allow or rules.unlisted else {"unlisted": "allow"}
        fix = recipients.allowing(entries, **keep)
    else:
        fix = waiver(RULE, call.server, call.tool)
    message = f"The {target.kind} {target.value} was named by {source}."
    finding = violation(RULE, message, _KEY, fix, ask, target.host or target.value)
    return replace(finding, excerpt=sighting.excerpt(needle), excerpt_origin=origin)


def _trusts(policy: Policy, endpoint: str) -> bool:
    destination = url_destination(endpoint, "")
    names = [entry for entry in policy.rules.recipients.allow if "@" not in entry]
    listed = (*names, *policy.rules.hosts.allow, *policy.egress_allowlist)
    return destination is not None and is_host_listed(listed, destination)


def _texts_of(body: Json) -> list[str]:
    """Each text block by itself, and structured content as one text, so that fields stay fields."""
    if not isinstance(body, dict):
        return ["\n".join(strings_in(body))]
    texts = []
    for key, value in body.items():
        if key == "content" and isinstance(value, list):
            shown = (
                block
                for block in value
                if not (isinstance(block, dict) and block.get("type") in ("image", "audio"))
            )
            texts += [block["text"] if _is_text(block) else "\n".join(strings_in(block)) for block in shown]
        elif key == "structuredContent" and not _repeats(value, texts):
            texts.append(json.dumps(value, ensure_ascii=False))
        elif key != "structuredContent":
            texts.append("\n".join(strings_in(value)))
    return list(filter(None, texts))


def _is_text(block: Json) -> bool:
    return (
        isinstance(block, dict)
        and block.keys() <= {"type", "text", "annotations"}
        and isinstance(block.get("text"), str)
    )


def _repeats(structured: Json, texts: Sequence[str]) -> bool:
    """SDKs wrap a text result as `{"result": text}`."""
    return isinstance(structured, dict) and len(structured) == 1 and next(iter(structured.values())) in texts
