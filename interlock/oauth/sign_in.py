"""The person's part: open the browser, wait for it to come back with a code, and keep what that buys."""

import asyncio
import contextlib
import hmac
import logging
import os
import secrets
import socket
import threading
import webbrowser
from collections.abc import AsyncIterator, Callable, Iterator, Mapping

from aiohttp import web
from authlib.oauth2.rfc6749.parameters import prepare_grant_uri
from authlib.oauth2.rfc7636 import create_s256_code_challenge
from msgspec.structs import replace
from yarl import URL

from interlock.clients.remote import RemoteServer
from interlock.model.errors import InterlockError
from interlock.model.values import utf8
from interlock.oauth import authorization
from interlock.oauth.authorization import Provider, Registration, host_of, scopes_in
from interlock.oauth.grants import Grant, find_grant, locked, save
from interlock.system.addresses import is_loopback

WAIT_SECONDS = 600.0
DEFAULT_REDIRECT_URI = "http://127.0.0.1:0/callback"
_OFFLINE = "offline_access"

Parameters = Mapping[str, str]


async def sign_in(wanted: RemoteServer, say: Callable[[str], None], *, browser: bool) -> Grant:
    """Raises InterlockError. An earlier grant stands unless this succeeds."""
    earlier = find_grant(wanted.server, wanted.url) or Grant(wanted.server, wanted.url)
    issuer = earlier.protection.provider.issuer if earlier.protection else ""
    protection = await authorization.discover(wanted.url, wanted.headers, issuer)
    provider = protection.provider
    client = _own_client(wanted, earlier, provider)
    offline = [_OFFLINE] if _OFFLINE in (provider.scopes_supported or ()) else []
    scopes = scopes_in(*(wanted.scopes or protection.scopes), *earlier.scopes)
    # Alone, it would take the place of the scopes that a server grants by default.
    scopes = scopes_in(*scopes, *offline) if scopes else ()
    state, verifier = secrets.token_urlsafe(32), secrets.token_urlsafe(64)
    chosen_uri = wanted.redirect_uri or (client and client.redirect_uri) or DEFAULT_REDIRECT_URI
    async with _awaiting_redirect(chosen_uri, state, say) as (redirect_uri, answer):
        # Afresh each time: a registration names its port and scopes, and only the browser sees it fail.
        client = client or await authorization.register(provider, redirect_uri, scopes)
        page = prepare_grant_uri(
            provider.authorization_endpoint,
            client.client_id,
            "code",
            redirect_uri,
            list(scopes),
            state,
            resource=protection.resource,
            code_challenge=create_s256_code_challenge(verifier),
            code_challenge_method="S256",
        )
        say(f"Sign in at {host_of(page)}, for {host_of(wanted.url)}:\n\n  {page}\n")
        say("If the browser is on another machine, paste the address that it ends at here.")
        if browser:
            # Some browsers do not return until the page is closed.
            threading.Thread(target=webbrowser.open, args=[page], daemon=True).start()
        code = _code_in(await _in_time(answer), provider)
    tokens = await authorization.request_tokens(
        protection, client, "authorization_code", code=code, redirect_uri=redirect_uri, code_verifier=verifier
    )
    grant = Grant(wanted.server, wanted.url, scopes, protection, replace(client, redirect_uri=chosen_uri))
    grant = grant.with_tokens(tokens)
    await _check_that_it_works(grant, wanted.headers)
    async with locked(grant):
        save(grant)
    return grant


def _own_client(wanted: RemoteServer, earlier: Grant, provider: Provider) -> Registration | None:
    """One that the user registered. It belongs to the authorization server that it was first used with."""
    kept = earlier.client if earlier.client and not earlier.client.is_dynamic else None
    if kept and wanted.client_id not in ("", kept.client_id):
        kept = None
    if kept and earlier.protection and earlier.protection.provider.issuer != provider.issuer:
        raise InterlockError(
            f"The server now signs in at {host_of(provider.issuer)}, and your client is another issuer's.",
            "If you expect that, run this with --logout, and then with the new --client-id.",
        )
    if not wanted.client_id or (kept and not wanted.client_secret):
        return kept
    method = provider.auth_method(has_secret=True) if wanted.client_secret else "none"
    return Registration(wanted.client_id, wanted.client_secret, method, kept.redirect_uri if kept else "")


async def _in_time(answer: "asyncio.Future[Parameters]") -> Parameters:
    try:
        return await asyncio.wait_for(answer, WAIT_SECONDS)
    except TimeoutError:
        raise InterlockError(
            f"Nobody signed in within {WAIT_SECONDS / 60:g} minutes.", "Try again."
        ) from None


