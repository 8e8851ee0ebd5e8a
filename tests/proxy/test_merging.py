"""Several servers behind one endpoint."""

import re

from hypothesis import given
from hypothesis import strategies as st

from interlock.wire.mcp.names import Namespace, fits_template, prefixed_name, prefixed_uri, unprefixed_uri
from tests.proxy.script import SUBSCRIPTION, Conversation, Server, Stream, scripted, settle
from tests.support.client import modern_meta


def listing(**fields):
    methods = {"resourceTemplates": "resources/templates/list"}
    return {methods.get(field, f"{field}/list"): {field: items} for field, items in fields.items()}


@scripted
async def test_the_first_owner_keeps_a_name_for_good():
    first, second = Server(tools=["read", "odd.name"]), Server(tools=["read", "send"])
    client = Conversation(first=first, second=second)
    await client.initialize()
    assert await client.tool_names() == ["read", "odd.name", "second__read", "send"]
    first.answers |= listing(tools=[{"name": "send"}])
    assert await client.tool_names() == ["first__send", "second__read", "send"]
    assert [notice.kind for notice in client.notices] == ["shadowing", "shadowing"]
    await client.request("tools/call", name="second__read")
    await client.request("tools/call", name="send")
    assert [message["params"]["name"] for message in second.got[-2:]] == ["read", "send"]
    assert "tools/call" not in first.methods()


@given(
    st.lists(
        st.tuples(st.sampled_from(["a.b", "a_b", "ü"]), st.sampled_from(["t", "a_b__t", "x" * 60, "x" * 70]))
    )
)
def test_prefixed_names_are_unique_and_fit_every_client(claims):
    names = Namespace(prefixed_name)
    for server, name in claims:
        shown = names.claim(server, name)
        assert names.owners[shown] == (server, name)
        assert shown == name or re.fullmatch("[A-Za-z0-9_-]{1,64}", shown)


@given(st.sampled_from(["b", "A.b"]), st.sampled_from(["file:///a", "urn:x:y", "ui://app/x", "plain"]))
def test_a_prefixed_uri_keeps_its_scheme_and_can_be_undone(server, uri):
    prefixed = prefixed_uri(server, uri)
    assert ":" not in uri or prefixed.partition(":")[0] == uri.partition(":")[0]
    assert (unprefixed_uri(server, prefixed), unprefixed_uri("other", prefixed)) == (uri, None)


def test_templates_match_by_their_literal_parts():
    assert fits_template("a://{x}/data{?q}", "a://1/data?q=2")
    assert not fits_template("a://{x}/data", "a://1/other")


@scripted
async def test_pages_are_followed_and_odd_items_survive():
    odd = [{"name": "a", "_meta": {"ui": "text"}, "annotations": None}, {"name": 7}, "junk"]
    pages = {None: {"tools": odd, "nextCursor": "2"}, "2": {"tools": [{"name": "b"}], "nextCursor": "2"}}
    client = Conversation(a=Server(**{"tools/list": lambda params: pages[params.get("cursor")]}), b=Server())
    await client.initialize()
    assert (await client.request("tools/list")).result == {"tools": [*odd, {"name": "b"}]}


@scripted
async def test_calls_before_any_listing_are_routed_in_order():
    client = Conversation(a=Server(), b=(server := Server(tools=["t"])))
    await client.initialize()
    for number in range(5):
        client.router.receive(
            {"id": number, "method": "tools/call", "params": {"name": "t", "n": number}}, Stream()
        )
    await settle()
    assert [message["params"]["n"] for message in server.got[-5:]] == list(range(5))
    assert (await client.request("tools/call", name="absent"))[0]["error"][
        "message"
    ] == "Unknown tool: absent"


@scripted
async def test_prompts_resources_completions_and_tasks_reach_the_right_copy():
    offered = listing(
        prompts=[{"name": "p"}],
        resources=[{"uri": "d://r"}],
        resourceTemplates=[{"uriTemplate": "d://t/{n}"}],
    )
    call = {"task": {"taskId": "1"}, "content": [{"type": "resource_link", "uri": "d://t/5"}]}
    first, second = (Server(tools=["t"], **offered, **{"tools/call": call}) for _ in range(2))
    client = Conversation(a=first, b=second)
    await client.initialize()
    for method in offered:
        await client.request(method)
    assert (await client.request("tools/call", name="t")).result == call
    result = (await client.request("tools/call", name="b__t")).result
    for method, shown, own in (
        ("prompts/get", {"name": "b__p"}, {"name": "p"}),
        ("resources/read", {"uri": result["content"][0]["uri"]}, {"uri": "d://t/5"}),
        ("resources/subscribe", {"uri": "d://b.interlock/r"}, {"uri": "d://r"}),
        ("completion/complete", {"ref": {"uri": "d://b.interlock/t/{n}"}}, {"ref": {"uri": "d://t/{n}"}}),
        ("tasks/get", result["task"], {"taskId": "1"}),
    ):
        await client.request(method, **shown)
        await client.request(method, **own)
        assert first.last(method)["params"] == second.last(method)["params"] == own
    second.say(method="notifications/resources/updated", params={"uri": "d://r"})
    assert client.told[-1]["params"] == {"uri": "d://b.interlock/r"}


