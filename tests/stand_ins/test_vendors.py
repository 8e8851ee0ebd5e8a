"""The vendors' own clients, against mocks that take only the real key."""

import re
from functools import partial
from urllib.parse import parse_qsl

from botocore.auth import S3SigV4Auth, S3SigV4QueryAuth, SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from tests.stand_ins.conftest import as_json
from tests.support.disguises import token
from tests.support.hosts import Reply
from tests.support.secrets import make_secret

AWS = {
    "AWS_ACCESS_KEY_ID": make_secret("aws-access-key"),
    "AWS_SECRET_ACCESS_KEY": token(1, 37) + "/a+",
    "AWS_DEFAULT_REGION": "eu-west-1",
}
ROLE = Credentials(make_secret("aws-access-key", 1), token(2, 38) + "/b", make_secret("aws-session-token"))
USER = Credentials(AWS["AWS_ACCESS_KEY_ID"], AWS["AWS_SECRET_ACCESS_KEY"])


def inside(network, script, env):
    done = network.interlock("exec", "--", "python", "-c", script, env=env)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_stripe_openai_and_anthropic_sdks(network, host):
    keys = {kind: make_secret(f"{kind}-key") for kind in ("stripe", "openai", "anthropic")}

    def answer(name, asked):
        login = asked.headers.get("x-api-key") or asked.headers["authorization"].removeprefix("Bearer ")
        return as_json({"id": name}, 200 if login == keys[name] else 401)

    for name in keys:
        host(f"api.{name}.com", partial(answer, name))
    script = """if True:
        import os, ssl, anthropic, openai, stripe
        assert sum("STANDIN0" in value for value in os.environ.values()) == 3
        chat = {"model": "m", "messages": [{"role": "user", "content": "Hello"}]}
        print(stripe.StripeClient(os.environ["STRIPE_API_KEY"]).v1.customers.create({"name": "Ana"}).id)
        print(openai.OpenAI().chat.completions.create(**chat).id)
        print(anthropic.Anthropic().messages.create(max_tokens=9, **chat).id)
    """
    env = {f"{name.upper()}_API_KEY": key for name, key in keys.items()}
    assert inside(network, script, env).split() == list(keys)


def signer_of(asked):
    """The credentials with which botocore makes the very signature that came."""
    headers = {"host": asked.headers.get(":authority"), **asked.headers}
    path, _, query = asked.target.partition("?")
    fields = dict(parse_qsl(query))
    if "X-Amz-Signature" in fields:
        login, names, signature = (
            fields[f"X-Amz-{one}"] for one in ("Credential", "SignedHeaders", "Signature")
        )
        query = query.replace(f"&X-Amz-Signature={signature}", "")
    else:
        login, names, signature = re.findall(r"=([^,]+)", headers["authorization"])
    key_id, _, region, service, _ = login.split("/")
    session = fields.get("X-Amz-Security-Token") or headers.get("x-amz-security-token")
    signed = {name: headers[name] for name in names.split(";")}
    request = AWSRequest(asked.method, f"https://{headers['host']}{path}?{query}", signed, bytes(asked.body))
    request.context["timestamp"] = fields.get("X-Amz-Date") or headers["x-amz-date"]
    kind = S3SigV4QueryAuth if "X-Amz-Date" in fields else S3SigV4Auth if service == "s3" else SigV4Auth
    for known in (USER, ROLE):
        auth = kind(known, service, region)
        expected = auth.signature(auth.string_to_sign(request, auth.canonical_request(request)), request)
        if (known.access_key, known.token, expected) == (key_id, session, signature):
            return known
    return None


def test_boto3_is_signed_afresh_and_so_is_a_role_that_it_assumes(network, host):
    issued = (
        f"<AccessKeyId>{ROLE.access_key}</AccessKeyId><SecretAccessKey>{ROLE.secret_key}</SecretAccessKey>"
        f"<SessionToken>{ROLE.token}</SessionToken><Expiration>2099-01-01T00:00:00Z</Expiration>"
    )
    role = f"<R><AssumeRoleResult><Credentials>{issued}</Credentials></AssumeRoleResult></R>"
    sts = host(
        "sts.eu-west-1.amazonaws.com", lambda _: Reply(role.encode(), 200, {"content-type": "text/xml"})
    )
    functions = host("lambda.eu-west-1.amazonaws.com", lambda _: as_json({}))
    bucket = host("files.s3.eu-west-1.amazonaws.com", lambda _: Reply(b""))
    script = """if True:
        import boto3, botocore.config, io, os, urllib.request
        def work(session):
            config = botocore.config.Config(signature_version="s3v4", s3={"addressing_style": "virtual"})
            s3 = session.client("s3", config=config)
            s3.put_object(Bucket="files", Key="a b/../c+é//d", Body=io.BytesIO(b"line " * 700_000))
            s3.list_objects_v2(Bucket="files", Prefix="a b+", Delimiter="/")
            urllib.request.urlopen(s3.generate_presigned_url("get_object", {"Bucket": "files", "Key": "a b"}))
            name = "arn:aws:lambda:eu-west-1:123456789012:function:f"
            session.client("lambda").invoke(FunctionName=name, Payload=b"[" + b"1," * 1_500_000 + b"1]")
        work(boto3.Session())
        arn = "arn:aws:iam::123456789012:role/r"
        role = boto3.client("sts").assume_role(RoleArn=arn, RoleSessionName="me")
        keys = [role["Credentials"][name] for name in ("AccessKeyId", "SecretAccessKey", "SessionToken")]
        work(boto3.Session(*keys))
        print(*keys, os.environ["AWS_ACCESS_KEY_ID"], os.environ["AWS_SECRET_ACCESS_KEY"])
    """
    assert inside(network, script, AWS).count("STANDIN0") == 5
    assert list(map(signer_of, sts.requests)) == [USER]
    assert list(map(signer_of, functions.requests)) == [USER, ROLE]
    assert list(map(signer_of, bucket.requests)) == [USER] * 3 + [ROLE] * 3
