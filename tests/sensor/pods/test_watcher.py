import asyncio
import base64
import contextlib
import itertools
import socket

import pytest

from interlock.model.errors import InterlockError
from interlock.sensor.pods import watcher as watching
from interlock.sensor.pods.watcher import PodWatcher, load_cluster
from tests.sensor.pods.cluster import NEEDS_CLUSTER, SELECTOR, make_certificate
from tests.support.client import TIMEOUT
from tests.support.web import free_port

pytestmark = pytest.mark.needs(*NEEDS_CLUSTER)


@pytest.fixture
def config(cluster, tmp_path):
    (tmp_path / "token").write_text(cluster.token() + "\n")
    return cluster.kubeconfig(tmp_path / "config", {"tokenFile": "token"})


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(watching, "FIRST_PAUSE_SECONDS", 0.01)
    monkeypatch.setattr(watching, "LONGEST_PAUSE_SECONDS", 0.2)


class Counting(PodWatcher):
    lists = 0

    async def list(self):
        await super().list()
        self.lists += 1

    def has(self, *pods):
        return until(lambda: set(self.pods) == {pod["uid"] for pod in pods})


async def until(condition):
    async with asyncio.timeout(TIMEOUT):
        while not condition():
            await asyncio.sleep(0.02)


@contextlib.asynccontextmanager
async def following(watcher):
    notices = []

    async def notify(notice):
        notices.append(notice)

    task = asyncio.create_task(watcher.follow(lambda: None, notify))
    yield notices
    assert not task.done()
    task.cancel()


class Wire:
    """A TCP relay to the API server, which can be cut."""

    def __init__(self, cluster):
        self.port, self._target, self._writers = free_port(), cluster.port, []

    async def connect(self):
        self._server = await asyncio.start_server(self._relay, "127.0.0.1", self.port)

    def cut(self):
        self._server.close()
        for writer in self._writers:
            writer.transport.abort()

    async def _relay(self, reader, writer):
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self._target)
        self._writers += (writer, far_writer)

        async def copy(source, sink):
            with contextlib.suppress(OSError), contextlib.closing(sink):
                while data := await source.read(65536):
                    sink.write(data)

        await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer))


def test_it_follows_this_nodes_labelled_pods_that_have_not_ended(cluster, config, node):
    async def scenario():
        early = cluster.create_pod(node)
        cluster.create_pod("another-node")
        late = cluster.create_pod(node, labelled=False)
        watcher = Counting(config, node, SELECTOR)
        async with following(watcher) as notices:
            await watcher.has(early)
            assert watcher.pods[early["uid"]].name == f"default/{early['name']}"
            large = cluster.create_pod(node, annotations={"note": "x" * 250_000})
            cluster.patch_pod(late, {"metadata": {"labels": {"interlock": "guard"}}})
            await watcher.has(early, late, large)
            cluster.delete_pod(early)
            cluster.patch_pod(late, {"metadata": {"labels": None}})
            await watcher.has(large)
            cluster.patch_pod(large, {"status": {"phase": "Succeeded"}}, "/status")
            await watcher.has()
        assert (watcher.lists, notices) == (1, [])

    asyncio.run(scenario())


def test_bookmarks_keep_the_version_fresh(cluster, config, node, monkeypatch):
    # The server also sends one just before a watch times out.
    monkeypatch.setattr(watching, "WATCH_SECONDS", 4)

    async def scenario():
        watcher = Counting(config, node, SELECTOR)
        await watcher.list()
        first, unrelated = watcher.version, cluster.create_pod("another-node")
        changes = ({"metadata": {"labels": {"n": str(number)}}} for number in itertools.count())
        async with following(watcher) as notices:
            # Only what happens after the watch has begun earns a bookmark.
            await until(lambda: cluster.patch_pod(unrelated, next(changes)) and watcher.version != first)
        assert (watcher.pods, watcher.lists, notices) == ({}, 1, [])

    asyncio.run(scenario())


def test_a_version_that_is_gone_leads_quietly_to_a_new_list(cluster, config, node):
    async def scenario():
        gone, watcher = cluster.create_pod(node), Counting(config, node, SELECTOR)
        while not watcher.pods:
            await watcher.list()
        cluster.delete_pod(gone)
        new = cluster.create_pod(node)
        watcher.version, watcher.lists = "1", 0
        async with following(watcher) as notices:
            await watcher.has(new)
        assert (watcher.lists, notices) == (1, [])

    asyncio.run(scenario())


