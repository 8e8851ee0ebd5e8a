"""Mock models. Each speaks one provider's API, and streams what a script tells it to say.

A script takes the `Chat` so far, and gives the blocks of the reply: a text, a `Thought` or a `Call`.
"""

import base64
import gzip
import itertools
import json
import struct
import zlib
from dataclasses import dataclass, field

import zstandard

from tests.support.hosts import Reply, WebHost

_ids = itertools.count(1)


@dataclass
class Call:
    tool: str
    arguments: object
    """A text is the input of one of OpenAI's custom tools."""
    namespace: str = ""
    id: str = field(default_factory=lambda: f"call_{next(_ids)}")


@dataclass
class Thought:
    text: str

    @property
    def signature(self):
        return base64.b64encode(zlib.crc32(self.text.encode()).to_bytes(4) * 6).decode()


@dataclass
class Chat:
    request: dict
    prompts: list
    results: list
    """What each tool call returned, as text."""
    tools: list


def texts_in(value):
    if isinstance(value, dict):
        return [text for key, item in value.items() if key != "type" for text in texts_in(item)]
    if isinstance(value, list):
        return [text for item in value for text in texts_in(item)]
    return [value] if isinstance(value, str) else []


def _joined(value):
    return "\n".join(texts_in(value))


def _cut(text, size):
    return [text[at : at + size] for at in range(0, len(text), size)]


def _blocks(message):
    content = message["content"]
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def anthropic_chat(request):
    blocks = [block for one in request["messages"] if one["role"] == "user" for block in _blocks(one)]
    prompts = [block["text"] for block in blocks if "text" in block]
    results = [_joined(block.get("content")) for block in blocks if block.get("type") == "tool_result"]
    return Chat(request, prompts, results, [tool["name"] for tool in request.get("tools", [])])


def anthropic_events(blocks, size):
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg_{next(_ids)}", "type": "message", "role": "assistant", "model": "mock"}
    yield {"type": "message_start", "message": message | {"content": [], "usage": usage}}
    for index, block in enumerate(blocks):
        if isinstance(block, Call):
            start = {"type": "tool_use", "id": block.id, "name": block.tool, "input": {}}
            pieces = _cut(json.dumps(block.arguments), size)
            deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in pieces]
        elif isinstance(block, Thought):
            start = {"type": "thinking", "thinking": "", "signature": ""}
            deltas = [{"type": "thinking_delta", "thinking": piece} for piece in _cut(block.text, size)]
            deltas.append({"type": "signature_delta", "signature": block.signature})
        else:
            start = {"type": "text", "text": ""}
            deltas = [{"type": "text_delta", "text": piece} for piece in _cut(block, size)]
        yield {"type": "content_block_start", "index": index, "content_block": start}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
    reason = "tool_use" if isinstance(blocks[-1], Call) else "end_turn"
    yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}
    yield {"type": "message_stop"}


def responses_chat(request):
    items = request["input"]
    items = [{"role": "user", "content": items}] if isinstance(items, str) else items
    prompts = [
        _joined(item["content"]) for item in items if "content" in item and item.get("role") != "assistant"
    ]
    results = [_joined(item["output"]) for item in items if item.get("type", "").endswith("_output")]
    return Chat(request, prompts, results, [tool.get("name") for tool in request.get("tools", [])])


def responses_events(blocks, size):
    response = {"id": f"resp_{next(_ids)}", "object": "response", "output": []}
    yield {"type": "response.created", "response": response}
    output = []
    for index, block in enumerate(blocks):
        place = {"item_id": f"item_{next(_ids)}", "output_index": index}
        if isinstance(block, Call):
            is_custom = isinstance(block.arguments, str)
            kind, key = ("custom_tool_call", "input") if is_custom else ("function_call", "arguments")
            text, name = block.arguments if is_custom else json.dumps(block.arguments), f"{kind}_{key}"
            item = {"type": kind, "id": place["item_id"], "call_id": block.id, "name": block.tool, key: text}
            item |= {"namespace": block.namespace} if block.namespace else {}
            opening = [{"type": "response.output_item.added", "item": item | {key: ""}}]
        else:
            key, text, name = "text", block, "output_text"
            part = {"type": "output_text", "text": text, "annotations": []}
            item = {"type": "message", "id": place["item_id"], "role": "assistant", "content": [part]}
            place["content_index"] = 0
            opening = [
                {"type": "response.output_item.added", "item": item | {"content": []}},
                {"type": "response.content_part.added", "part": part | {"text": ""}},
            ]
        yield from (event | place for event in opening)
        yield from ({"type": f"response.{name}.delta", "delta": one} | place for one in _cut(text, size))
        yield {"type": f"response.{name}.done", key: text} | place
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
        output.append(item)
    yield {"type": "response.completed", "response": response | {"status": "completed", "output": output}}


def completions_chat(request):
    prompts, results = (
        [_joined(one["content"]) for one in request["messages"] if one["role"] == role]
        for role in ("user", "tool")
    )
    return Chat(request, prompts, results, [])


