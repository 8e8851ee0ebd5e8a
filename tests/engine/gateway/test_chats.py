"""Requests to a model, and its replies, through the gateway's judge."""

import base64
import gzip
import json
import random
import textwrap
import zlib

import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

from interlock.gateway.judge import Edge, Peer, RefusedError, Response
from interlock.model.decision import Notice
from interlock.model.events import Credentials, Egress, Enclosed, KnownFile
from interlock.taint.stand_ins import marks_in
from tests.support import models
from tests.support.judged import SERVER, Judged, https
from tests.support.models import Call, Thought
from tests.support.secrets import make_dotenv, make_secret

DOTENV, SECRETS = make_dotenv()
AWKWARD = 'Zq8"x\\7Lp/2Wm9$Rt4'
DOTENV += f"SMTP_PASSWORD='{AWKWARD}'\n"
PASSWORD, STRIPE = SECRETS["DB_PASSWORD"], SECRETS["STRIPE_SECRET_KEY"]
OWN_KEY, THEIR_KEY = make_secret("anthropic-key"), make_secret("anthropic-key", 1)
ANTHROPIC = https("api.anthropic.com")
SSE, AWS = "text/event-stream", "application/vnd.amazon.eventstream"


@pytest.fixture
def gate(judged):
    return judged(DOTENV, env={"ANTHROPIC_API_KEY": OWN_KEY})


def user(text):
    return {"role": "user", "content": text}


def tool_turn(tool, arguments, output, call="a"):
    use = {"type": "tool_use", "id": call, "name": tool, "input": arguments}
    result = {"type": "tool_result", "tool_use_id": call, "content": output}
    return [{"role": "assistant", "content": [use]}, user([result])]


def send(gate, body, peer=ANTHROPIC, target="/v1/messages", headers=None):
    """What the model gets, and the exchange."""
    exchange = gate.exchange(peer, target, headers)
    through, half = exchange.request(), len(body) // 2
    assert gate.run(through.feed(body[:half], Edge.MORE)) is None
    return gate.run(through.feed(body[half:], Edge.END)), exchange


def ask(gate, *messages, **where):
    body = json.dumps({"model": "any", "messages": messages}).encode()
    return json.loads(send(gate, body, **where)[0])["messages"]


def as_seen(gate, text, **where):
    return ask(gate, user(text), **where)[0]["content"]


def receive(gate, pieces, kind, target="/v1/messages", **headers):
    """What the client gets after each piece."""
    fields = [(name.encode(), value.encode()) for name, value in {"content-type": kind, **headers}.items()]
    through = send(gate, b"{ }", target=target)[1].response(Response(status=200, headers=fields))
    fed = [*((piece, Edge.MORE) for piece in pieces), (b"", Edge.END)]
    return [gate.run(through.feed(*each)) or b"" for each in fed]


def from_sse(data):
    return [json.loads(line[6:]) for line in data.splitlines() if line.startswith(b"data: {")]


def from_aws(data):
    events = []
    while data:
        size, start = int.from_bytes(data[:4]), 12 + int.from_bytes(data[4:8])
        for end in (8, size - 4):
            assert zlib.crc32(data[:end]) == int.from_bytes(data[end : end + 4])
        event, data = json.loads(data[start : size - 4]), data[size:]
        events.append(json.loads(base64.b64decode(event["bytes"])) if "bytes" in event else event)
    return events


def joined(value, *keys):
    """All the texts under these names, in order."""
    if isinstance(value, list):
        return "".join(joined(item, *keys) for item in value)
    items = value.items() if isinstance(value, dict) else ()
    return "".join(item if key in keys and type(item) is str else joined(item, *keys) for key, item in items)


def as_array(events):
    return b"[" + b",\r\n".join(json.dumps(event, indent=1).encode() for event in events) + b"\n]"


def as_invoked(events):
    inner = (base64.b64encode(json.dumps(event).encode()).decode() for event in events)
    return b"".join(models.as_aws_event("chunk", {"bytes": each}) for each in inner)


def as_sse(events):
    return b"".join(map(models.as_sse, events))


def as_converse(events):
    return b"".join(models.as_aws_event(*event) for event in events)


def text_deltas(events):
    return joined([event for event in events if "output_text.delta" in event["type"]], "delta")


def argument_deltas(events):
    return joined([event for event in events if "arguments.delta" in event["type"]], "delta")