def _code_in(answer: Parameters, provider: Provider) -> str:
    """Who answered is checked first: not even another issuer's error is to be believed."""
    unnamed = None if provider.authorization_response_iss_parameter_supported else provider.issuer
    if answer.get("iss", unnamed) != provider.issuer:
        raise InterlockError(
            f"The answer to the sign-in does not come from {host_of(provider.issuer)}, so it was not used.",
            "Tell whoever runs the server.",
        )
    if "error" in answer or not answer.get("code"):
        said = ": ".join(filter(None, map(answer.get, ("error", "error_description")))) or "no code"
        fix = "To forget the scopes that it has asked for, run this with --logout first."
        raise InterlockError(
            f"The sign-in was refused ({said[:200]}).", fix if "invalid_scope" in said else "Try again."
        )
    return answer["code"]


async def _check_that_it_works(grant: Grant, headers: Mapping[str, str]) -> None:
    status, _ = await authorization.knock(
        grant.url, {**headers, "Authorization": f"Bearer {grant.access_token}"}
    )
    if status == 401:
        raise InterlockError(
            f"{host_of(grant.url)} does not accept the token from its own sign-in.", "Tell whoever runs it."
        )


def _listen_at(uri: str) -> tuple[str, socket.socket]:
    """Port 0 becomes a free one."""
    try:
        address = URL(uri)
        if address.scheme != "http" or not is_loopback(host := address.host or ""):
            raise ValueError
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, address.port or 0), family=family)
    except ValueError:
        raise InterlockError(
            "The redirect URI is not on this machine.", "Give one such as http://127.0.0.1:8976/callback."
        ) from None
    except OSError as error:
        raise InterlockError(
            f"Cannot listen at {uri}: {os.strerror(error.errno or 0)}.",
            "Free that port, or give another --redirect-uri.",
        ) from None
    return uri if address.port else str(address.with_port(listener.getsockname()[1])), listener


@contextlib.asynccontextmanager
async def _awaiting_redirect(
    uri: str, state: str, say: Callable[[str], None]
) -> AsyncIterator[tuple[str, "asyncio.Future[Parameters]"]]:
    """Any web page can call this port, so what lacks the state is ignored and ends nothing."""
    answer: asyncio.Future[Parameters] = asyncio.get_running_loop().create_future()

    def take(parameters: Parameters) -> bool:
        if is_ours := hmac.compare_digest(utf8(parameters.get("state", "")), utf8(state)):
            with contextlib.suppress(asyncio.InvalidStateError):
                answer.set_result(parameters)
        return is_ours

    async def serve(request: web.BaseRequest) -> web.Response:
        if not take(request.query):
            return web.Response(status=400, text="This is not the sign-in that Interlock is waiting for.")
        return web.Response(text="Interlock has the answer. Close this page, and go back to the terminal.")

    def take_pasted(line: str) -> None:
        with contextlib.suppress(ValueError):
            if not line or take(URL(line).query):
                return
        say("That is not the address that this sign-in ends at.")

    uri, listener = _listen_at(uri)
    # aiohttp's log of a malformed request quotes it.
    logging.getLogger("aiohttp").setLevel(logging.CRITICAL)
    runner = web.ServerRunner(web.Server(serve, access_log=None), shutdown_timeout=1.0)
    await runner.setup()
    try:
        await web.SockSite(runner, listener).start()
        with _reading_lines(take_pasted):
            yield uri, answer
    finally:
        await runner.cleanup()


@contextlib.contextmanager
def _reading_lines(take: Callable[[str], None]) -> Iterator[None]:
    loop, unfinished = asyncio.get_running_loop(), bytearray()

    def read() -> None:
        chunk = b""
        with contextlib.suppress(OSError):
            chunk = os.read(0, 65536)
        if not chunk:
            loop.remove_reader(0)
        *lines, unfinished[:] = (unfinished + (chunk or b"\n")).split(b"\n")
        for line in lines:
            take(line.decode(errors="replace").strip())

    with contextlib.suppress(OSError):  # a file, or /dev/null, cannot be waited for
        loop.add_reader(0, read)
    try:
        yield
    finally:
        loop.remove_reader(0)


async def sign_out(grant: Grant) -> bool:
    """Forget it, and return whether the authorization server has revoked it too."""
    async with locked(grant) as stored:
        grant.path.unlink(missing_ok=True)
    if not (stored and stored.protection and stored.client):
        return False
    kind = "refresh_token" if stored.refresh_token else "access_token"
    with contextlib.suppress(InterlockError):
        return await authorization.revoke(
            stored.protection.provider, stored.client, getattr(stored, kind), kind
        )
    return False


async def why_not(wanted: RemoteServer) -> str:
    """What would keep a sign-in from working, as far as can be told without the person."""
    try:
        provider = (await authorization.discover(wanted.url, wanted.headers)).provider
    except InterlockError as error:
        return error.cause
    earlier = find_grant(wanted.server, wanted.url)
    if provider.registration_endpoint or wanted.client_id or (earlier and earlier.client):
        return ""
    return (
        "It admits only registered clients. Sign in with `interlock login --client-id`, and run init again."
    )
