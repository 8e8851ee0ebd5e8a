"""A client of one era with a server of the other."""

import pytest

from tests.proxy.script import SUBSCRIPTION, Conversation, Server, scripted, settle
from tests.support.client import MODERN, modern_meta

LEVEL = "io.modelcontextprotocol/logLevel"
QUESTION = {"method": "elicitation/create", "params": {"message": "Sure?"}}


def retry_with(asked, answer):
    return {
        "requestState": asked["requestState"],
        "inputResponses": dict.fromkeys(asked["inputRequests"], answer),
    }


@scripted
async def test_a_legacy_server_is_initialized_for_a_modern_client():
    client = Conversation(modern_meta({"sampling": {}}), a=(server := Server(tools=["t"])))
    listed = await client.request("tools/list", _meta={"vendor": 1})
    assert server.methods() == ["server/discover", "initialize", "notifications/initialized", "tools/list"]
    assert server.last("initialize")["params"]["capabilities"] == {"sampling": {}}
    assert server.last("tools/list")["params"] == {"_meta": {"vendor": 1}}
    assert listed.result == {
        "resultType": "complete",
        "ttlMs": 0,
        "cacheScope": "private",
        "tools": [{"name": "t"}],
    }
    missing = await client.request("resources/read", uri="a:b")
    server.say(id=server.got[-1]["id"], error={"code": -32002, "message": "Gone"})
    assert missing[0]["error"] == {"code": -32602, "message": "Gone"}
    future = await client.request(
        "tools/list", _meta={"io.modelcontextprotocol/protocolVersion": "2099-01-01"}
    )
    assert future[0]["error"]["data"] == {"supported": [MODERN], "requested": "2099-01-01"}


@scripted
async def test_a_slow_modern_server_is_not_taken_for_a_silent_legacy_one():
    client = Conversation(modern_meta(), a=(server := Server("slow")))
    await client.request("tools/call", name="t")
    await settle(5)
    server.say(id=server.last("server/discover")["id"], result={"supportedVersions": [MODERN]})
    await settle()
    assert server.last("tools/call")["params"]["_meta"] == modern_meta()


@scripted
async def test_a_legacy_servers_requests_become_rounds_of_input():
    client = Conversation(modern_meta({"elicitation": {}}), a=(server := Server()))
    stream = await client.request("tools/call", name="t")
    call = server.last("tools/call")
    for number in (7, 8):
        server.say(id=number, **QUESTION)
    for number in (7, 8):
        assert list(stream.result["inputRequests"].values()) == [QUESTION]
        stream = await client.request(
            "tools/call", name="t", **retry_with(stream.result, {"action": "accept"})
        )
        assert server.got[-1] == {"jsonrpc": "2.0", "id": number, "result": {"action": "accept"}}
    server.say(id=call["id"], result={"content": []})
    assert stream == [{"jsonrpc": "2.0", "id": 102, "result": {"resultType": "complete", "content": []}}]
    assert server.methods().count("tools/call") == 1


@scripted
async def test_a_round_that_is_never_answered_frees_the_server():
    client = Conversation(modern_meta({"elicitation": {}}), a=(server := Server()))
    stream = await client.request("tools/call", name="t")
    server.say(id=7, **QUESTION)
    await settle(1000)
    assert server.got[-2]["method"] == "notifications/cancelled"
    assert "error" in server.got[-1]
    assert (
        "expired"
        in (await client.request("tools/call", name="t", **retry_with(stream.result, {})))[0]["error"][
            "message"
        ]
    )


@scripted
async def test_a_request_for_roots_outside_any_call_comes_before_the_next_call():
    client = Conversation(modern_meta({"roots": {}}), a=(server := Server()))
    await client.request("tools/list")
    server.say(id=0, method="roots/list")
    asked = (await client.request("tools/call", name="t")).result
    await client.request("tools/call", name="t", **retry_with(asked, {"roots": []}))
    await settle(1)
    assert server.got[-2]["result"] == {"roots": []}
    assert server.got[-1]["params"] == {"name": "t"}


