"""Mask with hindsight.

The engine scrubs a finding with the secrets that it knew at that moment, under its own policy. A report is
written later, so it also masks those learnt afterwards, and those that only another policy knew.
"""

from collections.abc import Iterable, Iterator
from enum import Enum
from functools import cache, cached_property
from itertools import chain
from typing import Any, TypeVar, cast

from msgspec import Struct
from msgspec.structs import replace

from interlock.engine.engine import Engine
from interlock.matching.matcher import Matcher
from interlock.model.decision import Finding
from interlock.model.events import Egress, McpMessage, Outbound, Prompt, Reply, ServerStart
from interlock.model.policy import Policy, Secrets, Trifecta
from interlock.model.secret import Secret
from interlock.model.values import Json
from interlock.policy.catalog import load_catalog
from interlock.rules.findings import read_fix
from interlock.taint.extractor import Extractor
from interlock.taint.prompts import spoken_secrets
from interlock.taint.source import Source
from interlock.trace.session import RecordedSession

Value = TypeVar("Value")
_OUR_OWN_WORDS = frozenset({"rule", "policy_key", "fingerprint", "preview", "kind", "chain", "fix"})


class Masker:
    def __init__(self, engines: Iterable[Engine], more_secrets: Iterable[Secret] = ()) -> None:
        self._engines = list(dict.fromkeys(engines))
        self._more_secrets = more_secrets
        self._masked = {"": ""}
        self._is_fit = cache(lambda fix: self.is_fit_to_show(read_fix(fix)))

    @cached_property
    def _matcher(self) -> Matcher | None:
        secrets = {secret.value: secret for secret in self._more_secrets}
        if not secrets:
            return None
        matcher = Matcher(Trifecta().max_decode_depth)
        for number, secret in enumerate(secrets.values(), 1):
            matcher.add(number, secret)
        return matcher

    def text(self, text: str) -> str:
        if text not in self._masked:
            masked = text
            for engine in self._engines:
                masked = engine.scrub(masked)
            self._masked[text] = self._matcher.scrub(masked) if self._matcher else masked
        return self._masked[text]

    def is_fit_to_show(self, entry: Json) -> bool:
        """A policy's entry is shown whole or not at all, since a masked one would match nothing."""
        if isinstance(entry, dict):
            # A flow's `secret` is a fingerprint, which looks like a secret there.
            return all(self.is_fit_to_show([key, member]) for key, member in entry.items() if key != "secret")
        if isinstance(entry, list):
            return all(map(self.is_fit_to_show, entry))
        return not isinstance(entry, str) or self.text(entry) == entry

    def within(self, value: Value) -> Value:
        """A copy of a finding, or of anything else made of structs and tuples, with its text masked."""
        masked: Any = value
        if isinstance(value, str) and not isinstance(value, Enum):
            masked = self.text(value)
        elif isinstance(value, tuple):
            masked = tuple(map(self.within, value))
        elif isinstance(value, Struct):
            names = (name for name in value.__struct_fields__ if name not in _OUR_OWN_WORDS)
            masked = replace(value, **{name: self.within(getattr(value, name)) for name in names})
            if isinstance(value, Finding) and value.fix and not self._is_fit(value.fix):
                masked = replace(masked, fix="")
        return cast(Value, masked)


def _secrets_anywhere(session: RecordedSession, policy: Policy) -> Iterator[Secret]:
    """Also those that the engine leaves untainted: the agent's own, ignored and public ones."""
    extractor = Extractor(load_catalog(), Secrets(patterns=policy.secrets.patterns))
    for event in session.events:
        if isinstance(event, McpMessage):
            yield from extractor.extract([event.message, event.headers], Source()).secrets
        elif isinstance(event, Egress):
            yield from extractor.extract_bytes(event.payload, Source()).secrets
        elif isinstance(event, Outbound | Reply):
            for part in (event.head, event.payload):
                yield from extractor.extract_bytes(part, Source()).secrets
        elif isinstance(event, Prompt):
            yield from extractor.extract(event.text, Source()).secrets
            yield from spoken_secrets(event.text, extractor, load_catalog())
        elif isinstance(event, ServerStart):
            yield from extractor.configured(event)


def thorough_masker(session: RecordedSession, policy: Policy, engine: Engine) -> Masker:
    """For showing the events themselves. `engine` has been fed the whole session."""
    recorded = (secret for decision in session.live for secret in decision.new_secrets)
    return Masker([engine], chain(recorded, _secrets_anywhere(session, policy)))
