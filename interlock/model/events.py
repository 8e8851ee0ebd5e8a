"""Everything the engine can be told.

The engine reads no clock, file or socket, so time and every outside fact arrive here. `t` is seconds since
the session started. A trace is these events, one to a line, tagged by `type`.
"""

from typing import Literal, TypeAlias

from msgspec import Struct

from interlock.model.policy import Policy
from interlock.model.secret import BaseUrl, HeldSecret, Kept, Secret
from interlock.model.shared import Entry
from interlock.model.values import JsonObject


class BaseEvent(Struct, frozen=True, kw_only=True, omit_defaults=True, tag_field="type"):
    t: float = 0.0

    def __repr__(self) -> str:
        # Fields hold raw secrets, and a repr ends up in logs.
        return f"{type(self).__name__}(t={self.t})"


class SessionStart(BaseEvent, frozen=True, kw_only=True, tag="start"):
    """What the engine started from."""

    policy: Policy
    fingerprint_key: bytes = b""
    started_at: float = 0.0
    """Unix time at `t` = 0."""
    user_home: str = ""
    own_keys: tuple[str, ...] = ()
    """Interlock's key files and folders, which no call may read."""
    own_files: tuple[str, ...] = ()
    """Its folder, active policy files and hook settings, which no call may change."""
    inherited: tuple[HeldSecret, ...] = ()
    caller: str = ""
    """The HTTP caller whose session this is, by the name that records give it."""


class ServerStart(BaseEvent, frozen=True, kw_only=True, tag="server"):
    """A server, hook or wrapped command joined, with what it was configured with."""

    server: str
    command: tuple[str, ...] = ()
    env: dict[str, str] = {}
    url: str = ""
    headers: dict[str, str] = {}
    cwd: str = ""
    profile: str = ""
    """The tag profile of a client's built-in tools. Only Interlock sets it, never a server."""


class Seed(BaseEvent, frozen=True, kw_only=True, tag="seed"):
    """Secrets that a pod's proxy sidecar saw."""

    server: str
    secrets: tuple[Secret, ...]
    signed_in: bool = False
    """Or else these are the tokens that Interlock holds for the server, which no agent has seen."""


class Shared(BaseEvent, frozen=True, kw_only=True, tag="shared"):
    """What the other members of the scope have learnt, now or before this one started."""

    secrets: tuple[HeldSecret, ...] = ()
    entries: tuple[Entry, ...] = ()
    forget: bool = False
    """First forget all taint, as the user asked."""
    during: int = 0
    """This came while the call of that event was being judged. The call is still held, and comes after it."""


class KnownFile(Struct, frozen=True, omit_defaults=True):
    """A file that Interlock read for itself."""

    path: str
    content: bytes
    login: str = ""
    """Whose login file it is, by the name in the catalog."""
    tracked: bool = False
    """Git tracks it, so anyone who can commit may have written it."""
    unpushed: bool = False
    """This version is committed, but the repository's remote has not been seen to have it."""

    def __repr__(self) -> str:
        return f"KnownFile({self.path!r})"


class Credentials(BaseEvent, frozen=True, kw_only=True, tag="credentials"):
    """The environment, the login files and the project's dotenv files, at the start and after a change."""

    env: dict[str, str] = {}
    files: tuple[KnownFile, ...] = ()
    templates: tuple[KnownFile, ...] = ()
    """Such as `.env.example`, as git has them. What stands in one is a stock value."""


class Prompt(BaseEvent, frozen=True, kw_only=True, tag="prompt"):
    """What the user typed, and the files that the client sends the model with it."""

    server: str
    text: str
    files: tuple[KnownFile, ...] = ()
    enclosed: bool = False
    """It came from inside an enclosure, where any program can pose as the hook."""
    conversation: str = ""


class Opinion(Struct, frozen=True, omit_defaults=True):
    """What the optional local model made of a result."""

    model: str
    injection: bool = False
    error: str = ""


class Attachment(Struct, frozen=True, omit_defaults=True):
    """A file, or a piece of a large one, that a call may send by reference."""

    path: str
    content: bytes | None = None
    """None if it is there, and no part of it bears on the decision."""
    unread: str = ""
    """Why it could not be checked, in words that follow its name."""
    repository: str = ""
    """The folder of the git command that would send it. `content` is then only what the remote lacks."""
    name: str = ""
    """How a finding speaks of it, where the path does not say enough."""

    def __repr__(self) -> str:
        return "Attachment(...)"


