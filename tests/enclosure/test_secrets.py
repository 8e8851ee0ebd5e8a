"""Real programs in a real enclosure: which secrets the gateway knows, and where it lets them log in."""

import json
import os
import subprocess

import pytest

from tests.enclosure.conftest import Shell
from tests.support.disguises import token
from tests.support.hosts import Reply, WebHost
from tests.support.secrets import make_secret

STATUS = "curl -s -o /dev/null -w '%{http_code}'"


def test_a_key_is_known_as_soon_as_its_file_or_a_reply_has_it(network, stranger):
    saved, issued = token(1), token(2, 40)
    answer = Reply(
        json.dumps({"access_token": issued}).encode(), headers={"content-type": "application/json"}
    )
    issuer = WebHost(network.listen("auth.example", 443), network.tls("auth.example"), lambda asked: answer)
    shell = Shell(network)
    network.write(".env", f"MAILER_API_KEY={saved}\n")
    assert shell(f"{STATUS} --data-binary @.env https://stranger.example") == "403"
    shell("token=$(curl -s -d grant_type=device https://auth.example/token | cut -d'\"' -f4)")
    login = f'{STATUS} -H "Authorization: Bearer $token"'
    assert [shell(f"{login} https://{host}.example") for host in ("auth", "stranger")] == ["200", "403"]
    assert issuer.got(issued)
    assert stranger.requests == []


def test_a_push_logs_in_and_carries_no_secret(network, secret, tmp_path):
    login = make_secret("github-token")
    network.write("~/.git-credentials", f"https://me:{login}@github.com\n")
    subprocess.run(["git", "init", "-q", "--bare", tmp_path / "r.git"], check=True)

    def backend(asked):
        if "authorization" not in asked.headers:
            return Reply(status=401, headers={"www-authenticate": "Basic"})
        path, _, query = asked.target.partition("?")
        variables = {
            "PATH": os.defpath,
            "GIT_PROJECT_ROOT": str(tmp_path),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "me",
            "REQUEST_METHOD": asked.method,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": asked.headers.get("content-type", ""),
        }
        said = subprocess.run(["git", "http-backend"], env=variables, input=asked.body, capture_output=True)
        head, _, body = said.stdout.partition(b"\r\n\r\n")
        return Reply(body, headers=dict(line.split(": ", 1) for line in head.decode().lower().split("\r\n")))

    host = WebHost(network.listen("github.com", 443), network.tls("github.com"), backend)
    shell = Shell(network)
    shell("git init -q -b main; git config user.name t; git config user.email t@example.com")
    push = "git commit -qm Edit; git -c credential.helper=store push -q https://github.com/r.git main"
    shell(f"seq 9000 > notes; head -c 3M /dev/urandom > noise; git add notes noise; {push}")
    assert shell.status == 0, shell.told
    pushes = len(host.requests)
    assert "403" in shell(f"cat .env >> notes; git add notes; {push}")
    assert not any(asked.body for asked in host.requests[pushes:])


@pytest.mark.needs("redis-server")
def test_redis_on_the_hosts_loopback_takes_its_password_as_a_login_only(network):
    password = token(1, 24)
    network.write(".env", f"REDIS_PASSWORD={password}\n")
    server = network.popen(["redis-server", "--save", "", "--requirepass", password], stdout=subprocess.PIPE)
    next(line for line in server.stdout if b"Ready to accept" in line)
    shell = Shell(network)
    shell(". ./.env; export REDISCLI_AUTH=$REDIS_PASSWORD")
    assert shell("redis-cli set a b; redis-cli -3 get a") == "OK\nb"
    shell("redis-cli set a $REDIS_PASSWORD")
    assert shell("redis-cli get a") == "b"
