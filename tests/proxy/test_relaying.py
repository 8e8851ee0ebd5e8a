"""Ids, progress, cancellation and restarts, with both sides in one era."""

from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from tests.proxy.script import Conversation, Server, Stream, scripted, settle
from tests.support.client import modern_meta


@scripted
async def test_callers_who_share_an_id_and_a_token_get_their_own_messages():
    client = Conversation(shared=True, a=(server := Server("modern")))
    params = {"name": "t", "_meta": modern_meta() | {"progressToken": 1}}
    streams = [await client.say(id=1, method="tools/call", params=params) for _ in range(2)]
    for index, call in reversed(list(enumerate(server.got[-2:]))):
        token = call["params"]["_meta"]["progressToken"]
        server.say(method="notifications/progress", params={"progressToken": token, "progress": index})
        server.say(id=call["id"], result={"index": index})
    for index, (progress, response) in enumerate(streams):
        assert progress["params"] == {"progressToken": 1, "progress": index}
        assert (response["id"], response["result"]) == (1, {"index": index})


@scripted
async def test_a_cancellation_names_the_servers_id_and_a_late_answer_is_dropped():
    client = Conversation(a=(server := Server()))
    await client.initialize()
    stream = await client.say(id="mine", method="tools/call", params={"name": "t"})
    await client.say(method="notifications/cancelled", params={"requestId": "mine", "reason": "bored"})
    call, cancellation = server.got[-2:]
    assert cancellation["params"] == {"requestId": call["id"], "reason": "bored"}
    server.say(id=call["id"], result={})
    assert (stream, stream.ended, client.told, client.router.open_calls) == ([], True, [], {})


@scripted
async def test_two_servers_may_both_number_their_requests_from_zero():
    servers = {"a": Server(), "b": Server()}
    client = Conversation(**servers)
    await client.initialize(roots={})
    for server in servers.values():
        server.say(id=0, method="roots/list", params={"_meta": {"progressToken": 0}})
    for name, question in zip(servers, client.told, strict=True):
        token = question["params"]["_meta"]["progressToken"]
        await client.say(method="notifications/progress", params={"progressToken": token, "message": name})
        await client.say(id=question["id"], result={"for": name})
    for name, server in servers.items():
        assert server.got[-2]["params"] == {"progressToken": 0, "message": name}
        assert server.got[-1] == {"jsonrpc": "2.0", "id": 0, "result": {"for": name}}


@scripted
async def test_a_dead_servers_questions_are_withdrawn():
    client = Conversation(a=(server := Server()))
    await client.initialize(sampling={})
    server.say(id=0, method="sampling/createMessage")
    server.supervisor.lost("exited.")
    await settle()
    question, withdrawal = client.told
    assert withdrawal["params"] == {"requestId": question["id"]}


@scripted
async def test_a_batch_gets_one_answer_even_if_a_member_is_cancelled():
    client = Conversation(a=Server(ping={}))
    batch = [{"id": 1, "method": "ping"}, {"method": "notifications/x"}, 7, {"id": 2, "method": "slow"}]
    client.router.receive(batch, stream := Stream())
    await client.say(method="notifications/cancelled", params={"requestId": 2})
    assert [[answer["id"] for answer in answers] for answers in stream] == [[None, 1]]


@scripted
async def test_a_restart_restores_the_session_and_tells_the_client():
    client = Conversation(a=(server := Server(**{"resources/subscribe": {}, "resources/unsubscribe": {}})))
    await client.initialize()
    for method, uri in (("subscribe", "a:1"), ("subscribe", "a:2"), ("unsubscribe", "a:1")):
        await client.request(f"resources/{method}", uri=uri)
    server.got.clear()
    server.supervisor.lost("exited.")
    await client.request("tools/call", name="t")
    await settle(1)
    assert server.methods() == [
        "initialize",
        "notifications/initialized",
        "resources/subscribe",
        "tools/call",
    ]
    assert server.last("resources/subscribe")["params"] == {"uri": "a:2"}
    assert "notifications/tools/list_changed" in [message["method"] for message in client.told]


@scripted
async def test_restarts_back_off_and_calls_meanwhile_fail_at_once():
    class Crashing(Server):
        async def open(self):
            await super().open()
            self.supervisor.lost("exited.")

    client = Conversation(a=(server := Crashing()))
    await settle(120)
    pauses = [round(later - earlier, 1) for earlier, later in pairwise(server.starts)]
    assert pauses == [0.1, 0.2, 0.4, 0.8, 1.6, 3.2, 6.4, 12.8, 25.6, 30, 30]
    assert "the server 'a' exited" in (await client.request("tools/list"))[0]["error"]["message"]
    assert len(client.notices) == 1


FIELDS = """_meta name uri taskId task content contents tools type resource resource_link ref ref/prompt
progressToken notifications resourceSubscriptions nextCursor cursor level requestState inputRequests code
inputResponses resultType input_required method ui resourceUri capabilities requestId"""
KNOWN_METHODS = """initialize server/discover tools/list tools/call resources/read resources/list ping
resources/subscribe completion/complete logging/setLevel subscriptions/listen tasks/list tasks/get roots/list
notifications/cancelled notifications/progress notifications/message notifications/resources/updated"""
WORDS, METHODS = st.sampled_from(FIELDS.split()), st.sampled_from(KNOWN_METHODS.split())
JUNK = st.recursive(
    st.none() | st.booleans() | st.integers(0, 3) | WORDS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(WORDS, inner, max_size=4),
    max_leaves=8,
)


@given(
    st.lists(st.tuples(METHODS, JUNK, JUNK), max_size=6),
    st.sampled_from([None, modern_meta({"roots": {}})]),
    st.sampled_from(["legacy", "modern", "legacy modern"]),
)
def test_values_of_unexpected_types_never_break_the_router(steps, meta, eras):
    @scripted
    async def converse():
        servers = {era: Server(era) for era in eras.split()}
        client = Conversation(meta, **servers)
        streams = [await (client.request("tools/list") if meta else client.initialize(roots={}))]
        for index, (method, params, result) in enumerate(steps):
            for server in servers.values():
                server.answers[method] = None if method.startswith("notifications/") else result
                server.say(method=method, params=params, **({"id": index} if index % 2 else {}))
            if meta and isinstance(params, dict):
                params = params | {"_meta": meta}
            streams.append(await client.say(id=index, method=method, params=params))
        await settle(100)
        await client.close()
        assert all(stream.ended for stream in streams)
        assert "Interlock failed" not in str([streams, client.notices])

    converse()
