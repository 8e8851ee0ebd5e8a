"""Why a remote server gave no answer, in words that quote nothing of its URL, headers or response."""

import os
import socket

import aiohttp

from interlock.system.launch import ServerDownError

_CREDENTIALS = (
    "Put its token in the server's `headers`. Interlock does not sign in with OAuth: "
    "for a server that needs it, wrap a bridge such as mcp-remote (see docs/proxy.md)."
)
_WRONG_ENDPOINT = (
    "Check that its url is a Streamable HTTP endpoint; the older HTTP+SSE transport needs a bridge."
)
_ADVICE = {401: _CREDENTIALS, 403: _CREDENTIALS, 404: _WRONG_ENDPOINT, 405: _WRONG_ENDPOINT}


def describe_status(status: int) -> str:
    if status < 300:
        return f"answered HTTP {status} with no MCP message. {_WRONG_ENDPOINT}"
    if status < 400:
        return f"answered HTTP {status}, a redirect that is not followed. Set its url to the final address."
    return f"answered HTTP {status}. {_ADVICE.get(status, '')}".rstrip()


def describe_error(error: Exception) -> str:
    if isinstance(error, ServerDownError):
        return str(error)
    if isinstance(error, TimeoutError):
        return "could not be reached in time."
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        return "has a certificate that could not be verified. SSL_CERT_FILE names a private authority."
    if isinstance(error, aiohttp.ClientSSLError):
        return "could not be reached: the TLS handshake failed."
    if isinstance(error, aiohttp.ClientConnectorError):
        if isinstance(error.os_error, socket.gaierror):
            return "could not be reached: its host name was not found."
        return f"could not be reached ({os.strerror(error.errno) if error.errno else 'no connection'})."
    return f"gave no usable response ({type(error).__name__})."
