"""A server of both eras with everything that the official conformance suite calls for, on the official SDK.

The suite fixes the names, and some of the values. With a port as its argument it serves HTTP, and else stdio.
"""

import asyncio
import base64
import json
import sys
import warnings
from typing import Annotated

from mcp import types
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.prompts.base import UserMessage
from mcp.shared.exceptions import MCPError
from pydantic import Field

warnings.simplefilter("ignore")
server = MCPServer("conformance", version="1", log_level="ERROR")

PICTURE = b"\x89PNG\r\n\x1a\n" + bytes(range(40))
IMAGE = types.ImageContent(type="image", data=base64.b64encode(PICTURE).decode(), mime_type="image/png")
AUDIO = types.AudioContent(
    type="audio", data=base64.b64encode(b"RIFF....WAVE").decode(), mime_type="audio/wav"
)


def words(text):
    return types.TextContent(type="text", text=text)


def attachment(uri="test://attachment"):
    contents = types.TextResourceContents(uri=uri, mime_type="text/plain", text="Attached.")
    return types.EmbeddedResource(type="resource", resource=contents)


def form(**fields):
    return {"type": "object", "properties": fields}


def question(field, kind="string"):
    schema = form(**{field: {"type": kind}}) | {"required": [field]}
    return types.ElicitRequest(
        params=types.ElicitRequestFormParams(message=f"{field}?", requested_schema=schema)
    )


def sampling(text="Say something."):
    message = types.SamplingMessage(role="user", content=words(text))
    return types.CreateMessageRequest(
        params=types.CreateMessageRequestParams(messages=[message], max_tokens=100)
    )


def tool(name, function):
    server.add_tool(function, name=name, description="A fixture.", structured_output=False)


def fixed(name, content):
    tool(name, lambda: content)


def eliciting(name, schema):
    async def ask(ctx: Context, message: str = "Please fill this in."):
        answer = await ctx.session.elicit_form(message, schema, related_request_id=ctx.request_id)
        return f"{answer.action}: {json.dumps(answer.content)}"

    tool(name, ask)


def needing(name, *rounds, state=False):
    """A tool that asks each round's questions in turn, until it has all their answers."""

    async def ask(ctx: Context):
        number = int(ctx.request_state or 0)
        number += rounds[number].keys() <= (ctx.input_responses or {}).keys()
        if number == len(rounds):
            answers = {key: answer.model_dump(mode="json") for key, answer in ctx.input_responses.items()}
            return f"state-ok {json.dumps(answers)}"
        return types.InputRequiredResult(
            input_requests=rounds[number], request_state=str(number) if state else None
        )

    tool(f"test_input_required_result_{name}", ask)


def titled(key):
    return {key: [{"const": value, "title": value.title()} for value in ("tea", "coffee")]}


fixed("test_simple_text", "Plain words.")
fixed("test_image_content", [IMAGE])
fixed("test_audio_content", [AUDIO])
fixed("test_embedded_resource", [attachment()])
fixed("test_multiple_content_types", [words("Three kinds:"), IMAGE, attachment()])
eliciting("test_elicitation", form(username={"type": "string"}, email={"type": "string"}))
eliciting(
    "test_elicitation_sep1034_defaults",
    form(
        name={"type": "string", "default": "John Doe"},
        age={"type": "integer", "default": 30},
        score={"type": "number", "default": 95.5},
        status={"type": "string", "enum": ["active", "inactive", "pending"], "default": "active"},
        verified={"type": "boolean", "default": True},
    ),
)
CHOICE = {"type": "string", "enum": ["tea", "coffee"]}
eliciting(
    "test_elicitation_sep1330_enums",
    form(
        untitledSingle=CHOICE,
        titledSingle={"type": "string"} | titled("oneOf"),
        legacyEnum=CHOICE | {"enumNames": ["Tea", "Coffee"]},
        untitledMulti={"type": "array", "items": CHOICE},
        titledMulti={"type": "array", "items": titled("anyOf")},
    ),
)
NAME, ROOTS = {"user_name": question("name")}, {"client_roots": types.ListRootsRequest()}
needing("elicitation", NAME)
fixed("test_streaming_elicitation", types.InputRequiredResult(input_requests=NAME))
fixed("test_logging_tool", "Nothing was logged.")
needing("sampling", {"capital_question": sampling()})
needing("list_roots", ROOTS)
needing("request_state", {"confirm": question("ok", "boolean")}, state=True)
needing("tampered_state", {"confirm": question("ok", "boolean")}, state=True)
needing("multiple_inputs", NAME | ROOTS | {"greeting": sampling()}, state=True)
needing("multi_round", {"step1": question("name")}, {"step2": question("color")}, state=True)