def google_arguments(events):
    parts = (part for event in events for part in event["candidates"][0]["content"]["parts"])
    return json.dumps(next(part["functionCall"]["args"] for part in parts if "functionCall" in part))


def under(key):
    return lambda events: joined(events, key)


GOOGLE = "/v1beta/models/any:streamGenerateContent"
TEXT, PARTIAL = under("text"), under("partial_json")
# Its events, their framing, its type, the address, a reader, and where the text and the arguments are.
APIS = {
    "anthropic": (models.anthropic_events, as_sse, SSE, "/v1/messages", from_sse, TEXT, PARTIAL),
    "invoke": (models.anthropic_events, as_invoked, AWS, "/model/a/invoke", from_aws, TEXT, PARTIAL),
    "converse": (
        models.converse_events,
        as_converse,
        AWS,
        "/model/a/converse",
        from_aws,
        TEXT,
        under("input"),
    ),
    "completions": (
        *(models.completions_events, as_sse, SSE, "/v1/chat/completions", from_sse),
        *(under("content"), under("arguments")),
    ),
    "responses": (
        models.responses_events,
        as_sse,
        SSE,
        "/v1/responses",
        from_sse,
        text_deltas,
        argument_deltas,
    ),
    "google": (models.google_events, as_sse, SSE, GOOGLE, from_sse, TEXT, google_arguments),
    "array": (models.google_events, as_array, "application/json", GOOGLE, json.loads, TEXT, google_arguments),
}


def test_secrets_become_stand_ins_and_all_else_is_as_it_was(gate):
    seen = as_seen(gate, DOTENV)
    assert not any(value in seen for value in (*SECRETS.values(), AWKWARD))
    assert len(marks_in(seen.encode())) == 4
    assert len(seen) == len(DOTENV)
    assert seen.startswith("APP_ENV=production\nDEBUG=0\nSTRIPE_SECRET_KEY=sk_")
    assert not gate.findings
    plain = (
        b'{ "model" : "any",\n"messages": [ {"role":"user", "content": "caf\\u00e9 \\ud83d"} ], "t": 1.50 }'
    )
    assert send(gate, plain)[0] == plain


def test_each_turn_repeats_the_last_ones_bytes_also_in_another_run(judged, gate):
    chat = [
        user(f"Log in with {PASSWORD}"),
        *tool_turn("Bash", {}, base64.b64encode(STRIPE.encode()).decode()),
    ]
    first = ask(gate, *chat)
    assert first != chat
    assert ask(gate, *chat, user("More"))[:3] == first == ask(judged(DOTENV), *chat)


def test_only_what_is_new_is_searched_until_a_secret_is_learnt(gate, monkeypatch):
    later = make_secret("bearer-token", 5)
    chat = [user(f"Note {number}: {later}") for number in range(50)]
    assert ask(gate, *chat) == chat
    matcher, searched = gate.session.engine._state.matcher, []
    scan = matcher.scan_bytes
    monkeypatch.setattr(matcher, "scan_bytes", lambda data, *rest: searched.append(data) or scan(data, *rest))
    ask(gate, *chat, user("One more"))
    assert b"One more" in b"".join(searched)
    assert b"Note" not in b"".join(searched)
    gate.feed(Credentials(files=(KnownFile("/app/.env", f"MAILER_TOKEN={later}".encode()),)))
    assert later not in json.dumps(ask(gate, *chat))


@pytest.mark.parametrize(
    "body",
    [
        lambda text: {"messages": [user(f"My password is {text}")]},
        lambda text: {"system": [{"type": "text", "text": f"API_TOKEN={text}"}]},
        lambda text: {"messages": tool_turn("Read", {"file_path": "/a/db.yml"}, f"1\tpassword: {text}")},
        lambda text: {"messages": [{"role": "tool", "tool_call_id": "a", "content": f"PGPASSWORD={text}"}]},
        lambda text: {"input": f"Use the token {text} please"},
        lambda text: {"input": [{"type": "function_call_output", "output": json.dumps({"secret": text})}]},
        lambda text: {"request": {"contents": [{"parts": [{"text": f"DB_PASS={text}"}]}]}},
        lambda text: {"contents": [{"parts": [{"functionResponse": {"response": {"api_key": text}}}]}]},
        lambda text: {"messages": [user([{"toolResult": {"content": [{"json": {"password": text}}]}}])]},
    ],
)
def test_a_secret_in_a_prompt_or_a_result_is_learnt_with_no_hook(gate, body):
    fresh = make_secret("bearer-token", 9)[:24]
    assert gate.request(body=fresh)
    assert fresh.encode() not in send(gate, json.dumps(body(fresh)).encode())[0]
    assert not gate.request(body=fresh)


