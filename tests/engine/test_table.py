"""Every cell of the table of audience by slot, as the manual states it, and the edges of each audience."""

import pytest

from interlock.calls.parts import File, Host, Link, Machine, NamedProgram, Part, Slot, ToolServer
from interlock.calls.references import OUTPUT_KIND
from interlock.engine.audience import Audience, Membership, Ruling, issuer_of, ruling_for
from interlock.engine.requests import PendingRequest
from interlock.model.policy import Policy, SecretPattern, Secrets
from interlock.model.secret import HeldSecret, Issuer, Origin, Secret
from interlock.policy.catalog import load_catalog

LOGINS = {Slot.CREDENTIAL, Slot.CUSTOM_HEADER}
SIGNED = "https://files.example/a?sig=b"


def ruling(slot, *places, issuer=Issuer(), policy=Policy()):  # noqa: B008
    hosts = ("api.github.com", "crm.example", "wiki.example:8090", "localhost:6379", "*.stale.example")
    secret = Secret(b"value", "badge", ((0, 5),), "BADGE", hosts, signed_url=SIGNED)
    origins = (Origin(1, 0, "app", issuer=issuer), Origin(2, 0, "files", path="/app/.env"))
    return Audience(HeldSecret(secret, origins), policy, load_catalog()).ruling(Part(slot, places))


def https(name):
    return Host(name, 443, tls=True)


@pytest.mark.parametrize("slot", Slot)
@pytest.mark.parametrize(
    ("place", "slots", "swapped"),
    [
        (https("api.github.com"), {Slot.CREDENTIAL}, True),
        (https("crm.example"), {*LOGINS, Slot.FIELD}, True),
        (ToolServer("app"), {*LOGINS, Slot.FIELD}, True),
        (Host("127.0.0.1", 3000), LOGINS, False),
        (Machine.PROGRAM, {*LOGINS, Slot.FIELD}, False),
        (NamedProgram("badgectl"), {*LOGINS, Slot.FIELD}, False),
        (NamedProgram("other"), set(), False),
        (Machine.STORE, {Slot.CREDENTIAL}, False),
        (Machine.TERMINAL, {Slot.DATA}, False),
        (File("/app/.env", "files", (), on_this_machine=False), {Slot.FILE_CONTENT}, True),
        (Link(SIGNED), {Slot.DATA}, True),
        (Link(f"{SIGNED}c"), set(), False),
        (https("out.example"), set(), False),
        (https("a.stale.example"), set(), False),
        (https("wiki.example"), set(), False),
        (Host("localhost", 6379, direct=False), set(), False),
        (ToolServer("other", hosts=(https("crm.example"), https("out.example"))), set(), False),
    ],
)
def test_an_audience_gets_a_secret_only_in_its_slots(place, slots, swapped, slot):
    wanted = Ruling.RESTORED if swapped else Ruling.ALLOWED
    assert ruling(slot, place) == (wanted if slot in slots else Ruling.REFUSED)


@pytest.mark.parametrize("slot", Slot)
def test_only_the_users_own_word_allows_data(slot):
    assert ruling_for(Membership.POLICY, slot) is Ruling.RESTORED
    assert ruling_for(Membership.POLICY_FOR_LOGINS, slot) == Ruling.RESTORED * (slot in LOGINS)
    assert ruling_for(Membership.OWNERS_CHOICE, slot) == Ruling.ALLOWED * (slot is not Slot.FILE_CONTENT)


@pytest.mark.parametrize("slot", Slot)
def test_a_secret_of_no_other_service_may_stand_in_a_field_on_loopback(slot):
    held = HeldSecret(Secret(b"value", "badge", ((0, 5),)), (Origin(1, 0),))
    found = Audience(held, Policy(), load_catalog()).ruling(Part(slot, (Host("localhost", 80),)))
    assert found == Ruling.ALLOWED * (slot in {*LOGINS, Slot.FIELD})


