"""Take secrets into the session, also those that no result showed: on the machine, or in the user's prompt.

Knowing of a credential lights no leg, since the agent has not seen it. It has seen a prompt.
"""

from collections.abc import Container, Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from interlock.calls.hosts import host_matches, is_loopback, split_port
from interlock.calls.reach import Command, senders_in
from interlock.engine.findings import EventContext, cap_reached, is_waived
from interlock.engine.state import SessionState
from interlock.model.catalog import Catalog
from interlock.model.decision import Decision, Finding, Leg, Notice, Verdict
from interlock.model.events import Credentials, KnownFile, Prompt, Seed, ServerStart
from interlock.model.secret import Origin, Secret
from interlock.model.values import JsonObject, utf8
from interlock.rules.call import ToolCall
from interlock.rules.findings import draft
from interlock.taint.formats import formats_of
from interlock.taint.logins import DOTENV, NamedHosts, host_of, logins_of, urls_in
from interlock.taint.prompts import hosts_named_for, spoken_secrets
from interlock.taint.randomness import MIN_LENGTH, looks_random
from interlock.taint.source import Source

TAINT_CAP = "taint-cap"


def is_refusable(state: SessionState, context: EventContext) -> bool:
    """Whether a result here is withheld when there is no room for its secrets."""
    return (
        state.policy.on_unchecked == "block"
        and not state.stops_nothing(held=context.held)
        and not is_waived(state, context, draft(Verdict.UNCHECKED, TAINT_CAP, "", stops=True))
    )


class Learnt(Struct):
    """What one event added to the session's taint."""

    new: list[int] = []
    dropped: int = 0
    caps: list[str] = []
    refusable: bool = False
    """The event is a result that the agent will not see if its secrets do not fit."""

    def add(self, state: SessionState, secrets: Sequence[Secret], origin: Origin) -> None:
        added = state.store.add(secrets, origin, all_or_none=self.refusable)
        self.new += added.new
        self.dropped += added.dropped
        state.sighted += added.shown
        state.sightings.append((origin, added.shown))

    def drafts(self, state: SessionState) -> list[Finding]:
        drafts = [cap_reached(state, self.caps)] if self.caps else []
        if self.dropped:
            message = (
                f"There is no room to watch {self.dropped:,} of the secrets that this holds "
                "(secrets.max_count, secrets.max_bytes)."
            )
            stops = state.policy.on_unchecked == "block"
            drafts.append(
                draft(Verdict.UNCHECKED, TAINT_CAP, message, stops=stops, policy_key="secrets.max_count")
            )
        return drafts

    def decision(
        self,
        state: SessionState,
        findings: tuple[Finding, ...],
        *,
        notices: tuple[Notice, ...] = (),
        rewritten: JsonObject | None = None,
    ) -> Decision:
        secrets = tuple([state.store.get(secret_id).secret for secret_id in self.new])
        return Decision(state.event, findings, rewritten=rewritten, new_secrets=secrets, notices=notices)


ENVIRONMENT = "environment"
PROMPT = "prompt"
REPLY = "reply"
SEED = "seed"
"""These stand for the tool in an `Origin`. What a replay is seeded with counts as a result."""
NAMED_IN_A_RUN = "named in a run"
"""Among the settled hosts, in place of a fingerprint: those first named while an enclosure ran."""
MIN_DICTATED_NOISE = 12
"""A value this random in a file of settings is a credential, even if the agent wrote it there."""
_MAX_NOISE_OF_A_STOCK_VALUE = 14


def is_on_the_machine(origin: Origin) -> bool:
    """Whether Interlock found it by itself, in a file or the environment."""
    return not origin.server and origin.tool != SEED


def is_issued(origin: Origin) -> bool:
    """Whether a reply at the gateway brought it."""
    return origin.tool == REPLY and origin.issuer is not None and bool(origin.issuer.host)


def is_pasted(origin: Origin) -> bool:
    # A server's tool of the same name is an issuer.
    return origin.tool == PROMPT and not origin.path and origin.issuer is None