@scripted
async def test_an_app_calls_its_own_tool_by_the_original_name():
    tools = [
        {"name": "show", "_meta": {"ui": {"resourceUri": "ui://app"}}},
        {"name": "refresh", "_meta": {"ui": {"visibility": ["app"]}}},
    ]
    client = Conversation(
        a=(first := Server(**listing(tools=tools))), b=(second := Server(**listing(tools=tools)))
    )
    await client.initialize()
    shown = (await client.request("tools/list")).result["tools"][2]
    await client.request("resources/read", uri=shown["_meta"]["ui"]["resourceUri"])
    await client.request("tools/call", name="refresh")
    await client.request("tools/call", name="show")
    assert [message["params"] for message in second.got[-2:]] == [{"uri": "ui://app"}, {"name": "refresh"}]
    assert first.got[-1]["params"] == {"name": "show"}, "opening an app takes over no tool of the model's"


@scripted
async def test_a_slow_server_delays_the_others_once_and_joins_later():
    slow = Server("slow", ["late"])
    client = Conversation(slow=slow, quick=Server(tools=["early"]))
    greeting = await client.initialize()
    await settle(5)
    listed = await client.request("tools/list")
    await settle(5)
    assert greeting.result["capabilities"]["tools"]["listChanged"]
    assert listed.result["tools"] == [{"name": "early"}]
    assert await client.tool_names() == ["early"]
    slow.say(id=slow.last("initialize")["id"], result={"capabilities": {"tools": {}}})
    await settle()
    assert client.told[-1]["method"] == "notifications/tools/list_changed"
    assert await client.tool_names() == ["late", "early"]


@scripted
async def test_one_subscription_covers_servers_of_both_eras():
    old, new = Server(**listing(resources=[{"uri": "d://r"}])), Server("modern")
    client = Conversation(modern_meta(), old=old, new=new)
    wanted = {"toolsListChanged": True, "resourceSubscriptions": ["d://r"]}
    stream = await client.request("subscriptions/listen", notifications=wanted)
    listen = new.last("subscriptions/listen")
    assert listen["params"]["notifications"]["resourceSubscriptions"] == []
    old.say(method="notifications/resources/updated", params={"uri": "d://r"})
    for method in ("subscriptions/acknowledged", "tools/list_changed"):
        new.say(method=f"notifications/{method}", params={"_meta": {SUBSCRIPTION: listen["id"]}})
    await settle()
    tag = {"_meta": {SUBSCRIPTION: 100}}
    assert [message["params"] for message in stream] == [
        {"notifications": wanted} | tag,
        {"uri": "d://r"} | tag,
        tag,
    ]
    await client.say(method="notifications/cancelled", params={"requestId": 100})
    assert (new.methods()[-1], old.methods()[-1]) == ("notifications/cancelled", "resources/unsubscribe")


@scripted
async def test_a_server_that_declares_no_capabilities_is_still_listed():
    quiet = {"protocolVersion": "2025-06-18", "capabilities": {}}
    client = Conversation(
        a=Server(tools=["read"], initialize=quiet), b=Server(tools=["send"], initialize=quiet)
    )
    assert "tools" in (await client.initialize()).result["capabilities"]
    assert await client.tool_names() == ["read", "send"]


@scripted
async def test_an_unlisted_tool_goes_to_the_only_server_that_cannot_list():
    listed, unlisted = Server(tools=["read"]), Server(**{"tools/call": {"content": []}})
    unlisted.refuses = "tools/list"
    client = Conversation(listed=listed, unlisted=unlisted)
    await client.initialize()
    assert (await client.request("tools/call", name="send")).result == {"content": []}
    listed.refuses = "tools/list"
    assert (await client.request("tools/call", name="send"))[0]["error"]["message"] == "Unknown tool: send"
    assert "tools/call" not in listed.methods()


@scripted
async def test_an_unlisted_resource_is_sought_at_each_server_that_may_have_it():
    found = {"contents": [{"uri": "notes://7", "text": "seven"}]}
    first, second, third = Server(), Server(**{"resources/read": found}), Server()
    first.refuses = third.refuses = "resources/read"
    client = Conversation(first=first, second=second, third=third)
    await client.initialize()
    assert (await client.request("resources/read", uri="notes://7")).result == found
    assert "resources/read" not in third.methods()

    for server in (first, third):
        server.answers |= listing(resources=[{"uri": "file:///a"}])
    assert (await client.request("resources/read", uri="file:///b"))[0]["error"]["code"] == -32002
    assert second.methods().count("resources/read") == 1
