"""One enclosure, from its namespaces to its gateway, for as long as programs run in it."""

import asyncio
import itertools
import os
import socket
import sys
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, closing, contextmanager
from functools import cache, partial
from typing import Literal, TypeAlias

from interlock.calls.globs import glob_escape
from interlock.enclosure import sockets
from interlock.enclosure.files import Covers
from interlock.enclosure.join import Members
from interlock.enclosure.loopback import Loopback
from interlock.enclosure.masks.masks import Masks
from interlock.enclosure.namespaces import Namespaces, UnavailableError, check_platform, unavailable
from interlock.enclosure.network import Network
from interlock.enclosure.trust import trust_in_chromium, trust_inside
from interlock.gateway.authority import Authority
from interlock.gateway.judge import Judge, Peer
from interlock.gateway.server import Gateway
from interlock.model.decision import Notice
from interlock.model.events import ServerStart
from interlock.model.policy import Server
from interlock.rules.findings import fix_yaml
from interlock.session.credentials import watch_for
from interlock.session.runtime import Runtime
from interlock.session.session import Session
from interlock.session.stand_ins import withhold_variables
from interlock.system.accounts import account_of
from interlock.system.reaper import Entrance

Confine: TypeAlias = Literal["auto", "enclosure", "none"]
SensorMode: TypeAlias = Literal["auto", "required", "disabled"]

PORTS_SECONDS = 0.05
FILES_SECONDS = 0.5
"""How often we look for new servers inside, and for new sockets and files to cover."""

run_authority = cache(Authority)
"""One for all the enclosures of this process."""


def wants_enclosure(confine: Confine, sensor: SensorMode) -> bool:
    return confine == "enclosure" or (confine == "auto" and sensor != "required")