def learn_credentials(state: SessionState, event: Credentials) -> Learnt:
    known, learnt = logins_of(state.catalog), Learnt()
    # Each place, with what it holds and who names hosts for that.
    places: list[tuple[Origin, Sequence[Secret], list[NamedHosts]]] = []
    pools: dict[str, list[NamedHosts]] = {}
    for file in event.files:
        login = known.logins.get(file.login, DOTENV)
        # A variable may have moved the file to a name that says nothing of its syntax.
        syntax = file.path if "*" in login.paths[0] or known.login_at(file.path) is login else login.paths[0]
        extraction = state.extractor.extract_bytes(file.content, Source(path=syntax))
        learnt.caps += extraction.unchecked
        namers = pools.setdefault(file.login, []) if login.pooled else []
        if file.login:
            state.login_files.put(file.path, file.login)
        note_https_hosts(state, file.content.decode("utf-8", "replace"))
        if file.tracked:
            state.tracked_files.put(file.path, None)
        elif state.changed_files.get(file.path):
            # What the agent brought in is settled now. What comes later is the user's again.
            state.changed_files.put(file.path, False)
        else:
            namers.append(NamedHosts(known, login, file.content, event.env))
        places.append((Origin(state.event, event.t, path=file.path), extraction.secrets, namers))
    note_https_hosts(state, "\n".join(event.env.values()))
    in_environment = state.extractor.configured(ServerStart(server="", env=event.env))
    origin = Origin(state.event, event.t, tool=ENVIRONMENT)
    in_variables = NamedHosts(known, DOTENV, b"", event.env)
    places.append((origin, in_environment, [in_variables]))

    # Only a secret's first sighting settles its hosts, so all that these places say of it goes into that.
    named: dict[bytes, list[str]] = {}
    named_before = set(state.users_hosts)
    for host in in_variables.in_file():
        state.users_hosts.put(host, None)
    in_files = [host for _, _, namers in places for namer in namers for host in namer.in_file()]
    planted = _written_by_the_agent(state, in_files)
    for _, secrets, namers in places:
        for secret in secrets:
            hosts = named.setdefault(secret.value, [])
            hosts += (host for namer in namers for host in _named_by(state, namer, secret))
    named = {value: _as_settled(state, value, hosts, planted) for value, hosts in named.items()}
    for secret in in_environment if state.is_starting else ():
        # No agent wrote the environment, unless a file was loaded into it.
        own_word = [host for host in in_variables.of(secret) if host not in in_files]
        is_news = (known_id := state.store.id_of(secret.value)) and all(
            origin.configured for origin in state.store.get(known_id).origins
        )
        named[secret.value] += own_word
        if own_word:
            state.once_withheld.discard(state.store.fingerprint(secret.value))
        state.store.widen(secret.value, named[secret.value] if is_news else own_word)
    for origin, secrets, _ in places:
        own = [
            _with_hosts(secret, named[secret.value])
            for secret in secrets
            if (looks_random(secret.value, MIN_DICTATED_NOISE) or not _is_the_agents(state, secret))
            and not _is_stock(secret, event.templates)
        ]
        learnt.add(state, own, origin)
        if own and origin.path:
            state.files.mark(origin.path, origin)
    _settle(state, named, [host for host in state.users_hosts if host not in named_before])
    return learnt


def _as_settled(
    state: SessionState, value: bytes, named: Iterable[str], planted: Container[str]
) -> list[str]:
    """A credential that an enclosure has known keeps its hosts, whatever its file has come to say."""
    settled = (state.settled or {}).get(fingerprint := state.store.fingerprint(value))
    if settled is None:
        return [host for host in named if host not in planted]
    state.store.widen(value, settled)
    state.named_late[fingerprint] = [host for host in named if host not in settled]
    return [*settled, *(host for host in named if is_loopback(split_port(host)[0].strip("[]")))]


def _settle(state: SessionState, values: Iterable[bytes], new_hosts: Sequence[str]) -> None:
    if state.settled is None:
        return
    for secret_id in filter(None, map(state.store.id_of, values)):
        if (fingerprint := state.store.ref(secret_id).fingerprint) not in state.settled:
            state.to_settle[fingerprint] = state.store.get(secret_id).secret.hosts
    if new_hosts and not state.is_starting:
        state.to_settle[NAMED_IN_A_RUN] = (*state.settled.get(NAMED_IN_A_RUN, ()), *new_hosts)
    state.settled |= state.to_settle


def learn_tokens(state: SessionState, event: Seed) -> Learnt:
    """They are secrets whatever they look like. The extractor only knows better which parts are their own."""
    learnt, secrets = Learnt(), []
    for token in (each for each in event.secrets if len(each.value) >= MIN_LENGTH):
        header = {"Authorization": f"Bearer {token.value.decode('utf-8', 'replace')}"}
        found = state.extractor.configured(ServerStart(server=event.server, headers=header))
        spans = next((each.spans for each in found if each.value == token.value), ())
        secrets.append(replace(token, spans=spans or ((0, len(token.value)),)))
        for host in token.hosts:
            state.https_hosts.put(host, None)
    learnt.add(state, secrets, Origin(state.event, event.t, event.server, configured=True))
    return learnt


def note_https_hosts(state: SessionState, settings: str) -> None:
    for url in urls_in(settings):
        if url.lower().startswith(("https://", "wss://")):
            state.https_hosts.put(host_of(url), None)


def learn_prompt(state: SessionState, event: Prompt) -> Learnt:
    text, learnt = event.text, Learnt()
    origin = Origin(state.event, event.t, event.server, PROMPT)
    for url in urls_in(text):
        state.users_hosts.put(host_of(url), None)
    pasted = pasted_in(state, text, Source(), learnt)
    learnt.add(state, pasted, origin)
    for secret in () if event.enclosed else pasted:
        state.store.widen(secret.value, secret.hosts)
    if pasted:
        state.legs.light(Leg.SENSITIVE, origin, "the prompt held a secret")
    state.history.note_shown([text], origin, False)
    state.guards.saw_result(text, origin, untrusted=False)
    for file in event.files:
        _learn_mentioned(state, file, replace(origin, path=file.path), learnt)
    return learnt