class McpMessage(BaseEvent, frozen=True, kw_only=True, tag="mcp"):
    """One JSON-RPC message as the server sees it: its own tool names, and ids unique on the channel."""

    server: str
    to: Literal["server", "client"]
    message: JsonObject
    channel: str = ""
    """Tells apart connections that share a server id and an engine."""
    conversation: str = ""
    """The client's own id for the conversation. It is only for the records."""
    headers: dict[str, str] = {}
    """Client headers that travel on to the server."""
    cwd: str = ""
    real_paths: dict[str, str] = {}
    """Where the call's absolute paths really lead, for those behind a symlink."""
    attachments: tuple[Attachment, ...] | None = None
    """What the call sends by reference. None if nobody looked."""
    variables: dict[str, str] = {}
    """The variables of the agent's environment that such a call uses."""
    opinion: Opinion | None = None
    held: bool = True
    """False when a client only reports it afterwards, so that it can be neither stopped nor changed."""
    partial: bool = False
    """It is one piece of a result, as a generator yields them, and the call stays open."""
    tool_changed: bool = False
    """The called tool's definition differs from its stored pin, and the user has not accepted that."""
    enclosed: bool = False
    """It came from inside an enclosure, so the gateway will judge whatever a command goes on to send."""


class Approval(BaseEvent, frozen=True, kw_only=True, tag="approval"):
    """A person's answer to the question that event number `event` raised."""

    event: int
    granted: bool


class SocketEvent(BaseEvent, frozen=True, kw_only=True):
    server: str
    socket: int
    """Names one socket for the whole session."""
    address: str = ""
    port: int = 0
    local_port: int = 0
    protocol: Literal["tcp", "udp", "unix", "other"] = "tcp"
    host: str = ""
    """A name known to lead to `address`."""
    pid: int = 0
    program: str = ""
    wrapped_process: bool = False
    """The sender is the process that `exec` started, and not one of its children."""


class Connect(SocketEvent, frozen=True, kw_only=True, tag="connect"):
    denied: bool = False


class Egress(SocketEvent, frozen=True, kw_only=True, tag="egress"):
    """Bytes that a process sent, or tried to send, in order on its socket."""

    payload: bytes = b""
    via: Literal["syscall", "tls", "packet", "capture"] = "syscall"
    syscall: str = ""
    held: bool = False
    """The kernel is holding these bytes until the engine has decided. A held datagram was refused."""
    held_before: int = 0
    """How many of the bytes just before these are still held too."""
    unread: bool = False
    """Bytes left that could not be read: encrypted, or a capture without payloads."""


class SocketClose(SocketEvent, frozen=True, kw_only=True, tag="close"):
    pass


class Enclosed(BaseEvent, frozen=True, kw_only=True, tag="enclosed"):
    """A server or command is about to start behind the gateway. It comes after the machine's credentials."""

    server: str
    agent: bool = False
    """It is the command of `exec`, which runs whatever the model asks for."""
    known_hosts: tuple[str, ...] = ()
    """The names in SSH's known_hosts, as they are spelt or hashed there."""
    tunnels: tuple[str, ...] = ()
    """The kubeconfig's servers."""
    base_urls: tuple[BaseUrl, ...] = ()
    """Those in the clients' settings and on the command line."""
    stand_ins: bool = False
    """It is a true enclosure, so a token that a reply issues can be withheld from it."""


class GatewayEvent(BaseEvent, frozen=True, kw_only=True):
    server: str
    host: str
    """A name that is known to lead to the far end, or else its address. Behind a proxy, the final host."""
    port: int = 0
    address: str = ""
    other_names: tuple[str, ...] = ()
    """What else the sender called it, by SNI or `Host`."""
    tls: Literal["none", "unverified", "verified"] = "none"
    proxies: tuple[str, ...] = ()
    """Those that the sender chose."""
    inbound: bool = False
    """The far end connected to a server inside."""


OutboundKind: TypeAlias = Literal["lookup", "connect", "unread", "datagram", "http", "websocket", "tcp"]


