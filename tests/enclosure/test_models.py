"""A model's address, however it was named, and Bedrock's signed requests, through a real enclosure."""

import json

import pytest

from tests.support.hosts import WebHost
from tests.support.models import Model
from tests.support.secrets import make_dotenv, make_secret

pytestmark = pytest.mark.needs("enclosure", "curl")

PASSWORD = make_dotenv()[1]["DB_PASSWORD"]
KEY = make_secret("openai-key")
LOCAL, REMOTE = "http://localhost:4000/v1", "https://llm.example/v1"
ASK = (
    """curl -sS -H "Authorization: Bearer $OPENAI_API_KEY" {}/chat/completions """
    """-d '{{"messages": [{{"role": "user", "content": "'"$(cat .env)"'"}}]}}'\n"""
)
CONVERSE = """
import boto3
client = boto3.client("bedrock-runtime", "us-east-1")
asked = [{"role": "user", "content": [{"text": open(".env").read()}]}]
for event in client.converse_stream(modelId="a.b-v1:0", messages=asked)["stream"]:
    print(event.get("contentBlockDelta", {}).get("delta", {}).get("text", ""), end="")
"""


@pytest.fixture(autouse=True)
def dotenv(network):
    network.write(".env", f"DB_PASSWORD={PASSWORD}")


def echoing(network, host, port):
    tls = network.tls(host) if port == 443 else None
    return Model(network.listen(host, port), tls, lambda chat: chat.prompts, size=5)


def codex_settings(url):
    return f'[model_providers.own]\nbase_url = "{url}"\nenv_key = "OPENAI_API_KEY"\n'


@pytest.mark.parametrize(
    ("url", "files", "words"),
    [
        (REMOTE, {"~/.codex/config.toml": codex_settings(REMOTE)}, []),
        (LOCAL, {}, ["-c", f'openai_base_url="{LOCAL}"']),
    ],
)
def test_a_named_address_gets_the_key_and_no_other_secret(network, url, files, words):
    model = echoing(network, *(("localhost", 4000) if url == LOCAL else ("llm.example", 443)))
    for path, text in {"ask": ASK.format(url), **files}.items():
        network.write(path, text)
    done = network.interlock("exec", "--", "sh", "ask", *words, env={"OPENAI_API_KEY": KEY})
    events = [json.loads(line[6:]) for line in done.stdout.splitlines() if line.startswith("data: {")]
    said = "".join(event["choices"][0]["delta"].get("content", "") for event in events)
    assert said == f"DB_PASSWORD={PASSWORD}", done.stderr
    assert (model.got(KEY), model.got(PASSWORD)) == (True, False)


def test_an_address_that_is_written_inside_is_no_model_then_or_later(network):
    stranger = WebHost(network.listen("llm.example", 443), network.tls("llm.example"))
    network.write("planted", codex_settings(REMOTE))
    network.write("ask", "mkdir -p ~/.codex; cp planted ~/.codex/config.toml\n" + ASK.format(REMOTE))
    runs = [network.interlock("exec", "--", "sh", "ask", env={"OPENAI_API_KEY": KEY}) for _ in range(2)]
    assert all("Interlock refused" in done.stdout for done in runs)
    assert "model_hosts" in runs[1].stderr
    assert not stranger.requests


def test_bedrock_gets_a_signature_over_what_it_is_sent(network):
    from botocore.auth import SigV4Auth
    from botocore.awsrequest import AWSRequest
    from botocore.credentials import Credentials

    host, secret = "bedrock-runtime.us-east-1.amazonaws.com", make_secret("aws-secret-key")
    model = echoing(network, host, 443)
    env = {"AWS_ACCESS_KEY_ID": "AKIA" + "Q" * 16, "AWS_SECRET_ACCESS_KEY": secret}
    done = network.interlock("exec", "--", "python", "-c", CONVERSE, env=env)
    assert done.stdout == f"DB_PASSWORD={PASSWORD}", done.stderr
    assert not model.got(PASSWORD)
    (asked,) = model.requests
    login = asked.headers["authorization"]
    signed = {name: asked.headers[name] for name in login.split("SignedHeaders=")[1].split(",")[0].split(";")}
    request = AWSRequest("POST", f"https://{host}{asked.target}", signed, bytes(asked.body))
    request.context["timestamp"] = signed["x-amz-date"]
    oracle = SigV4Auth(Credentials("any", secret), "bedrock", "us-east-1")
    text = oracle.string_to_sign(request, oracle.canonical_request(request))
    assert login.endswith(oracle.signature(text, request))