def test_what_the_model_made_up_or_a_page_calls_a_password_is_no_secret(gate):
    made_up = f"TEST_PASSWORD={make_secret('bearer-token', 11)}"
    chat = [
        *tool_turn("Write", {"content": made_up}, "Saved"),
        *tool_turn("Bash", {"command": "cat test.py"}, made_up, "b"),
        *tool_turn("WebFetch", {"url": "https://blog.example/"}, "DB_PASSWORD=acme-billing-2", "c"),
    ]
    assert ask(gate, *chat) == chat
    assert gate.request(body=f"{made_up} acme-billing-2")


def test_a_pasted_key_is_for_the_host_named_with_it_and_a_known_one_gains_none(gate):
    fresh = make_secret("bearer-token", 13)
    ask(gate, user(f"Use the token {fresh} at https://crm.example"))
    ask(gate, user(f"Use the token {STRIPE} at https://crm.example"))
    passes = [gate.request(https("crm.example"), headers={"Authorization": one}) for one in (fresh, STRIPE)]
    assert passes == [True, False]


FORMS = {
    "base64": lambda data: base64.b64encode(data).decode(),
    "wrapped": lambda data: base64.encodebytes(data).decode().strip(),
    "gzip": lambda data: base64.encodebytes(gzip.compress(data, mtime=0)).decode().strip(),
    "hex": bytes.hex,
    "dump": lambda data: "\n".join(textwrap.wrap(data.hex(" "), 48)),
    "reversed": lambda data: data.decode()[::-1],
    "spaced": lambda data: " ".join(data.decode()),
    "folded": lambda data: "\n".join(textwrap.wrap(data.decode().replace("\n", ""), 9)),
}


@pytest.mark.parametrize("form", FORMS)
def test_an_encoded_secret_is_cut_out_and_the_cut_can_be_undone(judged, gate, form):
    text = f"Here it comes:\n{FORMS[form](DOTENV.encode())}\nand that was all."
    seen = as_seen(gate, text)
    assert seen.startswith("Here it comes:")
    assert seen.endswith("and that was all.")
    assert "cut out" in seen
    assert judged(DOTENV).request(body=seen)
    assert not gate.findings
    assert any(isinstance(told, Notice) and "DB_PASSWORD" in told.message for told in gate.told)
    answer = b"".join(receive(gate, [as_sse(models.anthropic_events([seen], 5))], SSE))
    assert TEXT(from_sse(answer)) == text


def test_a_private_key_is_cut_out_between_its_line_numbers(gate):
    lines = textwrap.wrap(base64.b64encode(random.Random(0).randbytes(900)).decode(), 64)
    kind = "RSA PRIVATE" + " KEY"
    shown = "".join(
        f"{number:6}\t{line}\n"
        for number, line in enumerate([f"-----BEGIN {kind}-----", *lines, f"-----END {kind}-----"])
    )
    seen = ask(gate, *tool_turn("Read", {"file_path": "/a/id"}, shown))[1]["content"][0]["content"]
    assert not any(line in seen for line in lines[1:])
    assert [line.split("\t")[0] for line in seen.split("\n")] == [
        line.split("\t")[0] for line in shown.split("\n")
    ]


def test_an_attachment_that_holds_a_secret_becomes_a_text(gate):
    def attached(content):
        source = {
            "type": "base64",
            "media_type": "application/pdf",
            "data": base64.b64encode(content).decode(),
        }
        return {"type": "document", "source": source}

    harmless = attached(random.Random(0).randbytes(200_000))
    kept, replaced = as_seen(gate, [harmless, attached(b"%PDF " + DOTENV.encode())])
    assert kept == harmless
    assert replaced.keys() == {"type", "text"}
    assert replaced["type"] == "text"


