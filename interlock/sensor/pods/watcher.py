"""This node's labelled pods, as the API server has them: list, then watch.

The server is reached as a pod's service account, or by a kubeconfig file.
"""

import asyncio
import contextlib
import os
import random
import re
import ssl
import tempfile
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from http import HTTPStatus
from pathlib import Path

import aiohttp
import msgspec
import yaml
from msgspec import Struct

from interlock.model.decision import Notice
from interlock.model.errors import InterlockError

INNER_PORTS = "interlock/inner-ports"
_MIRROR = "kubernetes.io/config.mirror"
_STATIC_UID = re.compile(r"[0-9a-f]{32}")
_PORT = re.compile(r"[0-9]{1,5}")
SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
MAX_DOCUMENT_BYTES = 64 * 1024 * 1024
WATCH_SECONDS = 300
SILENCE_SECONDS = 100.0
"""Most servers send a bookmark every minute, so a watch that is silent for longer is begun anew."""
ANSWER_SECONDS = 30.0
FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 0.25, 15.0


class _Metadata(Struct, frozen=True, rename="camel"):
    resource_version: str = ""
    uid: str = ""
    namespace: str = ""
    name: str = ""
    annotations: dict[str, str] = {}


class _Spec(Struct, frozen=True, rename="camel"):
    host_network: bool = False


class _PodStatus(Struct, frozen=True):
    phase: str = ""


class Pod(Struct, frozen=True):
    metadata: _Metadata
    spec: _Spec = _Spec()
    status: _PodStatus = _PodStatus()

    @property
    def name(self) -> str:
        return f"{self.metadata.namespace}/{self.metadata.name}"

    @property
    def node_uid(self) -> str:
        """The UID in its cgroup's name. The API has only a mirror of a static pod, under another UID.

        Anyone can write the annotation, so it is believed only in a form that no other pod's UID has.
        """
        mirrored = self.metadata.annotations.get(_MIRROR, "")
        return mirrored if _STATIC_UID.fullmatch(mirrored) else self.metadata.uid

    @property
    def inner_ports(self) -> frozenset[int]:
        """The loopback ports on which its containers talk to each other. A node's loopback is not a pod's."""
        words = self.metadata.annotations.get(INNER_PORTS, "").replace(",", " ").split()
        ports = frozenset(int(word) for word in words if _PORT.fullmatch(word)) - {0}
        return frozenset() if self.spec.host_network else ports


class Cluster(Struct, frozen=True):
    url: str
    tls: ssl.SSLContext
    token: str = ""
    server_name: str | None = None

    def __repr__(self) -> str:
        return f"Cluster({self.url!r})"


class _Server(Struct, rename="kebab"):
    server: str
    certificate_authority: str = ""
    certificate_authority_data: bytes = b""
    tls_server_name: str | None = None
    insecure_skip_tls_verify: bool = False


class _User(Struct, rename="kebab"):
    token: str = ""
    token_file: str = msgspec.field(default="", name="tokenFile")
    client_certificate: str = ""
    client_certificate_data: bytes = b""
    client_key: str = ""
    client_key_data: bytes = b""


class _Context(Struct):
    cluster: str
    user: str = ""


class _Entry(Struct):
    name: str
    cluster: _Server | None = None
    user: _User | None = None
    context: _Context | None = None


class _Kubeconfig(Struct, rename="kebab"):
    current_context: str = ""
    clusters: list[_Entry] | None = None
    users: list[_Entry] | None = None
    contexts: list[_Entry] | None = None


def load_cluster(kubeconfig: Path | None) -> Cluster:
    """Tokens and certificates rotate, so call this for every request."""
    try:
        return _from_kubeconfig(kubeconfig) if kubeconfig else _from_service_account()
    except ssl.SSLError:
        raise InterlockError(
            f"A certificate or key of {kubeconfig or SERVICE_ACCOUNT} cannot be used.",
            "Each must be PEM, and the key must be unencrypted and fit its certificate.",
        ) from None
    except OSError as error:
        raise InterlockError(
            f"Cannot read {error.filename}: {error.strerror}.",
            "Check the path."
            if kubeconfig
            else "Set automountServiceAccountToken: true on the sensor's pod.",
        ) from None


def _from_service_account() -> Cluster:
    host, port = os.environ.get("KUBERNETES_SERVICE_HOST"), os.environ.get("KUBERNETES_SERVICE_PORT", "443")
    if not host:
        raise InterlockError("This is not a pod: KUBERNETES_SERVICE_HOST is not set.", "Give --kubeconfig.")
    url = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    tls = _trusting((SERVICE_ACCOUNT / "ca.crt").read_bytes())
    return Cluster(url, tls, _token((SERVICE_ACCOUNT / "token").read_bytes()))