@server.tool(description="Fails.")
def test_error_handling():
    raise ValueError("as asked")


@server.tool(description="Logs three times.")
async def test_tool_with_logging(ctx: Context):
    for step in ("begun", "busy", "done"):
        await ctx.info(step)
        await asyncio.sleep(0.02)
    return "logged"


@server.tool(description="Reports progress three times.")
async def test_tool_with_progress(ctx: Context):
    for percent in (0, 50, 100):
        await ctx.report_progress(percent, 100)
        await asyncio.sleep(0.02)
    return "progressed"


@server.tool(description="Asks the client's model.")
async def test_sampling(prompt: str, ctx: Context):
    asked = sampling(prompt).params.messages
    answer = await ctx.session.create_message(asked, max_tokens=100, related_request_id=ctx.request_id)
    return f"The model said {answer.content.text}"


@server.tool(description="Needs the sampling capability.")
def test_missing_capability(ctx: Context):
    if ctx.client_capabilities.sampling is None:
        raise MCPError(
            types.MISSING_REQUIRED_CLIENT_CAPABILITY,
            "No sampling",
            {"requiredCapabilities": {"sampling": {}}},
        )
    return "able"


@server.tool(description="Asks only what the client can answer.")
def test_input_required_result_capabilities(ctx: Context) -> types.InputRequiredResult:
    wanted = {"sampling": sampling(), "elicitation": question("name")}
    able = {
        key: request for key, request in wanted.items() if getattr(ctx.client_capabilities, key) is not None
    }
    return types.InputRequiredResult(input_requests=able, request_state="0")


@server.tool(description="Wants its argument repeated in a header.")
def mirrored(region: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})] = ""):
    return region


@server.tool(description="Announces other tools.")
async def test_trigger_tool_change(ctx: Context):
    await ctx.notify_tools_changed()
    return "announced"


@server.tool(description="Announces other prompts.")
async def test_trigger_prompt_change(ctx: Context):
    await ctx.notify_prompts_changed()
    return "announced"


@server.tool(description="Announces that a resource changed.")
async def touch(uri: str, ctx: Context):
    await ctx.notify_resource_updated(uri)
    return "announced"


for uri, content in {
    "static-text": "Text.",
    "watched-resource": "Watched.",
    "static-binary": PICTURE,
}.items():
    server.resource(f"test://{uri}", name=uri, description="A fixture.")(
        (lambda value: lambda: value)(content)
    )


@server.resource("test://template/{id}/data", description="A template.")
def by_id(id: str):
    return json.dumps({"id": id})


@server.prompt(description="Has no arguments.")
def test_simple_prompt():
    return "Plain words."


@server.prompt(description="Has two arguments.")
def test_prompt_with_arguments(arg1: str, arg2: str):
    return f"{arg1} and {arg2}"


@server.prompt(description="Embeds a resource.")
def test_prompt_with_embedded_resource(resourceUri: str):  # noqa: N803
    return [UserMessage(attachment(resourceUri)), UserMessage("Read it.")]


@server.prompt(description="Shows a picture.")
def test_prompt_with_image():
    return [UserMessage(IMAGE), UserMessage("Look at it.")]


@server.prompt(description="Asks first.")
def test_input_required_result_prompt(ctx: Context):
    if "user_context" in (ctx.input_responses or {}):
        return "Thank you."
    return types.InputRequiredResult(input_requests={"user_context": question("context")})


@server.completion()
async def complete(ref, argument, context):
    return types.Completion(values=[argument.value + "!"])


async def accept(ctx, params):
    return types.EmptyResult()


for method, params in {
    "logging/setLevel": types.SetLevelRequestParams,
    "resources/subscribe": types.SubscribeRequestParams,
    "resources/unsubscribe": types.UnsubscribeRequestParams,
}.items():
    server._lowlevel_server.add_request_handler(method, params, accept)

if sys.argv[1:]:
    server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
else:
    server.run()