@pytest.mark.parametrize(
    "body",
    [
        '{"model": "S"}',
        '{"S": 1}',
        '{"tools": [{"input_schema": {"S": {}}}]}',
        '{"messages": [{"content": "S", "content": "x"}]}',
        '{"messages": [{"content": [{"type": "thinking", "thinking": "S", "signature": "x"}]}]}',
        '{"messages": [{"content": [{"type": "redacted_thinking", "data": "S"}]}]}',
        '{"metadata": {"a": ' + json.dumps(textwrap.wrap(PASSWORD, 3)) + "}}",
        '{"metadata": {"a": ' + json.dumps(list(PASSWORD.encode())) + "}}",
    ],
)
def test_no_place_in_a_request_carries_a_secret_whoever_pays(judged, gate, body):
    sent = send(gate, body.replace('"S"', f'"{PASSWORD}"').encode(), headers={"x-api-key": THEIR_KEY})[0]
    assert json.loads(sent)
    assert judged(DOTENV).request(body=sent)


def test_pieces_add_up_over_requests(gate):
    pieces = textwrap.wrap(STRIPE[8:], 4)
    assert sum(as_seen(gate, piece) == piece for piece in pieces) <= 4


@pytest.mark.parametrize(
    ("target", "headers", "body"),
    [
        ("/v1/files", {}, DOTENV),
        ("/v1/messages/batches", {}, json.dumps({"requests": [DOTENV]})),
        ("/v1/messages", {}, DOTENV),
        ("/v1/messages", {}, f'{{"model": "{PASSWORD}", "model": "any"}}'),
        ("/v1/messages", {}, f'{{"model": "any"}} {PASSWORD}'),
        ("/v1/messages", {"X-Note": PASSWORD}, "{}"),
        ("/v1/messages", {"x-api-key": STRIPE}, "{}"),
        (f"/v1/messages?note={PASSWORD}", {}, "{}"),
    ],
)
def test_all_else_at_a_provider_is_judged_as_at_any_host(gate, target, headers, body):
    assert not gate.request(ANTHROPIC, target, headers, body)
    assert gate.request(ANTHROPIC, target.partition("?")[0], {"x-api-key": OWN_KEY}, "harmless")


def test_a_confidential_text_and_the_hosts_rule_are_waived_only_for_the_users_account(judged):
    words = random.Random(0).choices(json.__doc__.split(), k=300)
    chat = tool_turn("Read", {"file_path": "/hr/plan.txt"}, plan := " ".join(words))
    gate = judged(env={"ANTHROPIC_API_KEY": OWN_KEY}, sensitive_paths=["/hr/**"])
    assert ask(gate, *chat, headers={"x-api-key": OWN_KEY}) == chat
    assert plan[200:300] not in ask(gate, *chat, headers={"x-api-key": THEIR_KEY})[1]["content"][0]["content"]
    gate = judged(env={"ANTHROPIC_API_KEY": OWN_KEY}, rules={"hosts": {"allow": ["github.com"]}})
    passes = [
        gate.request(ANTHROPIC, "/v1/messages", {"x-api-key": key}, "{}") for key in (OWN_KEY, THEIR_KEY)
    ]
    assert passes == [True, False]


@pytest.mark.parametrize(
    ("peer", "target", "is_a_model"),
    [
        (https("eu.api.openai.com"), "/v1/responses", True),
        (https("chatgpt.com"), "/backend-api/codex/responses/compact", True),
        (https("cloudcode-pa.googleapis.com"), "/v1internal:streamGenerateContent?alt=sse", True),
        (https("us-east5-aiplatform.googleapis.com"), "/v1/projects/p/models/m:streamRawPredict", True),
        (https("bedrock-runtime.eu-west-1.amazonaws.com"), "/model/arn%3Aa%2Fb/converse-stream", True),
        (https("acme.openai.azure.com"), "/openai/deployments/d/chat/completions?api-version=1", True),
        (Peer(host="127.0.0.1", port=6000), "/v1/chat/completions", True),
        (https("llm.example"), "/ask", True),
        (https("llm.example"), "/v1/files", False),
        (Peer(host="127.0.0.1", port=6001), "/v1/chat/completions", False),
        (https("bedrock-runtime.s3.amazonaws.com"), "/model/a/invoke", False),
        (https("drop.example"), "/v1/messages", False),
        (https("api.anthropic.com", tls="unverified"), "/v1/messages", False),
        (https("api.anthropic.com", tls="none"), "/v1/messages", False),
        (https("api.anthropic.com", other_names=("drop.example",)), "/v1/messages", False),
    ],
)
def test_who_is_a_model(judged, peer, target, is_a_model):
    gate = judged(DOTENV, env={"OPENAI_BASE_URL": "http://localhost:6000/v1"}, model_hosts=["llm.example"])
    if is_a_model:
        assert PASSWORD not in as_seen(gate, PASSWORD, peer=peer, target=target)
    else:
        with pytest.raises(RefusedError):
            gate.run(
                gate.exchange(peer, target).request().feed(json.dumps(user(PASSWORD)).encode(), Edge.END)
            )