def pasted_in(
    state: SessionState, text: str, source: Source, learnt: Learnt, *, spoken: bool = True
) -> list[Secret]:
    """Each with the hosts that the text names for it. The `spoken` ones are handed over in a sentence."""
    extraction = state.extractor.extract(text, source)
    learnt.caps += extraction.unchecked
    beside = NamedHosts(logins_of(state.catalog), DOTENV, utf8(text), {})
    found = (*extraction.secrets, *(spoken_secrets(text, state.extractor, state.catalog) if spoken else ()))
    return [
        _with_hosts(secret, beside.of(secret) or hosts_named_for(secret, text, state.catalog))
        for secret in {secret.value: secret for secret in reversed(found)}.values()
        if not _is_the_agents(state, secret)
    ]


def with_named_hosts(
    state: SessionState, secrets: Sequence[Secret], path: str, texts: Sequence[str]
) -> Sequence[Secret]:
    """The secrets of a result that shows this machine's file `path`, with the hosts that the file names."""
    known = logins_of(state.catalog)
    login = known.settings_at(path)
    if login is None or path in state.tracked_files or path in state.changed_files:
        return secrets
    namer = NamedHosts(known, login, utf8(max(texts, key=len, default="")), {})
    planted = _written_by_the_agent(state, namer.in_file())
    return [
        secret if secret.whole_text else _with_hosts(secret, _named_by(state, namer, secret), planted)
        for secret in secrets
    ]


def note_changed_files(state: SessionState, call: ToolCall) -> None:
    """The agent can put a secret that it has not seen beside a stranger's host, or respell the host."""
    reach = call.reach
    written = {call.real(use.path) for use in reach.paths if use.writes}
    sources = {call.real(copy.source) for copy in reach.copies}
    is_copy = len(sources) == len(reach.commands) == 1 and _only_copies(reach.commands[0], state.catalog)
    if not is_copy or any(source in state.changed_files for source in sources):
        for path in written:
            state.changed_files.put(path, True)


def _only_copies(command: Command, catalog: Catalog) -> bool:
    """As `cp ../main/.env . && npm ci` does, which leaves each secret beside the hosts that it had."""
    filters = set(command.programs) - senders_in(command, catalog)
    return "cp" in command.programs and filters <= {"cd", "mkdir"} and ">" not in command.line


def _learn_mentioned(state: SessionState, file: KnownFile, origin: Origin, learnt: Learnt) -> None:
    whole = state.is_sensitive_path(file.path)
    extraction = state.extractor.extract_bytes(file.content, Source(path=file.path, whole=whole))
    learnt.caps += extraction.unchecked
    secrets = [secret for secret in extraction.secrets if not _is_the_agents(state, secret)]
    learnt.add(state, secrets, origin)
    if secrets or whole:
        state.legs.light(Leg.SENSITIVE, origin, "the prompt brought in a file of secrets")
        if file.path:
            state.files.mark(file.path, origin)


def _is_stock(secret: Secret, templates: Iterable[KnownFile]) -> bool:
    """A key that was copied into a template by mistake stays a secret until that has been pushed."""
    return any(
        secret.value in template.content
        and not (template.unpushed and looks_random(secret.value, _MAX_NOISE_OF_A_STOCK_VALUE))
        for template in templates
    )


def _written_by_the_agent(state: SessionState, hosts: Iterable[str]) -> set[str]:
    """Those that the agent brought up before the user did. The others are the user's from now on."""
    theirs = set()
    if fresh := [host for host in hosts if host not in state.users_hosts]:
        written = state.history.written().data.lower()
        for host in fresh:
            # A name without a dot, such as `db`, stands in any text, and leads to no stranger.
            if ("." in host or "[" in host) and utf8(split_port(host)[0]) in written:
                theirs.add(host)
            else:
                state.users_hosts.put(host, None)
    return theirs


def _named_by(state: SessionState, namer: NamedHosts, secret: Secret) -> list[str]:
    """The user's tenant at the secret's vendor counts under any name, as `JIRA_URL` does at Atlassian."""
    tenants = formats_of(state.catalog).tenants.get(secret.kind, ())
    own = (host for tenant in tenants for host in namer.in_file() if host_matches(tenant, host))
    return [*namer.of(secret), *own]


def _with_hosts(secret: Secret, named: Iterable[str], but: Container[str] = ()) -> Secret:
    hosts = [host for host in named if host not in but]
    # The host of its own URL may have been known without its port.
    with_ports = {split_port(host)[0] for host in hosts} if secret.kind == "url-password" else set()
    kept = (host for host in secret.hosts if host not in with_ports)
    return replace(secret, hosts=tuple(dict.fromkeys((*kept, *hosts)))) if hosts else secret


def _is_the_agents(state: SessionState, secret: Secret) -> bool:
    """A value that the agent made up is no secret for being saved, or quoted back to it."""
    return not state.store.knows(secret.value) and state.history.agent_wrote_first(secret.value)
