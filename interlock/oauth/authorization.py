"""Find a server's authorization server, and register, get tokens and revoke them there.

Every address here comes from a server, so none is used unless it is HTTPS, and no redirect is followed with a
credential. Errors name hosts and no more of an address, since a server's URL may hold a secret.
"""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any
from urllib.request import parse_http_list

import aiohttp
import msgspec
from msgspec import Struct
from yarl import URL

from interlock.model.errors import InterlockError
from interlock.model.values import JsonObject
from interlock.system.addresses import client_tls, is_loopback, proxy_for
from interlock.wire.mcp import eras, messages
from interlock.wire.mcp.messages import list_at, object_at, text_at

REQUEST_SECONDS = 20.0
MAX_ANSWER_BYTES = 1024 * 1024
MAX_REDIRECTS = 3
MAX_SCOPES = 256
_SCOPE = re.compile(r"[!#-\[\]-~]{1,512}")
_CHALLENGE_ITEM = re.compile(r"(?:([\w-]+)(?:\s+(?!=)|\Z))?(?:([\w-]+)\s*=\s*(.*))?", re.DOTALL)
_AUTH_METHODS = ("none", "client_secret_basic", "client_secret_post")
_TELL_ITS_OWNER = "Tell whoever runs it, or put a token in the server's `headers`."
GIVE_A_CLIENT = "Register an application there yourself, and give its --client-id."


class RefusedError(InterlockError):
    """The authorization server answered, and said no."""

    def __init__(self, cause: str, fix: str, code: str) -> None:
        super().__init__(cause, fix)
        self.code = code


class Provider(Struct, frozen=True):
    """An authorization server's metadata."""

    issuer: str
    authorization_endpoint: str
    token_endpoint: str
    registration_endpoint: str | None = None
    revocation_endpoint: str | None = None
    scopes_supported: tuple[str, ...] | None = None
    code_challenge_methods_supported: tuple[str, ...] | None = None
    token_endpoint_auth_methods_supported: tuple[str, ...] | None = None
    authorization_response_iss_parameter_supported: bool | None = None

    def auth_method(self, *, has_secret: bool) -> str:
        offered = self.token_endpoint_auth_methods_supported or ("client_secret_basic",)
        return next(
            (each for each in _AUTH_METHODS[has_secret:] if each in offered), _AUTH_METHODS[has_secret]
        )


class Protection(Struct, frozen=True):
    """How to sign in to one server."""

    resource: str
    provider: Provider
    scopes: tuple[str, ...]


class Registration(Struct, frozen=True):
    """Who Interlock is to one authorization server."""

    client_id: str
    secret: str = ""
    auth_method: str = "none"
    redirect_uri: str = ""
    is_dynamic: bool = False

    def __repr__(self) -> str:
        return "Registration(...)"


class _Answer(Struct):
    status: int
    headers: Any
    document: JsonObject


def canonical(url: str) -> str:
    """The same for every spelling of one server's address."""
    parsed = URL(url)
    return (
        str(parsed.origin())
        + parsed.raw_path.rstrip("/")
        + (parsed.raw_query_string and f"?{parsed.raw_query_string}")
    )


def host_of(url: str) -> str:
    return URL(url).host_port_subcomponent or ""


def scopes_in(*texts: object) -> tuple[str, ...]:
    words = (word for text in texts if isinstance(text, str) for word in text.split())
    return tuple(dict.fromkeys(filter(_SCOPE.fullmatch, words)))[:MAX_SCOPES]


def challenge_in(headers: Iterable[str]) -> dict[str, str]:
    """The parameters of the Bearer challenge, among all that the `WWW-Authenticate` headers make."""
    parameters, scheme = {}, ""
    for item in parse_http_list(", ".join(headers)):
        if found := _CHALLENGE_ITEM.fullmatch(item):
            scheme = (found[1] or scheme).lower()
            if found[2] and scheme == "bearer":
                parameters[found[2].lower()] = found[3].strip('"')
    return parameters


def check_address(url: str, server_url: str) -> None:
    """Plain HTTP stays on this machine, and a server elsewhere cannot point at this machine."""
    try:
        parsed = URL(url)
        is_local, host = is_loopback(parsed.host or ""), host_of(url)
    except ValueError:
        parsed, is_local, host = URL(), False, ""
    if is_local and not is_loopback(URL(server_url).host or ""):
        raise InterlockError(f"{host_of(server_url)} sends its sign-in to this machine.", _TELL_ITS_OWNER)
    if not host or parsed.user or parsed.scheme not in (("http", "https") if is_local else ("https",)):
        raise InterlockError(
            f"Signing in would use an address{host and f' at {host}'} that is not HTTPS.",
            "Use the server's https:// URL, or tell whoever runs it.",
        )