@scripted
async def test_a_question_that_could_be_for_either_stateless_caller_reaches_neither():
    client = Conversation(modern_meta({"elicitation": {}}), shared=True, a=(server := Server()))
    streams = [await client.request("tools/call", name="t") for _ in range(2)]
    server.say(id=7, **QUESTION)
    assert streams == [[], []]
    assert "error" in server.got[-1]


@scripted
async def test_a_subscription_is_served_from_a_legacy_servers_notifications():
    client = Conversation(modern_meta(), a=(server := Server()))
    wanted = {"toolsListChanged": True, "resourceSubscriptions": ["a:1"]}
    stream = await client.request("subscriptions/listen", notifications=wanted)
    assert server.last("resources/subscribe")["params"] == {"uri": "a:1"}
    for method in ("tools/list_changed", "prompts/list_changed"):
        server.say(method=f"notifications/{method}")
    for uri in ("a:1", "a:2"):
        server.say(method="notifications/resources/updated", params={"uri": uri})
    tag = {"_meta": {SUBSCRIPTION: 100}}
    assert [message["params"] for message in stream] == [
        {"notifications": wanted} | tag,
        tag,
        {"uri": "a:1"} | tag,
    ]
    await client.say(method="notifications/cancelled", params={"requestId": 100})
    assert server.methods()[-1] == "resources/unsubscribe"


@scripted
async def test_a_stateless_caller_gets_only_the_logs_it_asked_for():
    client = Conversation(modern_meta(), shared=True, a=(server := Server(**{"logging/setLevel": {}})))
    for meta, expected in (({LEVEL: "warning"}, ["error"]), ({}, [])):
        stream = await client.request("tools/call", name="t", _meta=meta)
        for level in ("info", "error"):
            server.say(method="notifications/message", params={"level": level})
        assert [message["params"]["level"] for message in stream] == expected
        server.say(id=server.last("tools/call")["id"], result={})
    assert server.last("logging/setLevel")["params"] == {"level": "warning"}


@scripted
async def test_a_modern_server_looks_legacy_to_a_legacy_client():
    tool = {"name": "t", "outputSchema": {"type": "array"}}
    server = Server("modern", **{"tools/list": {"tools": [tool], "resultType": "complete", "ttlMs": 5}})
    client = Conversation(a=server)
    greeting = (await client.initialize(sampling={})).result
    assert (greeting["protocolVersion"], greeting["instructions"]) == ("2025-06-18", "modern")
    assert (
        (await client.request("ping")).result
        == (await client.request("logging/setLevel", level="error")).result
        == {}
    )
    assert (await client.request("tools/list")).result == {"tools": [{"name": "t"}]}
    assert server.methods() == ["initialize", "server/discover", "subscriptions/listen", "tools/list"]
    meta = server.last("tools/list")["params"]["_meta"]
    assert (meta[LEVEL], meta["io.modelcontextprotocol/clientCapabilities"]) == ("error", {"sampling": {}})


@scripted
async def test_rounds_of_input_become_requests_to_a_legacy_client():
    def tool(params):
        if "inputResponses" in params:
            return {"resultType": "complete", "got": [params["requestState"], params["inputResponses"]]}
        return {"resultType": "input_required", "inputRequests": {"q": QUESTION}, "requestState": "s"}

    client = Conversation(a=Server("modern", **{"tools/call": tool}))
    await client.initialize(elicitation={})
    stream = await client.request("tools/call", name="t")
    assert stream[0]["params"] == QUESTION["params"]
    await client.say(id=stream[0]["id"], result={"action": "decline"})
    assert stream.result == {"got": ["s", {"q": {"action": "decline"}}]}