def _from_kubeconfig(path: Path) -> Cluster:
    server, user = _current(path)
    if not server.server.startswith("https://") or server.insecure_skip_tls_verify:
        raise InterlockError(
            f"{path} does not verify the API server.",
            "Give it an https:// server and a certificate-authority, and drop insecure-skip-tls-verify.",
        )

    def content(data: bytes, name: str) -> bytes:
        return data or ((path.parent / name).read_bytes() if name else b"")

    tls = _trusting(content(server.certificate_authority_data, server.certificate_authority))
    token = _token(content(b"", user.token_file) or user.token.encode())
    if certificate := content(user.client_certificate_data, user.client_certificate):
        # The ssl module takes a key only from a file.
        with tempfile.NamedTemporaryFile(buffering=0) as both:
            both.write(certificate + b"\n" + content(user.client_key_data, user.client_key))
            tls.load_cert_chain(both.name, password="")
    elif not token:
        raise InterlockError(
            f"The current user of {path} has no token and no client certificate.",
            "Give it one: the sensor runs as root, so it runs no credential plugins.",
        )
    return Cluster(server.server.rstrip("/"), tls, token, server.tls_server_name)


def _current(path: Path) -> tuple[_Server, _User]:
    content = path.read_bytes()
    try:
        document = yaml.safe_load(content)
        config = msgspec.convert(document, _Kubeconfig)
    except (yaml.YAMLError, ValueError, msgspec.ValidationError) as error:
        # A YAML error quotes the file, which holds credentials.
        reason = str(error) if isinstance(error, msgspec.ValidationError) else "it is not YAML"
        raise InterlockError(
            f"{path} is not a kubeconfig ({reason}).", "Write one with `kubectl config`."
        ) from None

    def named(entries: list[_Entry] | None, name: str) -> _Entry:
        return next((entry for entry in entries or () if entry.name == name), _Entry(name))

    context = named(config.contexts, config.current_context).context
    server = named(config.clusters, context.cluster).cluster if context else None
    if context is None or server is None:
        raise InterlockError(
            f"{path} has no current context that names one of its clusters.",
            "Choose one with `kubectl config use-context`.",
        )
    return server, named(config.users, context.user).user or _User()


def _trusting(authority: bytes) -> ssl.SSLContext:
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if authority:
        tls.load_verify_locations(cadata=authority.decode("ascii", "ignore") or " ")
    else:
        tls.load_default_certs()
    return tls


def _token(content: bytes) -> str:
    return "".join(content.decode("ascii", "ignore").split())


_FIXES: dict[int, str] = {
    HTTPStatus.BAD_REQUEST: "Give --pods a label selector, such as interlock=guard.",
    HTTPStatus.UNAUTHORIZED: "Check the sensor's token or certificate.",
    HTTPStatus.FORBIDDEN: "Let the sensor list and watch pods, as deploy/kubernetes/rbac.yaml does.",
}


class _PodList(Struct):
    metadata: _Metadata
    items: list[Pod]


class _Change(Struct):
    type: str
    object: msgspec.Raw


class _Failure(Struct):
    code: int = 0
    message: str = ""


class _RefusedError(InterlockError):
    def __init__(self, failure: _Failure) -> None:
        cause = f"The API server answered {failure.code} ({failure.message[:300] or 'with no reason'})."
        super().__init__(cause, _FIXES.get(failure.code, ""))
        self.expired = failure.code == HTTPStatus.GONE


