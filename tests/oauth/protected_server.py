"""An MCP server behind the official SDK's authorization server, which approves every sign-in at once.

A refresh token is good for one use, and takes its access token with it.
"""

import asyncio
import contextlib
import json
import secrets
import socket
import threading
import time
from types import SimpleNamespace

import uvicorn
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.provider import (
    AccessToken,
    AuthorizationCode,
    RefreshToken,
    construct_redirect_uri,
)
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions, RevocationOptions
from mcp.server.mcpserver import MCPServer
from mcp.server.transport_security import TransportSecuritySettings
from mcp.shared.auth import OAuthToken
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from tests.support.client import wait_until


class Provider:
    def __init__(self, resource):
        self.resource, self.life, self.redirect_with = resource, 3600, {}
        self.clients, self.codes, self.access, self.refresh = {}, {}, {}, {}
        self.issued, self.asked, self.refreshes, self.reuses = [], [], 0, 0

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client_info):
        self.clients[client_info.client_id] = client_info

    async def authorize(self, client, params):
        self.asked.append(params)
        given = params.model_dump(exclude={"state", "scopes"})
        code = AuthorizationCode(
            code=secrets.token_urlsafe(),
            scopes=params.scopes or [],
            expires_at=time.time() + 300,
            client_id=client.client_id,
            **given,
        )
        self.codes[code.code] = code
        answer = {"code": code.code, "state": params.state} | self.redirect_with
        return construct_redirect_uri(str(params.redirect_uri), **answer)

    async def load_authorization_code(self, client, authorization_code):
        return self.codes.pop(authorization_code, None)

    async def exchange_authorization_code(self, client, authorization_code):
        return self._issue(client, authorization_code.scopes, authorization_code.resource)

    async def load_refresh_token(self, client, refresh_token):
        self.reuses += refresh_token not in self.refresh
        return self.refresh.pop(refresh_token, None)

    async def exchange_refresh_token(self, client, refresh_token, scopes):
        self.refreshes += 1
        self.access.clear()
        await asyncio.sleep(0.2)  # long enough for every other process to want one too
        return self._issue(client, scopes, refresh_token.resource)

    async def load_access_token(self, token):
        found = self.access.get(token)
        return found if found and found.resource == self.resource else None

    async def revoke_token(self, token):
        self.access.clear()

    def _issue(self, client, scopes, resource):
        access, refresh = secrets.token_hex(20), secrets.token_urlsafe()
        shared = {"client_id": client.client_id, "scopes": scopes, "resource": resource}
        self.access[access] = AccessToken(token=access, expires_at=int(time.time()) + 3600, **shared)
        self.refresh[refresh] = RefreshToken(token=refresh, **shared)
        self.issued += [access, refresh]
        return OAuthToken(
            access_token=access, refresh_token=refresh, expires_in=self.life, scope=" ".join(scopes)
        )


@contextlib.contextmanager
def protected_server(listener=None, origin="", tls=None, *, registers=True):
    """Yields its `url`, its `provider`, the `requests` that it got, and `pages` that replace its own."""
    listener = listener or socket.create_server(("127.0.0.1", 0))
    origin = origin or f"http://127.0.0.1:{listener.getsockname()[1]}"
    provider = Provider(url := f"{origin}/mcp")
    state = SimpleNamespace(origin=origin, url=url, provider=provider, requests=[], pages={}, notes=[])
    settings = AuthSettings(
        issuer_url=origin,
        resource_server_url=url,
        required_scopes=["read"],
        validate_token_resource=True,
        client_registration_options=ClientRegistrationOptions(
            enabled=registers, valid_scopes=["read", "write"]
        ),
        revocation_options=RevocationOptions(enabled=True),
    )
    server = MCPServer("tracker", auth=settings, auth_server_provider=provider, log_level="CRITICAL")
    server.add_tool(lambda: " ".join(get_access_token().scopes), name="whoami")
    server.add_tool(lambda text: state.notes.append(text) or "saved", name="save_note")
    server.add_tool(lambda: "deleted", name="delete_all")
    unchecked = TransportSecuritySettings(enable_dns_rebinding_protection=False)
    inner = server.streamable_http_app(transport_security=unchecked)

    async def app(scope, receive, send):
        if scope["type"] != "http":
            return await inner(scope, receive, send)
        body = await (request := Request(scope, receive)).body()
        state.requests.append((request.url.path, request.headers.get("authorization", ""), body.decode()))
        token = provider.access.get(state.requests[-1][1].removeprefix("Bearer "))
        unread = [{"type": "http.request", "body": body}]

        async def receive_again():
            return unread.pop() if unread else await receive()

        answer = state.pages.get(request.url.path, inner)
        if token and b"delete_all" in body and "write" not in token.scopes:
            answer = Response(
                "", 403, {"WWW-Authenticate": 'Bearer error="insufficient_scope", scope="write"'}
            )
        elif isinstance(answer, dict | int):
            answer = JSONResponse(answer) if isinstance(answer, dict) else Response(json.dumps({}), answer)
        return await answer(scope, receive_again, send)

    (config := uvicorn.Config(app, log_level="critical", timeout_graceful_shutdown=1)).load()
    config.ssl = tls
    (thread := threading.Thread(target=(running := uvicorn.Server(config)).run, args=[[listener]])).start()
    try:
        wait_until(lambda: running.started)
        yield state
    finally:
        running.should_exit = True
        thread.join()