async def _send(method: str, url: str, headers: Mapping[str, str], body: str | None = None) -> _Answer:
    try:
        async with (
            aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(REQUEST_SECONDS)) as http,
            http.request(
                method,
                url,
                headers={"User-Agent": "interlock", "Accept": "application/json", **headers},
                data=body,
                allow_redirects=False,
                proxy=proxy_for(url),
                ssl=client_tls() if URL(url).scheme == "https" else True,
            ) as response,
        ):
            content = b""
            while "event-stream" not in response.content_type and (chunk := await response.content.readany()):
                if len(content := content + chunk) > MAX_ANSWER_BYTES:
                    raise InterlockError(f"{host_of(url)} answered with over 1 MiB.", _TELL_ITS_OWNER)
    except aiohttp.ClientConnectorCertificateError:
        raise InterlockError(
            f"The certificate of {host_of(url)} could not be verified.",
            "SSL_CERT_FILE names a private authority.",
        ) from None
    except (aiohttp.ClientError, OSError, ValueError) as error:
        raise InterlockError(
            f"{host_of(url)} could not be reached ({type(error).__name__}).",
            "Check its address, the network and HTTPS_PROXY, and try again.",
        ) from None
    try:
        document = object_at(json.loads(content))
    except (ValueError, RecursionError):
        document = {}
    return _Answer(response.status, response.headers, document)


async def knock(url: str, headers: Mapping[str, str]) -> tuple[int, dict[str, str]]:
    """The status and the challenge with which a server meets a client's first message."""
    hello = {"protocolVersion": eras.LEGACY_VERSIONS[0], "capabilities": {}, "clientInfo": eras.OWN_INFO}
    usual = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
    body, origin = json.dumps(messages.request("initialize", hello)), URL(url).origin()
    for _ in range(MAX_REDIRECTS + 1):
        answer = await _send("POST", url, {**headers, **usual}, body)
        moved = _moved(url, answer)
        if not moved or URL(moved).origin() != origin:
            break
        url = moved
    return answer.status, challenge_in(answer.headers.getall("WWW-Authenticate", ()))


def _moved(url: str, answer: _Answer) -> str:
    try:
        moved = URL(url).join(URL(answer.headers["Location"]))
        return str(moved) if answer.status in range(301, 309) and moved.host else ""
    except (KeyError, ValueError):
        return ""


async def _first_document(urls: Iterable[str], key: str, server_url: str) -> JsonObject:
    """Many a site answers every path with a page, so only a document that has `key` counts."""
    for url in dict.fromkeys(urls):
        for _ in range(MAX_REDIRECTS + 1):
            check_address(url, server_url)
            answer = await _send("GET", url, {})
            if not (url := _moved(url, answer)):
                break
        if answer.status == 200 and key in answer.document:
            return answer.document
    return {}


def _well_known(url: str, name: str) -> str:
    return f"{URL(url).origin()}/.well-known/{name}{URL(url).raw_path.rstrip('/')}"


async def discover(url: str, headers: Mapping[str, str], known_issuer: str = "") -> Protection:
    """Of several authorization servers it takes `known_issuer`, or else the first."""
    check_address(url, url)
    status, challenge = await knock(url, headers)
    origin = str(URL(url).origin())
    places = [_well_known(each, "oauth-protected-resource") for each in (url, origin)]
    named = filter(None, [challenge.get("resource_metadata")])
    described = await _first_document([*named, *places], "authorization_servers", url)
    issuers = [each for each in list_at(described, "authorization_servers") if isinstance(each, str)]
    # A server of revision 2025-03-26 describes no resource, and is its own authorization server.
    issuer = known_issuer if known_issuer in issuers else next(iter(issuers), origin)
    if not (provider := await _provider(issuer, url)):
        if status not in (401, 403) and not issuers:
            raise InterlockError(
                f"{host_of(url)} asks for no sign-in: it answered HTTP {status}.", "Check the server's URL."
            )
        raise InterlockError(f"{host_of(issuer)} does not say how to sign in with OAuth.", _TELL_ITS_OWNER)
    resource = text_at(described, "resource") or canonical(url).partition("?")[0]
    if not _covers(resource, url):
        raise InterlockError(f"{host_of(url)} asks for a token that is for another server.", _TELL_ITS_OWNER)
    scopes = scopes_in(challenge.get("scope")) or scopes_in(*list_at(described, "scopes_supported"))
    return Protection(resource, provider, scopes)


def _covers(resource: str, url: str) -> bool:
    try:
        return f"{canonical(url).partition('?')[0]}/".startswith(f"{canonical(resource).partition('?')[0]}/")
    except ValueError:
        return False