def completions_events(blocks, size):
    def chunk(delta, reason=None):
        choice = {"index": 0, "delta": delta, "finish_reason": reason}
        return {"id": "c", "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": [choice]}

    yield chunk({"role": "assistant"})
    yield from (
        chunk({"content": piece}) for text in blocks if type(text) is str for piece in _cut(text, size)
    )
    for index, call in enumerate(block for block in blocks if isinstance(block, Call)):
        for number, piece in enumerate(_cut(json.dumps(call.arguments), size)):
            first = {"id": call.id, "type": "function", "function": {"name": call.tool, "arguments": piece}}
            rest = {"function": {"arguments": piece}}
            yield chunk({"tool_calls": [{"index": index} | (rest if number else first)]})
    yield chunk({}, "stop")


def google_chat(request):
    parts = [part for one in request["contents"] if one.get("role") != "model" for part in one["parts"]]
    results = [_joined(part["functionResponse"]["response"]) for part in parts if "functionResponse" in part]
    tools = [one["name"] for tool in request.get("tools", []) for one in tool.get("functionDeclarations", [])]
    return Chat(request, [part["text"] for part in parts if "text" in part], results, tools)


def google_events(blocks, size):
    def chunk(part, **more):
        return {"candidates": [{"content": {"role": "model", "parts": [part]}, "index": 0, **more}]}

    for block in blocks:
        if isinstance(block, Call):
            call = {"name": block.tool, "args": block.arguments}
            yield chunk({"functionCall": call, "thoughtSignature": Thought(block.id).signature})
        else:
            yield from (chunk({"text": piece}) for piece in _cut(block, size))
    yield chunk({"text": ""}, finishReason="STOP")


def converse_events(blocks, size):
    """Each with the name that its framing gives it."""
    yield "messageStart", {"role": "assistant"}
    for index, block in enumerate(blocks):
        place = {"contentBlockIndex": index}
        if isinstance(block, Call):
            yield (
                "contentBlockStart",
                {"start": {"toolUse": {"toolUseId": block.id, "name": block.tool}}} | place,
            )
            deltas = [{"toolUse": {"input": piece}} for piece in _cut(json.dumps(block.arguments), size)]
        elif isinstance(block, Thought):
            deltas = [{"reasoningContent": {"text": piece}} for piece in _cut(block.text, size)]
            deltas.append({"reasoningContent": {"signature": block.signature}})
        else:
            deltas = [{"text": piece} for piece in _cut(block, size)]
        yield from (("contentBlockDelta", {"delta": delta} | place) for delta in deltas)
        yield "contentBlockStop", place
    yield "messageStop", {"stopReason": "end_turn"}


def as_sse(event):
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n".encode()


def as_aws_event(name, payload):
    fields = {":event-type": name, ":content-type": "application/json", ":message-type": "event"}
    headers = "".join(f"{chr(len(key))}{key}\x07\0{chr(len(text))}{text}" for key, text in fields.items())
    content = (headers + json.dumps(payload)).encode()
    prelude = struct.pack("!II", len(content) + 16, len(headers))
    message = prelude + struct.pack("!I", zlib.crc32(prelude)) + content
    return message + struct.pack("!I", zlib.crc32(message))


def body_of(asked):
    unpack = {"gzip": gzip.decompress, "zstd": zstandard.ZstdDecompressor().decompressobj().decompress}
    return unpack.get(asked.headers.get("content-encoding"), bytes)(bytes(asked.body))


class Model(WebHost):
    """It picks the API by the address. `size` is how many characters one event carries."""

    def __init__(self, listener, tls, script, *, size=7):
        self.script, self.size, self.chats = script, size, []
        self._earlier = {}
        super().__init__(listener, tls, self._reply)

    @property
    def seen(self):
        """All that it was sent but for headers, unpacked."""
        bodies = (body_of(asked).decode(errors="replace") for asked in self.requests)
        return "\n".join([*bodies, *self.messages])

    def respond(self, message):
        """OpenAI's Responses over a WebSocket, where a request holds only what is new."""
        request = json.loads(message)
        request["input"] = self._earlier.get(request.get("previous_response_id"), []) + request["input"]
        blocks = self._ask(responses_chat(request)) if request.get("generate", True) else []
        events = list(responses_events(blocks, self.size))
        self._earlier[events[0]["response"]["id"]] = request["input"]
        return map(json.dumps, events)

    def _ask(self, chat):
        self.chats.append(chat)
        return self.script(chat)

    def _reply(self, asked):
        path = asked.target.partition("?")[0]

        def events(read, write):
            return write(self._ask(read(json.loads(body_of(asked)))), self.size)

        def stream(pieces, kind="text/event-stream"):
            return Reply(pieces, headers={"content-type": kind})

        aws = "application/vnd.amazon.eventstream"
        if path.endswith(("/messages", ":streamRawPredict")):
            return stream(map(as_sse, events(anthropic_chat, anthropic_events)))
        if path.endswith("/responses"):
            return stream(map(as_sse, events(responses_chat, responses_events)))
        if path.endswith("/completions"):
            return stream([*map(as_sse, events(completions_chat, completions_events)), b"data: [DONE]\n\n"])
        if path.endswith(":streamGenerateContent"):
            return stream(map(as_sse, events(google_chat, google_events)))
        if path.endswith("/converse-stream"):
            return stream(itertools.starmap(as_aws_event, events(anthropic_chat, converse_events)), aws)
        if path.endswith("/invoke-with-response-stream"):
            inner = (json.dumps(event).encode() for event in events(anthropic_chat, anthropic_events))
            return stream(
                (as_aws_event("chunk", {"bytes": base64.b64encode(one).decode()}) for one in inner), aws
            )
        return Reply(b"{}", 404, {"content-type": "application/json"})
