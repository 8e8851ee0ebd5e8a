"""Every cell of the table of audience by slot, as the manual states it, and the edges of each audience."""

import pytest

from interlock.calls.parts import File, Host, Link, Machine, Part, Server, Slot
from interlock.engine.audience import Audience, Membership, Ruling, ruling_for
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
        (https("crm.example"), LOGINS, True),
        (Server("app"), LOGINS, True),
        (Host("127.0.0.1", 3000), LOGINS, False),
        (Machine.PROGRAM, {Slot.CREDENTIAL}, False),
        (Machine.TERMINAL, {Slot.DATA}, False),
        (File("/app/.env", "files", (), on_this_machine=False), {Slot.FILE_CONTENT}, True),
        (Link(SIGNED), {Slot.DATA}, True),
        (Link(f"{SIGNED}c"), set(), False),
        (https("out.example"), set(), False),
        (https("a.stale.example"), set(), False),
        (https("wiki.example"), set(), False),
        (Host("localhost", 6379, direct=False), set(), False),
        (Server("other", hosts=(https("crm.example"), https("out.example"))), set(), False),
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


def test_a_server_that_only_showed_a_secret_gets_it_back_unless_it_passes_things_on():
    shown = Issuer(relayed=True)
    assert ruling(Slot.CREDENTIAL, Server("app"), issuer=shown)
    assert not ruling(Slot.CREDENTIAL, Server("app", passes_on=True), issuer=shown)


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