async def _provider(issuer: str, server_url: str) -> Provider | None:
    check_address(issuer, server_url)
    places = [_well_known(issuer, name) for name in ("oauth-authorization-server", "openid-configuration")]
    places.append(f"{issuer.rstrip('/')}/.well-known/openid-configuration")
    if not (document := await _first_document(places, "issuer", server_url)):
        return None
    try:
        provider = msgspec.convert(document, Provider)
    except msgspec.ValidationError as error:
        raise InterlockError(
            f"The OAuth metadata of {host_of(issuer)} is invalid: {error}.", _TELL_ITS_OWNER
        ) from None
    # Both spellings lead to the one document, and large providers mix them.
    if provider.issuer.removesuffix("/") != issuer.removesuffix("/"):
        raise InterlockError(f"The OAuth metadata of {host_of(issuer)} is another issuer's.", _TELL_ITS_OWNER)
    if "S256" not in (provider.code_challenge_methods_supported or ()):
        raise InterlockError(f"{host_of(issuer)} does not offer PKCE, which MCP requires.", _TELL_ITS_OWNER)
    optional = filter(None, (provider.registration_endpoint, provider.revocation_endpoint))
    for endpoint in (provider.authorization_endpoint, provider.token_endpoint, *optional):
        check_address(endpoint, server_url)
    return provider


def _refusal(url: str, what: str, answer: _Answer, fix: str, sent: Iterable[str] = ()) -> RefusedError:
    """`sent` are the request's secrets, which the answer may repeat."""
    code, reason = (text_at(answer.document, key) for key in ("error", "error_description"))
    said = ": ".join(filter(None, (code, reason))).rstrip(".") or f"HTTP {answer.status}"
    for secret in filter(None, sent):
        said = said.replace(secret, "...")
    return RefusedError(f"{host_of(url)} refused {what} ({said[:200]}).", fix, code)


async def register(provider: Provider, redirect_uri: str, scopes: Iterable[str]) -> Registration:
    if not (endpoint := provider.registration_endpoint):
        raise InterlockError(
            f"{host_of(provider.issuer)} does not let clients register themselves.", GIVE_A_CLIENT
        )
    wanted = {
        "client_name": "Interlock",
        "application_type": "native",
        "redirect_uris": [redirect_uri],
        "grant_types": ["authorization_code", "refresh_token"],
        "response_types": ["code"],
        "token_endpoint_auth_method": (asked := provider.auth_method(has_secret=False)),
    } | ({"scope": scope} if (scope := " ".join(scopes)) else {})
    answer = await _send("POST", endpoint, {"Content-Type": "application/json"}, json.dumps(wanted))
    if answer.status not in (200, 201) or not (client_id := text_at(answer.document, "client_id")):
        fix = (
            f"{GIVE_A_CLIENT} If it admits only certain clients, take this server out from behind Interlock."
        )
        raise _refusal(endpoint, "to register Interlock", answer, fix)
    secret = text_at(answer.document, "client_secret")
    method = text_at(answer.document, "token_endpoint_auth_method") or asked
    if method not in _AUTH_METHODS:
        raise InterlockError(
            f"{host_of(endpoint)} wants a kind of client login that Interlock lacks.", GIVE_A_CLIENT
        )
    return Registration(client_id, secret, method if secret else "none", redirect_uri, is_dynamic=True)


async def _post_form(url: str, client: Registration, form: str) -> _Answer:
    from authlib.common.urls import add_params_to_qs
    from authlib.oauth2.auth import ClientAuth

    headers = {"Content-Type": "application/x-www-form-urlencoded"}
    if client.auth_method == "client_secret_basic":
        # Optional here, but the official SDK's server looks the client up by it.
        form = add_params_to_qs(form, [("client_id", client.client_id)])
    _, _, form = ClientAuth(client.client_id, client.secret, client.auth_method).prepare(
        "POST", url, headers, form
    )
    headers.pop("Content-Length", None)
    return await _send("POST", url, headers, form)


async def request_tokens(
    protection: Protection, client: Registration, grant_type: str, **fields: str
) -> JsonObject:
    """The answer has an `access_token` that is fit for a header."""
    from authlib.oauth2.rfc6749.parameters import prepare_token_request

    endpoint = protection.provider.token_endpoint
    form = prepare_token_request(grant_type, resource=protection.resource, **fields)
    answer = await _post_form(endpoint, client, form)
    if answer.status != 200 or not (token := text_at(answer.document, "access_token")):
        raise _refusal(endpoint, "to give a token", answer, "Try again.", [client.secret, *fields.values()])
    is_bearer = (text_at(answer.document, "token_type") or "bearer").lower() == "bearer"
    if not (is_bearer and token.isascii() and token.isprintable()):
        raise InterlockError(f"{host_of(endpoint)} gave a token that is no Bearer token.", _TELL_ITS_OWNER)
    return answer.document


async def revoke(provider: Provider, client: Registration, token: str, kind: str) -> bool:
    from authlib.oauth2.rfc7009 import prepare_revoke_token_request

    if not provider.revocation_endpoint:
        return False
    form, _ = prepare_revoke_token_request(token, kind)
    return (await _post_form(provider.revocation_endpoint, client, form)).status == 200
