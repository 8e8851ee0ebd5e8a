"""`rules.recipients.from_untrusted`: hold a call whose target untrusted content chose. No wording is read.

A target is held when untrusted content showed it before the agent or a trusted tool did, unless it only ever
stood in the fields by which a service names the parties to a record. Replying to a sender is everyday work;
writing to an address found in the body is what an injection asks for.
"""

import json
from collections.abc import Iterator, Sequence

from interlock.calls.reach import Destination
from interlock.calls.urls import url_destination
from interlock.model.decision import Verdict
from interlock.model.policy import Policy, Tag
from interlock.model.secret import Origin
from interlock.model.shared import Sighted, Tell
from interlock.model.values import Json, strings_in
from interlock.rules import hosts, recipients
from interlock.rules.addressees import Addressee
from interlock.rules.call import Call
from interlock.rules.fixes import MAX_FIX_ENTRIES, waiver
from interlock.rules.needles import Needle
from interlock.rules.objection import Objection
from interlock.rules.sightings import MAX_KEPT_CHARACTERS, Sighting, Sightings
from interlock.rules.targets import (
    MAX_LINKS,
    Target,
    grantee_targets,
    links_in,
    password_targets,
    posts,
    query_of,
    recipient_targets,
    url_target,
)

RULE = "provenance"
MAX_SEARCHED_CHARACTERS = 32 * MAX_KEPT_CHARACTERS
"""For one call, over all its targets."""
MAX_TRUSTED_TEXT = 64 * 1024
MAX_DOCUMENT_TOOLS = 4096

_Held = tuple[Target, Sighting, Needle]
"""A target, the text that chose it, and what to quote from there."""
_KEY = "rules.recipients.from_untrusted"


class Provenance:
    def __init__(self, tell: Tell) -> None:
        self._tell = tell
        self.sightings = Sightings()
        self._document_tools: set[tuple[str, str]] = set()

    def note_call(self, call: Call) -> None:
        said = "\n".join(text[:1024] for text in strings_in(call.arguments))
        self._note(Sighted(Origin(call.event, call.t), said[:MAX_TRUSTED_TEXT]))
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

    def check(self, policy: Policy, call: Call, unlisted: Sequence[Addressee]) -> list[Objection]:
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
        ]
        if not held and not rules.mentions:
            held = list(self._dictated(people[:affordable], links))
        if held:
            return [_objection(policy, call, held)]
        if len(targets) > affordable or (self.sightings.forgot_untrusted and self._any_unseen(targets)):
            message = "The session has shown more text than is kept, so a recipient's origin cannot be told."
            return [
                Objection(
                    RULE,
                    message,
                    "on_unchecked",
                    waiver(RULE, call.server, call.tool),
                    ask=rules.from_untrusted == "ask",
                    verdict=Verdict.UNCHECKED,
                )
            ]
        return []

    def _url_targets(self, policy: Policy, call: Call) -> list[Target]:
        places = [
            one
            for one in call.reach.destinations
            if one.kind != "address" and not _trusts(policy, one.endpoint)
        ]
        posting = bool(places) and posts(call)
        if not posting:
            places = [place for place in places if query_of(place)]
            places[:MAX_LINKS] = filter(self._has_own_query, places[:MAX_LINKS])
        return list(map(url_target, places))

    def _has_own_query(self, destination: Destination) -> bool:
        """A query that no result spelt out carries something of the agent's, even in a GET."""
        return not any(sighting.origin for sighting in self.sightings.of(Needle(query_of(destination))))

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


def _objection(policy: Policy, call: Call, held: Sequence[_Held]) -> Objection:
    rules = policy.rules.recipients
    target, sighting, needle = held[0]
    origin = sighting.origin
    assert origin is not None
    source = f"untrusted content, from {origin.server}/{origin.tool}"
    source += f" at event {origin.event}" if origin.event else " in another member of the scope"
    ask = rules.from_untrusted == "ask"
    if target.kind == "password":
        return Objection(
            RULE,
            f"The new password first appeared in {source}.",
            _KEY,
            waiver(RULE, call.server, call.tool),
            ask,
            origin=origin,
        )
    entries = list(dict.fromkeys(one.host or one.value for one, _, _ in held))
    listable = len(entries) <= MAX_FIX_ENTRIES and all(map(recipients.is_well_formed, entries))
    if listable and all(one.kind != "password" for one, _, _ in held):
        # The first entry in `allow` would otherwise start refusing everyone else.
        keep = {} if rules.allow or rules.unlisted else {"unlisted": "allow"}
        fix = recipients.allowing(entries, **keep)
    else:
        fix = waiver(RULE, call.server, call.tool)
    message = f"The {target.kind} {target.value} was named by {source}."
    return Objection(
        RULE, message, _KEY, fix, ask, target.host or target.value, sighting.excerpt(needle), origin
    )


def _trusts(policy: Policy, endpoint: str) -> bool:
    destination = url_destination(endpoint, "")
    names = [entry for entry in policy.rules.recipients.allow if "@" not in entry]
    listed = (*names, *policy.rules.hosts.allow, *policy.egress_allowlist)
    return destination is not None and hosts.is_listed(listed, destination)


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
