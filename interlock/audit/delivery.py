"""Get one alert to one target. A target's address and headers are credentials, so no error quotes them."""

import http.client
import json
import os
import urllib.error
import urllib.request
from pathlib import Path

from interlock import __version__
from interlock.audit import payloads
from interlock.model.operations import AlertTarget
from interlock.system.addresses import proxy_for
from interlock.system.home import make_private_folder, open_private

PAGERDUTY_URL = "https://events.pagerduty.com/v2/enqueue"
_REFUSES_THE_ALERT = frozenset({400, 413, 422})
"""Any other failure says something about the target, which may be mended."""
_PAYLOADS = {"webhook": payloads.webhook, "slack": payloads.slack, "ocsf": payloads.ocsf}


class DeliveryError(Exception):
    def __init__(self, reason: str, *, retry: bool = True, wait: float = 0) -> None:
        super().__init__(reason)
        self.retry = retry
        self.wait = wait


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """A redirect would carry the configured headers to an address that nobody configured."""

    def redirect_request(self, *args: object, **kwargs: object) -> None:
        return None


def deliver(alert: payloads.Alert, target: AlertTarget, timeout: float) -> None:
    if target.type == "pagerduty":
        payload = payloads.pagerduty(alert, target.routing_key)
    else:
        payload = _PAYLOADS[target.type](alert)
    body = json.dumps(payload, ensure_ascii=False).encode("utf-8", "replace")
    if target.path:
        _append(Path(target.path), body)
    else:
        _post(
            target.url or (PAGERDUTY_URL if target.type == "pagerduty" else ""), target.headers, body, timeout
        )


def _append(path: Path, body: bytes) -> None:
    try:
        make_private_folder(path.parent)
        with os.fdopen(open_private(path, os.O_WRONLY | os.O_APPEND), "wb") as file:
            file.write(body + b"\n")
    except OSError as error:
        raise DeliveryError(f"cannot write {path} ({error.strerror})") from None


def _post(url: str, headers: dict[str, str], body: bytes, timeout: float) -> None:
    own_headers = {"Content-Type": "application/json", "User-Agent": f"interlock/{__version__}"}
    try:
        request = urllib.request.Request(url, body, own_headers | headers, method="POST")
        proxies = urllib.request.ProxyHandler(None if proxy_for(url) else {})
        urllib.request.build_opener(_NoRedirects, proxies).open(request, timeout=timeout).close()
    except urllib.error.HTTPError as error:
        with error:
            wait = error.headers.get("Retry-After", "")
        raise DeliveryError(
            f"it answered with status {error.code}",
            retry=error.code not in _REFUSES_THE_ALERT,
            wait=int(wait) if wait.isdecimal() and len(wait) < 9 else 0,
        ) from None
    except (ValueError, http.client.InvalidURL):
        raise DeliveryError("its url or a header is malformed") from None
    except (OSError, http.client.HTTPException):
        raise DeliveryError("it could not be reached") from None
