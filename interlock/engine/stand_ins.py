"""Give a secret its stand-in, and say which secrets an enclosure can do without.

Any secret can be given one, to keep it from a model. One is *withheld* when programs get the stand-in too.
That takes a secret which the gateway can put back, and it is sealed in the vault before the stand-in is
released. From then on the stand-in counts as its secret: the matcher finds it under an id of its own, which
has the secret's name, fingerprint and audience.
"""

import json
import re
from collections.abc import Collection, Iterable, Iterator
from fnmatch import fnmatchcase
from functools import cache
from urllib.parse import quote

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from interlock.calls.hosts import is_loopback, split_port
from interlock.calls.names import vocabulary
from interlock.engine.state import SessionState, StandIn
from interlock.model.catalog import Catalog
from interlock.model.decision import Decision
from interlock.model.events import Recalled, Withhold
from interlock.model.secret import HeldSecret, Kept, Swap
from interlock.model.shared import Placeholder, digest_of
from interlock.model.values import utf8
from interlock.taint.formats import formats_of
from interlock.taint.stand_ins import Swapper, stand_in_for, wrapped_login
from interlock.text.words import words_of

NO_AUDIENCE = "nothing says which service it is for"
_NAMED_LATE = (
    "{} was named for it only after an enclosure first met it. "
    "If that was you, and the key is refused there, run `interlock allow`"
)
_SIGNS = "programs sign, verify or encrypt with it"
_NOT_HTTPS = "it is not known to go to its service over HTTPS"


class _Rules(Struct, frozen=True, forbid_unknown_fields=True):
    """policies/catalog/stand-ins.yaml."""

    signing_kinds: frozenset[str]
    other_protocol_kinds: frozenset[str]
    other_protocol_logins: frozenset[str]
    signing_words: frozenset[str]
    other_protocol_words: frozenset[str]
    login_names: str
    password_names: str
    verified_names: str


@cache
def _rules(catalog: Catalog) -> _Rules:
    return msgspec.convert(catalog.document("stand-ins"), _Rules)


def withholds(state: SessionState) -> bool:
    """Whether the policy lets an enclosure have stand-ins."""
    return state.policy.secrets.stand_ins and not state.stops_nothing()


def why_real(state: SessionState, secret_id: int) -> str:
    """Why programs inside an enclosure need the secret itself. Empty if they get its stand-in."""
    held, rules, ref = state.store.get(secret_id), _rules(state.catalog), state.store.ref(secret_id)
    secret, words = held.secret, words_of(held.secret.name)
    if not withholds(state):
        return "the policy is in monitor mode" if state.stops_nothing() else "secrets.stand_ins is off"
    for glob in state.policy.secrets.keep_real:
        if any(name and fnmatchcase(name, glob) for name in (ref.kind, ref.name, ref.fingerprint)):
            return "secrets.keep_real lists it"
    # Or the inside could get the real one in its next run, by renaming it or naming a local host for it.
    if ref.fingerprint in state.once_withheld:
        return ""
    if secret.whole_text:
        return "it is a document"
    if all(origin.path in state.tracked_files for origin in held.origins):
        return "git tracks its file, so a stand-in would be committed"
    # The name of a URL's password is its user's.
    words = [] if secret.kind == "url-password" else words
    if (
        secret.kind in rules.signing_kinds
        or b"\n" in secret.value
        or re.search(rules.verified_names, "_".join(words))
        or not (secret.signed_url or rules.signing_words.isdisjoint(words))
    ):
        return _SIGNS
    if secret.signed_url and secret.signed_url != secret.value.decode("utf-8", "replace"):
        return "it is part of a signed URL"
    logins = {state.login_files.get(origin.path, "") for origin in held.origins} - {""}
    if secret.kind in rules.other_protocol_kinds or logins & rules.other_protocol_logins:
        return _NOT_HTTPS
    return _why_its_hosts_need_it(state, held, words, in_a_login_file=bool(logins))


def _why_its_hosts_need_it(
    state: SessionState, held: HeldSecret, words: list[str], *, in_a_login_file: bool
) -> str:
    secret, issuer, rules = held.secret, held.origins[0].issuer, _rules(state.catalog)
    formats = formats_of(state.catalog)
    has_a_vendor = (
        not formats.hosts.isdisjoint(secret.hosts) and secret.kind in formats.with_hosts
    ) or secret.kind in (*formats.tenants, *vocabulary(state.catalog).registries)
    declared = [host for one in state.policy.secrets.patterns if one.id == secret.kind for host in one.hosts]
    named = [host for host in secret.hosts if host not in formats.hosts and "*" not in host]
    issuers = [issuer.host] if issuer and issuer.host and not has_a_vendor else []
    if not (has_a_vendor or secret.hosts or declared or issuers):
        late = state.named_late.get(state.store.fingerprint(secret.value))
        return _NAMED_LATE.format(split_port(late[0])[0]) if late else NO_AUDIENCE
    for host in (*named, *declared, *issuers):
        name, port = split_port(host)
        if is_loopback(name.strip("[]")):
            return "its service is on this machine"
        is_usual = not port and (has_a_vendor or in_a_login_file or bool(issuer) or host in declared)
        if not (is_usual or port == "443" or host in state.https_hosts):
            return _NOT_HTTPS
    name = "_".join(words)
    if re.search(rules.password_names, name) and not rules.other_protocol_words.isdisjoint(words):
        return _NOT_HTTPS
    is_a_login = (
        has_a_vendor
        or in_a_login_file
        or bool(declared)
        or re.search(rules.login_names, name)
        or (not issuer and (secret.kind == "url-password" or re.search(rules.password_names, name)))
    )
    return "" if is_a_login else "its name does not say that it is a login, so programs may compute with it"