class Outbound(GatewayEvent, frozen=True, kw_only=True, tag="outbound"):
    """What the gateway holds, until the engine has decided. A lookup's name is its `host`."""

    kind: OutboundKind
    head: bytes = b""
    """With an HTTP message's first piece, as HTTP/1.1 spells it. For `unread`, the protocol's name."""
    payload: bytes = b""
    """The next bytes, without their framing."""
    stream: int = 0
    """Names a body or a connection that comes in several events."""
    offset: int = 0
    """How many of the stream's bytes came before these."""
    held_before: int = 0
    """How many of those are still held too."""
    follows: Literal["nothing", "message", "more"] = "nothing"
    """Whether the stream ends here, goes on with another whole message, or may go on with anything."""
    aside: bool = False
    """These are trailers, or a WebSocket's control frame."""
    closed: tuple[int, ...] = ()
    """Other streams, which have ended with no event of their own."""
    whole: bool = False
    """It is all of a body or message, and the gateway can send another in its place, as a chat needs."""
    handshake: bytes = b""
    """With such a message, the head of the request that opened its WebSocket."""
    thoughts: tuple[bytes, ...] = ()
    """The digests of the signed thoughts that models have replied with since the last such event."""


class Reply(GatewayEvent, frozen=True, kw_only=True, tag="reply"):
    """A small HTTP response that may bring a secret."""

    request: bytes
    """The head that it answers, and the start of that body."""
    head: bytes
    payload: bytes
    """With its content codings undone."""


class Withhold(BaseEvent, frozen=True, kw_only=True, tag="withhold"):
    """A file or an environment that an enclosure is about to be shown."""

    payload: bytes
    hide: bool = True
    """False for what an enclosure wrote, where only the stand-ins are of interest."""


class Recalled(BaseEvent, frozen=True, kw_only=True, tag="recalled"):
    """What the vault has: for the stand-ins in the next event, or before an enclosure starts."""

    kept: tuple[Kept, ...] = ()
    settled: dict[str, tuple[str, ...]] | None = None
    """By fingerprint, the hosts of each credential that an enclosure has known."""
    withheld: tuple[str, ...] = ()
    """The fingerprints of those that one has had a stand-in for."""


class Lookup(BaseEvent, frozen=True, kw_only=True, tag="lookup"):
    """Where a name leads, by a source that the watched process does not control."""

    name: str
    addresses: tuple[str, ...]


class FileOpen(BaseEvent, frozen=True, kw_only=True, tag="open"):
    server: str
    path: str
    content: bytes | None = None
    """None when the file was not captured."""
    truncated: bool = False
    pid: int = 0
    program: str = ""


class Loss(BaseEvent, frozen=True, kw_only=True, tag="loss"):
    """Events that never reached the engine."""

    where: str
    count: int
    server: str = ""
    egress_stopped: bool = False


class Fault(BaseEvent, frozen=True, kw_only=True, tag="fault"):
    """Interlock itself failed on the message before this event. `cause` holds none of its text."""

    cause: str
    server: str = ""


class Outcome(BaseEvent, frozen=True, kw_only=True, tag="outcome"):
    """What enforcing the decision on event number `event` really achieved."""

    event: int
    server: str = ""
    killed: bool = False
    """None of the server's processes is left."""
    bytes_left: int = 0
    """This much of the secret was seen to leave, and more may have. 0 when the kernel held it."""


class PolicyReload(BaseEvent, frozen=True, kw_only=True, tag="reload"):
    policy: Policy
    own_files: tuple[str, ...] = ()


class Skipped(BaseEvent, frozen=True, kw_only=True, tag="skipped"):
    """Stands in for a trace line that is not to be judged, so that later events keep their numbers."""

    reason: str = ""


OtherEvent: TypeAlias = (
    SessionStart
    | ServerStart
    | Seed
    | Credentials
    | Prompt
    | Shared
    | Approval
    | Connect
    | Egress
    | SocketClose
    | Enclosed
    | Outbound
    | Reply
    | Withhold
    | Recalled
    | Lookup
    | FileOpen
    | Loss
    | Fault
    | Outcome
    | PolicyReload
    | Skipped
)
Event: TypeAlias = McpMessage | OtherEvent