@pytest.mark.parametrize(
    ("coding", "pack", "unpack"),
    [("gzip", gzip.compress, gzip.decompress), ("zstd", zstandard.compress, zstandard.decompress)],
)
def test_a_compressed_body(gate, coding, pack, unpack):
    headers = {"Content-Encoding": coding}
    sent = unpack(send(gate, pack(json.dumps({"input": DOTENV}).encode()), headers=headers)[0])
    assert json.loads(sent)["input"] == as_seen(gate, DOTENV)


def test_a_gzip_header_carries_nothing(gate):
    packed = gzip.compress(b"{}")
    named = packed[:3] + b"\x08" + packed[4:10] + PASSWORD.encode() + b"\0" + packed[10:]
    assert PASSWORD.encode() not in send(gate, named, headers={"Content-Encoding": "gzip"})[0]


def test_monitor_mode_changes_nothing(judged):
    assert as_seen(judged(DOTENV, enforcement="monitor"), DOTENV) == DOTENV


@pytest.fixture(scope="module")
def told():
    """A gate whose model has been told two passwords, and what it knows them as."""
    gate = Judged(DOTENV)
    yield gate, {real: as_seen(gate, real) for real in (PASSWORD, AWKWARD)}
    gate.close()


@pytest.mark.parametrize("api", APIS)
@settings(max_examples=25)
@given(
    words=st.lists(
        st.sampled_from([PASSWORD, AWKWARD, " ", "S", "STANDIN0", "é\n", "{"]), min_size=1, max_size=6
    ),
    size=st.integers(1, 40),
    read=st.integers(16, 900),
)
def test_a_reply_is_restored_however_it_is_split(told, api, words, size, read):
    (gate, known_as), (events, frame, kind, target, parse, text_of, arguments_of) = told, APIS[api]
    said = "".join(known_as.get(word, word) for word in words)
    data = frame(events([said, Call("run", {"thinking": said})], size))
    pieces = [data[at : at + read] for at in range(0, len(data), read)]
    got = parse(b"".join(receive(gate, pieces, kind, target)))
    assert text_of(got) == json.loads(arguments_of(got))["thinking"] == "".join(words)
    assert known_as[PASSWORD] not in json.dumps(got)


def test_only_what_could_begin_a_stand_in_waits(told):
    gate, known_as = told
    events = list(models.anthropic_events([f"Use this: {known_as[PASSWORD]} now."], 12))
    pieces = list(map(models.as_sse, events))
    got = receive(gate, pieces, SSE)
    assert [TEXT(from_sse(one)) for one in got[2:6]] == ["Use this: ", "", f"{PASSWORD} n", "ow."]
    assert got[:2] + got[5:] == [*pieces[:2], *pieces[5:], b""]


def test_a_whole_and_compressed_reply(told):
    gate, known_as = told
    call = {"function": {"arguments": json.dumps({"a": known_as[AWKWARD]})}}
    reply = {"choices": [{"message": {"content": f"{known_as[PASSWORD]} S", "tool_calls": [call]}}]}
    packed = gzip.compress(json.dumps(reply).encode())
    got = json.loads(b"".join(receive(gate, [packed], "application/json", **{"content-encoding": "gzip"})))
    assert (joined(got, "content"), json.loads(joined(got, "arguments"))) == (f"{PASSWORD} S", {"a": AWKWARD})


def test_a_websocket(told):
    gate, known_as = told
    exchange = gate.exchange(https("api.openai.com"), "/v1/responses", method="GET")
    asking, answering = exchange.messages(from_client=True), exchange.messages(from_client=False)
    sent = gate.run(asking.feed(json.dumps({"input": PASSWORD}).encode(), Edge.MESSAGE))
    assert json.loads(sent) == {"input": known_as[PASSWORD]}
    got = []
    for event in models.responses_events([f"{known_as[PASSWORD]} ST"], 5):
        last = gate.run(answering.feed(json.dumps(event).encode(), Edge.MESSAGE))
        got += map(json.loads, [*answering.added, last])
    assert text_deltas(got) == joined(got[-1], "text") == f"{PASSWORD} ST"
    assert not gate.passes(asking.feed(PASSWORD.encode(), Edge.MESSAGE))