class PodWatcher:
    def __init__(self, kubeconfig: Path | None, node: str, selector: str) -> None:
        self.pods: dict[str, Pod] = {}
        self.version = ""
        """Where the next watch resumes. Empty when only a new list will do."""
        self._kubeconfig = kubeconfig
        self._query = {
            "labelSelector": selector,
            "fieldSelector": f"spec.nodeName={node},status.phase!=Succeeded,status.phase!=Failed",
        }

    async def list(self) -> None:
        # Version 0 is served from the server's cache. If that is behind, the watch brings the rest.
        async with self._get(ANSWER_SECONDS, resourceVersion="0") as response:
            listed = msgspec.json.decode(await _whole(response), type=_PodList)
        self.pods = {pod.metadata.uid: pod for pod in listed.items}
        self.version = listed.metadata.resource_version

    async def follow(self, changed: Callable[[], None], notify: Callable[[Notice], Awaitable[None]]) -> None:
        """Keep `pods` current for ever. An outage is told once, and leaves them as they were."""
        pause, trouble = FIRST_PAUSE_SECONDS, ""
        while True:
            began = time.monotonic()
            try:
                if not self.version:
                    await self.list()
                    changed()
                async with self._watch() as response:
                    if trouble:
                        await notify(Notice("pods", "The API server answers again."))
                    trouble = ""
                    with contextlib.suppress(aiohttp.SocketTimeoutError):
                        await self._read_changes(response, changed)
            except InterlockError as error:
                if isinstance(error, _RefusedError):
                    self.version = ""
                if str(error) != trouble and not (isinstance(error, _RefusedError) and error.expired):
                    trouble = str(error)
                    await notify(Notice("pods-unseen", f"New pods go unwatched for now. {error}"))
            lasted = time.monotonic() - began > LONGEST_PAUSE_SECONDS
            pause = FIRST_PAUSE_SECONDS if lasted else min(2 * pause, LONGEST_PAUSE_SECONDS)
            await asyncio.sleep(pause * random.uniform(0.5, 1))

    def _watch(self) -> contextlib.AbstractAsyncContextManager[aiohttp.ClientResponse]:
        seconds = random.randint(WATCH_SECONDS, 2 * WATCH_SECONDS)
        return self._get(
            seconds + ANSWER_SECONDS,
            watch="true",
            allowWatchBookmarks="true",
            resourceVersion=self.version,
            timeoutSeconds=str(seconds),
        )

    async def _read_changes(self, response: aiohttp.ClientResponse, changed: Callable[[], None]) -> None:
        async for line in _lines(response):
            change = msgspec.json.decode(line, type=_Change)
            if change.type == "ERROR":
                raise _RefusedError(msgspec.json.decode(change.object, type=_Failure))
            pod = msgspec.json.decode(change.object, type=Pod)
            self.version = pod.metadata.resource_version
            if change.type == "DELETED":
                self.pods.pop(pod.metadata.uid, None)
            elif change.type != "BOOKMARK":
                self.pods[pod.metadata.uid] = pod
            changed()

    @contextlib.asynccontextmanager
    async def _get(self, seconds: float, **query: str) -> AsyncIterator[aiohttp.ClientResponse]:
        """Whatever goes wrong, in the body too, becomes an InterlockError."""
        cluster = load_cluster(self._kubeconfig)
        timeout = aiohttp.ClientTimeout(seconds, connect=ANSWER_SECONDS, sock_read=SILENCE_SECONDS)
        try:
            async with (
                aiohttp.ClientSession(timeout=timeout) as client,
                client.get(
                    f"{cluster.url}/api/v1/pods",
                    params=self._query | query,
                    headers={"Authorization": f"Bearer {cluster.token}"} if cluster.token else {},
                    ssl=cluster.tls,
                    server_hostname=cluster.server_name,
                    allow_redirects=False,
                ) as response,
            ):
                if response.status != HTTPStatus.OK:
                    raise _RefusedError(_failure(response.status, await _whole(response)))
                yield response
        except aiohttp.ClientConnectorCertificateError:
            raise InterlockError(
                f"The certificate of {cluster.url} is not trusted.",
                "Check the cluster's certificate authority and the server's name.",
            ) from None
        except msgspec.MsgspecError:
            raise InterlockError(
                f"{cluster.url} does not answer as an API server does.", "Check the address."
            ) from None
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise InterlockError(
                f"Cannot reach the API server at {cluster.url} ({type(error).__name__}).",
                "Check the address, and any network policy on the sensor's pod.",
            ) from None


def _failure(code: int, body: bytes) -> _Failure:
    with contextlib.suppress(msgspec.MsgspecError):
        return _Failure(code, msgspec.json.decode(body, type=_Failure).message)
    return _Failure(code)


async def _lines(response: aiohttp.ClientResponse) -> AsyncIterator[bytes]:
    rest = b""
    async for chunk in response.content.iter_any():
        *lines, rest = _capped(rest + chunk).split(b"\n")
        for line in filter(bytes.strip, lines):
            yield line


async def _whole(response: aiohttp.ClientResponse) -> bytes:
    body = b""
    async for chunk in response.content.iter_any():
        body = _capped(body + chunk)
    return body


def _capped(document: bytes) -> bytes:
    if len(document) > MAX_DOCUMENT_BYTES:
        raise InterlockError(
            f"The API server's answer is over {MAX_DOCUMENT_BYTES >> 20} MiB.", "Narrow --pods."
        )
    return document