def give(state: SessionState, real: bytes, secret_ids: Collection[int]) -> bytes:
    """The stand-in for `real`, which is a secret or a text that holds these."""
    text = state.stand_ins.text_for(real) or stand_in_for(real, state.store.fingerprint_key, state.catalog)
    note(state, text, real, secret_ids)
    digests = sorted(digest_of(state.store.get(each).secret.value) for each in secret_ids)
    state.news.append(Placeholder(text.decode("latin-1"), real.decode("latin-1"), tuple(digests)))
    if (login := wrapped_login(real)) and (inner := state.store.id_of(login[1])):
        give(state, login[1], [inner])
    return text


def note(state: SessionState, text: bytes, real: bytes, secret_ids: Collection[int]) -> None:
    if secret_ids and text not in state.stand_ins and state.stand_ins.has_room:
        own_id = state.store.add_stand_in(min(secret_ids), text, real)
        state.stand_ins.add(text, StandIn(real, frozenset(secret_ids), own_id))


def withhold(state: SessionState, secret_id: int) -> bytes:
    """The stand-in of a secret that `why_real` has no objection to. The session seals it after this event."""
    value = state.store.get(secret_id).secret.value
    text = give(state, value, [secret_id])
    keep(state, secret_id, text, withheld=True)
    state.once_withheld.add(state.store.fingerprint(value))
    state.stand_ins.withheld[text] = swap_of(state, text)
    if (login := wrapped_login(value)) and (inner := state.store.id_of(login[1])):
        withhold(state, inner)
    return text


def keep(state: SessionState, secret_id: int, text: bytes, *, withheld: bool) -> None:
    held = state.store.get(secret_id)
    state.to_keep.append(Kept(text, state.store.fingerprint(held.secret.value), held, withheld))


def spellings_of(value: bytes) -> list[bytes]:
    """As it is, and as JSON and URLs escape it."""
    text = value.decode("utf-8", "replace")
    in_json = utf8(json.dumps(text)[1:-1])
    return list(dict.fromkeys((value, in_json, in_json.replace(b"/", b"\\/"), quote(value, "").encode())))


def withheld_from(state: SessionState, data: bytes, secret_ids: Iterable[int]) -> list[Swap]:
    """Withholds those of these secrets that can be, and that `data` spells."""
    values = {secret_id: state.store.get(secret_id).secret.value for secret_id in sorted(secret_ids)}
    # A URL's password is known both as it is written and decoded. Clients send the second, which is shorter.
    longest_first = sorted(values, key=lambda secret_id: -len(values[secret_id]))
    owners = {spelling: one for one in longest_first for spelling in spellings_of(values[one])}
    found = Swapper(dict.fromkeys(owners, b"")).found_in(data) if owners else []
    return [
        replace(swap_of(state, withhold(state, owners[spelling])), real=spelling)
        for spelling in found
        if not why_real(state, owners[spelling])
    ]


def swap_of(state: SessionState, text: bytes) -> Swap:
    ref = state.store.ref(state.stand_ins[text].id)
    return Swap(text, state.stand_ins[text].real, ref.name, ref.fingerprint)


def stand_ins_in(state: SessionState, data: bytes) -> Iterator[tuple[bytes, StandIn]]:
    return ((text, state.stand_ins[text]) for text in state.stand_ins.found_in(data))


def secrets_in(state: SessionState, data: bytes) -> set[int]:
    """The credentials that `data` holds for real."""
    store = state.store
    touched = state.matcher.scan_bytes(data, [])[0].touched
    return {one for one in touched if one in store.ids() and not store.get(one).secret.whole_text}


def judge_withhold(state: SessionState, event: Withhold) -> Decision:
    data = event.payload
    present = [swap_of(state, text) for text in state.stand_ins.found_in(data)]
    hidden = withheld_from(state, data, secrets_in(state, data)) if event.hide else []
    return Decision(state.event, swaps=(*hidden, *present))


def recall(state: SessionState, event: Recalled) -> Decision:
    new: list[int] = []
    if event.settled is not None:
        state.settled, state.is_starting = dict(event.settled), True
        state.once_withheld.update(event.withheld)
    for kept in event.kept:
        origins = tuple(replace(origin, event=0, t=0.0) for origin in kept.held.origins)
        new += state.store.adopt([replace(kept.held, origins=origins)])
        value = kept.held.secret.value
        note(state, kept.stand_in, value, [state.store.id_of(value)])
        state.stand_ins.withheld[kept.stand_in] = swap_of(state, kept.stand_in)
    return Decision(state.event, new_secrets=tuple(state.store.get(one).secret for one in new))