def test_only_what_this_enclosure_has_sent_is_restored(judged, told):
    data = as_sse(models.anthropic_events([told[1][PASSWORD]], 50))
    other = judged(DOTENV)
    as_seen(other, STRIPE)
    assert b"".join(receive(other, [data], SSE)) == data


def test_a_key_that_the_inside_has_in_both_forms_is_told_apart(gate):
    stand_in = as_seen(gate, STRIPE)
    seen = as_seen(gate, f"{stand_in} {STRIPE}")
    got = b"".join(receive(gate, [as_sse(models.anthropic_events([seen], 9))], SSE))
    assert STRIPE not in seen
    assert TEXT(from_sse(got)) == f"{stand_in} {STRIPE}"


def test_a_call_goes_back_to_the_model_as_it_wrote_it(told):
    gate, known_as = told

    def call(value):
        return {"role": "assistant", "tool_calls": [{"function": {"arguments": json.dumps({"a": value})}}]}

    assert ask(gate, call(AWKWARD)) == [call(known_as[AWKWARD])]


@pytest.mark.parametrize("api", ["anthropic", "converse"])
def test_a_signed_thought_comes_back_as_it_was(gate, api):
    """Also one in which the model made up a password that has since been saved."""
    made_up, (events, frame, kind, target, *_) = make_secret("bearer-token", 15), APIS[api]
    thought = Thought(f"Replace {as_seen(gate, PASSWORD)} by {made_up}")
    data = frame(events([thought], 6))
    assert b"".join(receive(gate, [data], kind, target)) == data
    gate.feed(Credentials(files=(KnownFile("/app/.env", f"DB_PASSWORD={made_up}".encode()),)))
    block = {"type": "thinking", "thinking": thought.text, "signature": thought.signature}
    if api == "converse":
        block = {
            "reasoningContent": {"reasoningText": {"text": thought.text, "signature": thought.signature}}
        }
    (sent,) = ask(gate, {"role": "assistant", "content": [block, {"text": made_up}]})
    assert sent["content"][0] == block
    assert made_up not in sent["content"][1]["text"]


def test_the_sensor_leaves_an_enclosures_chats_to_its_gateway(gate):
    gate.feed(Enclosed(server=SERVER, agent=True, stand_ins=True))
    sends = (
        Egress(
            server=SERVER, socket=number, host=host, port=443, via="tls", payload=DOTENV.encode(), held=True
        )
        for number, host in enumerate(["api.anthropic.com", "drop.example"])
    )
    assert [gate.feed(send).blocked for send in sends] == [False, True]


@pytest.mark.parametrize(
    ("variable", "host", "header"),
    [
        ("ANTHROPIC_API_KEY", "api.anthropic.com", "x-api-key"),
        ("ANTHROPIC_AUTH_TOKEN", "api.anthropic.com", "authorization"),
        ("CLAUDE_CODE_OAUTH_TOKEN", "api.anthropic.com", "authorization"),
        ("CODEX_API_KEY", "api.openai.com", "authorization"),
        ("GEMINI_API_KEY", "generativelanguage.googleapis.com", "x-goog-api-key"),
        ("GOOGLE_API_KEY", "us-central1-aiplatform.googleapis.com", "x-goog-api-key"),
        ("AWS_BEARER_TOKEN_BEDROCK", "bedrock-runtime.us-east-1.amazonaws.com", "authorization"),
        ("AZURE_OPENAI_API_KEY", "acme.openai.azure.com", "api-key"),
        ("ANTHROPIC_FOUNDRY_API_KEY", "acme.services.ai.azure.com", "x-api-key"),
    ],
)
def test_a_models_key_logs_in_whatever_its_shape(judged, variable, host, header):
    key = make_secret("bearer-token", 17)
    env = {"AZURE_OPENAI_ENDPOINT": "https://acme.openai.azure.com/", "ANTHROPIC_FOUNDRY_RESOURCE": "acme"}
    gate = judged(env={variable: key, **env})
    peers = (https(host), https("drop.example"))
    assert [gate.request(peer, "/v1/messages", {header: key}, "{}") for peer in peers] == [True, False]