def test_a_server_that_only_showed_a_secret_gets_it_back_unless_it_passes_things_on():
    shown = Issuer(relayed=True)
    assert ruling(Slot.CREDENTIAL, ToolServer("app"), issuer=shown)
    assert not ruling(Slot.CREDENTIAL, ToolServer("app", passes_on=True), issuer=shown)


@pytest.mark.parametrize(
    ("pattern", "host", "wanted"),
    [
        (SecretPattern("badge", "b", ("*.doors.example",)), Host("a.b.doors.example", 81), True),
        (SecretPattern("other", "b", ("*.doors.example",)), https("a.doors.example"), False),
        (SecretPattern("badge", "b", ("*.amazonaws.com",)), https("a.compute.amazonaws.com"), False),
    ],
)
def test_a_policys_pattern_gives_hosts_on_any_port(pattern, host, wanted):
    assert bool(ruling(Slot.CREDENTIAL, host, policy=Policy(secrets=Secrets((pattern,))))) is wanted


def request(tool="create_key", **fields):
    return PendingRequest("tools/call", tool, None, "", untrusted=False, **fields)


@pytest.mark.parametrize(
    ("asked", "issuer"),
    [
        (request(), Issuer()),
        (request("get_status"), Issuer()),
        (request("create_issue"), Issuer()),
        (request("get_issue"), Issuer(relayed=True)),
        (request("list_issues"), Issuer(relayed=True)),
        (request("get_issue_token"), Issuer()),
        (request(read_paths=((".env", "/app/.env"),)), None),
        (request(runs_commands=True), None),
        (request(fetches=("a.example:443",)), Issuer("a.example:443")),
        (request(fetches=("a.example:443",), runs_commands=True), Issuer("a.example:443", True)),
        (request("fetch", fetches=("a.example:443",)), Issuer("a.example:443", True)),
        (request(fetches=("a.example:443", "b.example:443")), None),
    ],
)
def test_only_the_one_who_answered_is_the_issuer(asked, issuer):
    assert issuer_of(asked, load_catalog()) == issuer


def issued(issuer):
    return Origin(1, 0, "app", issuer=issuer)


def in_file(**fields):
    return Origin(1, 0, "files", path="/app/.env", **fields)


def file(path="/app/.env", server="files", place=(), here=False):
    return File(path, server, place, here)


BY_HOST, PASTED, REPO = issued(Issuer("id.example:443")), Origin(1, 0, "app", "prompt"), (("repo", "a"),)


@pytest.mark.parametrize(
    ("origins", "place", "expected"),
    [
        ([issued(Issuer())], ToolServer("app", passes_on=True), {Membership.ISSUER}),
        ([issued(Issuer())], ToolServer("other"), set()),
        ([issued(None)], ToolServer("app"), set()),
        ([issued(None), issued(Issuer())], ToolServer("app"), set()),
        ([BY_HOST], ToolServer("app"), {Membership.ISSUER}),
        ([BY_HOST], https("id.example"), {Membership.ISSUER}),
        ([BY_HOST], https("out.example"), set()),
        ([BY_HOST], Host("id.example", 443, tls=True, unverified=True), set()),
        ([BY_HOST], Host("id.example", 443, tls=True, direct=False), {Membership.ISSUER}),
        ([issued(None), BY_HOST], https("id.example"), set()),
        ([issued(Issuer())], Host("", 0), set()),
        ([in_file()], file("/app/other"), set()),
        ([in_file()], file(server="other"), set()),
        ([in_file()], file(server="other", here=True), {Membership.OWN_FILE}),
        ([in_file(place=REPO)], file(server="other", here=True), set()),
        ([in_file(place=REPO)], file(place=REPO), {Membership.OWN_FILE}),
        ([in_file(place=REPO)], file(place=(("repo", "b"),)), set()),
        ([issued(None), PASTED], file(here=True), {Membership.OWN_FILE}),
        ([PASTED], file(), set()),
        ([PASTED], file("/app/notes.md", here=True), set()),
        ([issued(None)], file(here=True), set()),
    ],
)
def test_where_a_secret_came_from_decides_who_gets_it_back(origins, place, expected):
    held = HeldSecret(Secret(b"value", "badge", ((0, 5),)), tuple(origins))
    assert set(Audience(held, Policy(), load_catalog()).members(place)) == expected