@scripted
async def test_a_legacy_clients_subscription_becomes_a_listen():
    client = Conversation(a=(server := Server("modern")))
    await client.initialize()
    first = server.last("subscriptions/listen")
    stream = await client.request("resources/subscribe", uri="a:1")
    listen = server.last("subscriptions/listen")
    assert listen["params"]["notifications"]["resourceSubscriptions"] == ["a:1"]
    tag = {"_meta": {SUBSCRIPTION: listen["id"]}}
    server.say(method="notifications/subscriptions/acknowledged", params=tag)
    server.say(method="notifications/resources/updated", params={"uri": "a:1"} | tag)
    assert stream.result == {}
    assert server.last("notifications/cancelled")["params"] == {"requestId": first["id"]}
    assert [message["params"] for message in client.told] == [{"uri": "a:1"}]


@pytest.mark.parametrize(("era", "falls_back"), [("legacy", True), ("modern", False)])
@scripted
async def test_a_client_falls_back_only_if_every_server_is_legacy(era, falls_back):
    client = Conversation(
        modern_meta({"roots": {"listChanged": True}}), a=Server("legacy", ["a"]), b=Server(era, ["b"])
    )
    assert ("error" in (await client.request("server/discover"))[0]) == falls_back
    assert await client.tool_names() == ["a", "b"]


PAGE = {"mode": "url", "url": "https://crm.example/connect", "message": "Connect."}


async def refused_for_a_page(client, server):
    asked = await client.request("tools/call", name="t")
    data = {"elicitations": [PAGE | {"elicitationId": "1"}]}
    server.say(id=server.got[-1]["id"], error={"code": -32042, "message": "Not yet.", "data": data})
    return asked


@pytest.mark.parametrize("action", ["accept", "decline"])
@scripted
async def test_a_legacy_servers_page_becomes_input_for_a_modern_client(action):
    client = Conversation(modern_meta({"elicitation": {"url": {}}}), a=(server := Server()))
    asked = (await refused_for_a_page(client, server)).result
    assert list(asked["inputRequests"].values()) == [{"method": "elicitation/create", "params": PAGE}]
    server.say(method="notifications/elicitation/complete", params={"elicitationId": "1"})
    retry = await client.request("tools/call", name="t", **retry_with(asked, {"action": action}))
    if action == "accept":
        assert server.got[-1]["params"] == {"name": "t"}
        server.say(id=server.got[-1]["id"], result={"content": []})
        assert retry.result == {"resultType": "complete", "content": []}
    else:
        assert (retry[0]["error"]["code"], server.methods().count("tools/call")) == (-31042, 1)
    assert client.told == []


@scripted
async def test_a_modern_client_gets_no_reserved_code_from_a_legacy_server():
    client = Conversation(modern_meta({"elicitation": {}}), a=(server := Server()))
    error = (await refused_for_a_page(client, server))[0]["error"]
    assert (error["code"], error["data"]) == (-32021, {"requiredCapabilities": {"elicitation": {"url": {}}}})
    assert PAGE["url"] in error["message"]
    for sent, got in {-32019: -32019, -32020: -31020, -32042: -31042, -32099: -31099, -32100: -32100}.items():
        failed = await client.request("tools/call", name="t")
        server.say(id=server.got[-1]["id"], error={"code": sent, "message": "No"})
        assert failed[0]["error"] == {"code": got, "message": "No"}


@scripted
async def test_a_legacy_client_gets_pages_in_its_own_words():
    client = Conversation(a=(server := Server()))
    await client.initialize(elicitation={"url": {}})
    assert (await refused_for_a_page(client, server))[0]["error"]["code"] == -32042
    client = Conversation(a=(server := Server("modern")))
    await client.initialize(elicitation={"url": {}})
    asked = await client.request("tools/call", name="t")
    questions = {"page": {"method": "elicitation/create", "params": PAGE}}
    server.say(id=server.got[-1]["id"], result={"resultType": "input_required", "inputRequests": questions})
    assert asked[0]["params"] == PAGE | {"elicitationId": "page-1"}