@contextmanager
def _step(what: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise unavailable(what, error) from None


@contextmanager
def open_namespaces(begun: Namespaces | None = None) -> Iterator[tuple[Namespaces, Network]]:
    """The part that a machine may forbid, which raises UnavailableError. Leaving kills all that is inside."""
    check_platform()
    with closing(begun or Namespaces()) as namespaces:
        with _step("make its namespaces"):
            namespaces.create()
        with _step("set up its network"):
            network = Network(namespaces)
            network.configure()
        yield namespaces, network


def why_unavailable() -> UnavailableError | None:
    try:
        with open_namespaces():
            return None
    except UnavailableError as error:
        return error


class Enclosure:
    entrance: Entrance
    covers: Covers
    variables: dict[str, str]
    """What to add to the environment of a program inside."""

    def __init__(self, runtime: Runtime, session: Session, server: str, judge: Judge) -> None:
        self.is_lost = False
        """It had to be ended, and nothing may start in it again."""
        self._runtime, self._session, self._server, self._judge = runtime, session, server, judge
        self._told: set[str] = set()
        self._notices: set[asyncio.Task[None]] = set()

    @asynccontextmanager
    async def running(
        self,
        namespaces: Namespaces,
        network: Network,
        env: Mapping[str, str],
        user: str,
        *,
        starts: Sequence[ServerStart] = (),
        also_open: Sequence[str] = (),
        relays_for: Server | None = None,
    ) -> AsyncIterator[None]:
        """`env` and `user` are the program's. A server that it `relays_for` is refused no socket."""
        account = account_of(user) if user else None
        owner = (account.pw_uid, account.pw_gid) if account else (os.geteuid(), os.getegid())
        home = account.pw_dir if account else env.get("HOME") or os.path.expanduser("~")
        allowed = [*self._session.policy.enclosure.sockets, *also_open]
        self.entrance = namespaces.entrance
        # `python -m` looks in the working folder first, where the inside could plant what we import late.
        here = os.path.realpath("/proc/self/cwd")
        sys.path[:] = [each for each in sys.path if os.path.realpath(each or here) != here]
        async with AsyncExitStack() as stack:
            stack.push_async_callback(lambda: asyncio.gather(*self._notices))
            with _step("cover files"):
                self.covers = Covers(namespaces, owner, self._runtime.loaded)
                self.covers.explain_privileges(env.get("PATH", os.defpath))
                self.variables = trust_inside(run_authority().certificate, env, self.covers, home)
                stack.enter_context(trust_in_chromium(run_authority().certificate, self.covers, home))
                knock = partial(self._relay, relays_for) if relays_for else self._refuse
                self._sockets = sockets.Sockets(self.covers, allowed, env, owner[0], home, knock)
                stack.callback(self._sockets.close)
                self._sockets.make_private_folders()
                self._sockets.follow()
            gateway = Gateway(self._judge, run_authority(), env)
            stack.push_async_callback(gateway.close)
            with _step("lead its traffic to the gateway"):
                for family in network.families:
                    gateway.serve_redirected(network.gateway_socket(family, socket.SOCK_STREAM))
                    gateway.serve_datagrams(
                        network.gateway_socket(family, socket.SOCK_DGRAM), network.reply_socket
                    )
                loopback = Loopback(namespaces, network, gateway.serve_inbound, self._tell)
                stack.callback(loopback.close)
                loopback.publish()
                members = Members(self._runtime, self._session, self._server)
                await stack.enter_async_context(
                    members.serving(namespaces.socket(socket.AF_UNIX, socket.SOCK_STREAM))
                )
            stack.callback(asyncio.create_task(self._follow(namespaces, loopback)).cancel)
            stack.push_async_callback(gateway.drain)
            stack.callback(namespaces.kill_all)
            if self._gives_stand_ins():
                withheld = await withhold_variables(self._session, {**env, **self.variables})
                self.variables |= withheld
                masks = Masks(self._session, self.covers, watch_for(self._session, starts), home, self._tell)
                with _step("mask files"):
                    supervision = await stack.enter_async_context(masks.running(withheld))
                self.entrance = (*self.entrance[:-1], supervision)
            yield

    def _gives_stand_ins(self) -> bool:
        policy = self._session.policy
        if not policy.secrets.stand_ins or policy.enforcement == "monitor":
            return False
        if runtime := self._sockets.open_runtime():
            self._tell(
                f"{self._server} has the real keys, because {runtime} is open and containers need them."
            )
        return not runtime

    async def _follow(self, namespaces: Namespaces, loopback: Loopback) -> None:
        cause = "its keeper was killed"
        for turn in itertools.count(1):
            await asyncio.sleep(PORTS_SECONDS)
            if not namespaces.is_kept:
                break
            try:
                loopback.publish()
                if not turn % round(FILES_SECONDS / PORTS_SECONDS):
                    self.covers.follow()
                    self._sockets.follow()
            except OSError as error:
                cause = f"a way out could not be closed ({error.strerror})"
                break
        self._tell(f"The enclosure of {self._server} was ended with all in it, because {cause}.")
        self.is_lost = True
        namespaces.kill_all()

    async def _refuse(self, connection: socket.socket, path: str) -> None:
        reason = (
            f"{self._sockets.describe(path)} is closed inside the enclosure, because what it runs is not "
            f"judged. To open it, add `enclosure: {{sockets: [{path}]}}` to the policy and start again."
        )
        self._tell(reason, fix_yaml({"enclosure": {"sockets": [glob_escape(path)]}}))
        await sockets.refuse(connection, f"Blocked by Interlock: {reason}")

    async def _relay(self, server: Server, connection: socket.socket, path: str) -> None:
        self._tell(way_out(self._server, self._sockets.describe(path)))
        judged = self._judge.stream(Peer(host="localhost", port=0))
        await sockets.relay(connection, path, judged, server.env.values(), self._session.engine.withheld())

    def _tell(self, message: str, fix: str = "") -> None:
        if message not in self._told:
            self._told.add(message)
            task = asyncio.create_task(self._session.suggest(Notice("enclosure", message), fix))
            self._notices.add(task)
            task.add_done_callback(self._notices.discard)


def way_out(server: str, socket_name: str) -> str:
    return (
        f"The server {server!r} is not enclosed: it uses {socket_name}, and what that runs is not judged. "
        "Its own connections still are. `--confine enclosure` closes the socket."
    )