@pytest.mark.parametrize(
    ("kind", "pattern", "host", "expected"),
    [
        ("badge", "crm.example", Host("crm.example", 443), set()),
        ("badge", "crm.example:443", https("crm.example"), {Membership.NAMED_HOST}),
        ("badge", "crm.example:443", Host("crm.example", 0), {Membership.NAMED_HOST}),
        ("badge", "crm.example", Host("crm.example", 0), {Membership.NAMED_HOST}),
        ("badge", "crm.example", Host("crm.example", 5432), {Membership.NAMED_HOST}),
        ("badge", "crm.example", Host("crm.example", 4444), set()),
        ("badge", "crm.example:4444", Host("crm.example", 4444), {Membership.NAMED_HOST}),
        ("badge", "crm.example:4444", Host("crm.example", 5432), set()),
        ("badge", "crm.example:4444", Host("crm.example", 0), set()),
        ("badge", "api.github.com", Host("api.github.com", 0), {Membership.VENDOR}),
        ("badge", "api.github.com", Host("api.github.com", 443), set()),
        ("badge", "api.github.com", Host("api.github.com", 8443, tls=True), set()),
        (OUTPUT_KIND, "*.cloud.example", https("a.cloud.example"), {Membership.VENDOR}),
        (OUTPUT_KIND, "*.cloud.example", https("a.b.cloud.example"), set()),
        (OUTPUT_KIND, "*.cloud.example:81", Host("a.cloud.example", 81), {Membership.VENDOR}),
        (OUTPUT_KIND, "cloud.example", https("cloud.example"), {Membership.NAMED_HOST}),
    ],
)
def test_a_host_is_in_the_audience_only_on_its_own_port(kind, pattern, host, expected):
    held = HeldSecret(Secret(b"value", kind, ((0, 5),), hosts=(pattern,)), (issued(None),))
    assert set(Audience(held, Policy(), load_catalog()).members(host)) == expected


@pytest.mark.parametrize(
    ("fields", "part", "expected"),
    [
        ({"name": "PIN"}, Part(Slot.DATA, (ToolServer("app"),), name="PIN"), Ruling.RESTORED),
        ({"name": "PIN"}, Part(Slot.DATA, (ToolServer("app"),), name="note"), Ruling.REFUSED),
        ({}, Part(Slot.DATA, (ToolServer("app"),)), Ruling.REFUSED),
        ({}, Part(Slot.CREDENTIAL, ()), Ruling.REFUSED),
        ({}, Part(Slot.CREDENTIAL, (ToolServer("app", hosts=(https("out.example"),)),)), Ruling.RESTORED),
        ({}, Part(Slot.CREDENTIAL, (ToolServer("app"), https("out.example"))), Ruling.REFUSED),
        ({}, Part(Slot.CREDENTIAL, (ToolServer("other", hosts=(Host("::1", 80),)),)), Ruling.ALLOWED),
        ({"whole_text": True}, Part(Slot.CREDENTIAL, (ToolServer("app"),)), Ruling.REFUSED),
        ({"whole_text": True}, Part(Slot.FILE_CONTENT, (file(),)), Ruling.RESTORED),
    ],
)
def test_a_part_gets_the_worst_ruling_of_its_destinations_in_its_real_slot(fields, part, expected):
    held = HeldSecret(Secret(b"value", "badge", ((0, 5),), **fields), (issued(Issuer()), in_file()))
    assert Audience(held, Policy(), load_catalog()).ruling(part) is expected


def test_a_policys_pattern_may_name_one_rented_host_and_gives_no_other():
    rented = "a.compute.amazonaws.com"
    policy = Policy(secrets=Secrets((SecretPattern("badge", "b", ("b.example", rented)),)))
    assert ruling(Slot.CREDENTIAL, https(rented), policy=policy)
    assert not ruling(Slot.CREDENTIAL, https("out.example"), policy=policy)
