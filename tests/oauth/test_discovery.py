"""The ways in which a server may say how to sign in, and the answers that must not be followed."""

import asyncio

import httpx
import pytest
from starlette.responses import RedirectResponse, Response

from interlock.model.errors import InterlockError
from interlock.oauth.authorization import canonical, challenge_in, check_address, discover

RESOURCE, OAUTH, OPENID = (
    f"/.well-known/{name}"
    for name in ("oauth-protected-resource", "oauth-authorization-server", "openid-configuration")
)


def found(server):
    return asyncio.run(discover(server.url, {}))


def test_every_place_that_the_specification_lists_is_tried(tracker):
    metadata = httpx.get(tracker.origin + OAUTH).json() | {"issuer": (issuer := f"{tracker.origin}/tenant")}
    described = {
        "resource": tracker.origin,
        "authorization_servers": [issuer],
        "scopes_supported": ["a", "b"],
    }
    page, bare = Response("<html>", 200), {"/mcp": Response("", 401), f"{RESOURCE}/mcp": 404}
    for resource_at in (f"{RESOURCE}/mcp", RESOURCE):
        for metadata_at in (f"{OAUTH}/tenant", f"{OPENID}/tenant", f"/tenant{OPENID}"):
            tracker.pages = bare | {f"{OAUTH}/tenant": page, resource_at: described, metadata_at: metadata}
            protection = found(tracker)
            assert (protection.resource, protection.provider.issuer) == (tracker.origin, issuer)
            assert protection.scopes == ("a", "b")
    challenge = f'Bearer scope="c", resource_metadata="{tracker.origin}/moved"'
    tracker.pages |= {RESOURCE: 404, "/moved": RedirectResponse("/here"), "/here": described}
    tracker.pages["/mcp"] = Response("", 401, {"WWW-Authenticate": challenge})
    assert found(tracker).scopes == ("c",)
    tracker.pages = bare
    assert (found(tracker).resource, found(tracker).provider.issuer.rstrip("/")) == (
        tracker.url,
        tracker.origin,
    )


@pytest.mark.parametrize(
    ("path", "change", "words"),
    [
        (OAUTH, {"issuer": "https://other.example"}, "another issuer's"),
        (OAUTH, {"code_challenge_methods_supported": None}, "PKCE"),
        (OAUTH, {"code_challenge_methods_supported": ["plain"]}, "PKCE"),
        (OAUTH, {"token_endpoint": "http://other.example/token"}, "not HTTPS"),
        (OAUTH, {"authorization_endpoint": "file:///sign-in"}, "not HTTPS"),
        (OAUTH, {"token_endpoint": 5}, "invalid"),
        (f"{RESOURCE}/mcp", {"resource": "https://other.example/mcp"}, "for another server"),
        (f"{RESOURCE}/mcp", {"resource": "["}, "for another server"),
    ],
)
def test_metadata_that_is_not_to_be_trusted(tracker, path, change, words):
    tracker.pages[path] = httpx.get(tracker.origin + path).json() | change
    with pytest.raises(InterlockError, match=words):
        found(tracker)


def test_a_server_with_no_sign_in(tracker):
    for status, words in ((200, "asks for no sign-in"), (401, "does not say how")):
        tracker.pages = {"/mcp": status, f"{RESOURCE}/mcp": 404, OAUTH: 404}
        with pytest.raises(InterlockError, match=words):
            found(tracker)


def test_a_server_elsewhere_cannot_point_at_this_machine():
    with pytest.raises(InterlockError, match="this machine"):
        check_address("https://localhost/token", "https://tracker.example/mcp")


def test_the_bearer_challenge_is_read_among_others():
    headers = [
        'Basic realm="a, scope=b"',
        'bearer Error=insufficient_scope , scope = "x y"',
        'DPoP scope="z"',
    ]
    assert challenge_in(headers) == {"error": "insufficient_scope", "scope": "x y"}
    assert challenge_in(["Negotiate abc==", "Bearer", 'realm="r"']) == {"realm": "r"}


def test_spellings_of_one_address():
    assert canonical("HTTPS://Tracker.Example:443/mcp/#top") == "https://tracker.example/mcp"
    assert canonical("https://tracker.example/?team=a") == "https://tracker.example?team=a"