def test_after_an_outage_it_resumes_where_it_was(cluster, node, tmp_path):
    async def scenario():
        wire = Wire(cluster)
        await wire.connect()
        url = f"https://127.0.0.1:{wire.port}"
        watcher = Counting(
            cluster.kubeconfig(tmp_path / "c", {"token": cluster.token()}, server=url), node, SELECTOR
        )
        async with following(watcher) as notices:
            await until(lambda: watcher.lists)
            first = cluster.create_pod(node)
            await watcher.has(first)
            wire.cut()
            await until(lambda: notices)
            second = cluster.create_pod(node)
            assert list(watcher.pods) == [first["uid"]]
            await wire.connect()
            await watcher.has(first, second)
        wire.cut()
        assert watcher.lists == 1
        assert notices[0].message.startswith("New pods go unwatched for now. Cannot reach the API server")
        assert notices[-1].message == "The API server answers again."

    asyncio.run(scenario())


def test_a_silent_watch_is_begun_anew_without_a_word(cluster, config, node, monkeypatch):
    async def scenario():
        watcher, requests = Counting(config, node, SELECTOR), []
        await watcher.list()
        monkeypatch.setattr(watching, "SILENCE_SECONDS", 1)
        monkeypatch.setattr(
            watching, "load_cluster", lambda path: requests.append(path) or load_cluster(path)
        )
        async with following(watcher) as notices:
            await until(lambda: len(requests) == 2)
        assert (watcher.lists, notices) == (1, [])

    asyncio.run(scenario())


def test_a_rotated_token_is_picked_up(cluster, config, node):
    async def scenario():
        watcher, pod = Counting(config, node, SELECTOR), cluster.create_pod(node)
        await watcher.list()
        config.with_name("token").write_text("expired")
        async with following(watcher) as notices:
            await until(lambda: notices)
            config.with_name("token").write_text(cluster.token())
            await until(lambda: len(notices) == 2)
            await watcher.has(pod)
        assert "401" in notices[0].message

    asyncio.run(scenario())


def listed(config, selector=SELECTOR):
    watcher = PodWatcher(config, "node", selector)
    asyncio.run(watcher.list())
    return watcher.version


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_kubeconfig_may_embed_its_certificates(cluster, tmp_path, encoding):
    authority, certificate, key = (
        base64.b64encode(path.read_bytes()).decode()
        for path in (cluster.authority, *cluster.client_certificate)
    )
    user = {"client-certificate-data": certificate, "client-key-data": key}
    server = {"certificate-authority": "", "certificate-authority-data": authority}
    config = cluster.kubeconfig(tmp_path / "config", user, **server)
    config.write_text(config.read_text(), encoding, newline="\r\n")
    assert listed(config).isdigit()


def test_each_fault_is_named_with_its_fix(cluster, config, tmp_path):
    stranger, _ = make_certificate(tmp_path / "stranger", "/CN=stranger")
    token = {"token": cluster.token()}
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for user, server, words in [
            (token, {"certificate-authority": str(stranger)}, "is not trusted"),
            (token, {"tls-server-name": "other.example"}, "is not trusted"),
            (token, {"certificate-authority": "token"}, "must be PEM"),
            (token, {"certificate-authority": "missing"}, "Cannot read"),
            (token, {"insecure-skip-tls-verify": True}, "does not verify"),
            (token, {"server": f"http://127.0.0.1:{cluster.port}"}, "does not verify"),
            (token, {"server": f"https://127.0.0.1:{closed.getsockname()[1]}"}, "Cannot reach"),
            ({"token": "wrong"}, {}, "401.*token or certificate"),
            ({"token": cluster.token("default", "default")}, {}, "403.*rbac.yaml"),
            ({"exec": {"command": "login"}}, {}, "no credential plugins"),
        ]:
            with pytest.raises(InterlockError, match=words) as raised:
                listed(cluster.kubeconfig(tmp_path / "faulty", user, **server))
            assert token["token"] not in str(raised.value)
    with pytest.raises(InterlockError, match=r"400.*label selector"):
        listed(config, "a in b")


@pytest.mark.parametrize(
    "content", [b"", b"[]", b"{}", b"\xff\x00\xfe", b"token: hunter2: [", b"users: hunter2"]
)
def test_a_file_that_is_no_kubeconfig_is_refused_unquoted(tmp_path, content):
    (tmp_path / "config").write_bytes(content)
    with pytest.raises(InterlockError, match="kubectl config") as raised:
        listed(tmp_path / "config")
    assert "hunter2" not in str(raised.value)
