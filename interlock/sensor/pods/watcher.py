"""This node's labelled pods, as the API server has them: list, then watch."""

import asyncio
import contextlib
import random
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from http import HTTPStatus
from pathlib import Path

import aiohttp
import msgspec
from msgspec import Struct

from interlock.model.decision import Notice
from interlock.model.errors import InterlockError
from interlock.sensor.pods.cluster import load_cluster
from interlock.sensor.pods.pod import Metadata, Pod

MAX_DOCUMENT_BYTES = 64 * 1024 * 1024
WATCH_SECONDS = 300
SILENCE_SECONDS = 100.0
"""Most servers send a bookmark every minute, so a watch that is silent for longer is begun anew."""
ANSWER_SECONDS = 30.0
FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 0.25, 15.0
_FIXES: dict[int, str] = {
    HTTPStatus.BAD_REQUEST: "Give --pods a label selector, such as interlock=guard.",
    HTTPStatus.UNAUTHORIZED: "Check the sensor's token or certificate.",
    HTTPStatus.FORBIDDEN: "Let the sensor list and watch pods, as deploy/kubernetes/rbac.yaml does.",
}


class _PodList(Struct):
    metadata: Metadata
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
