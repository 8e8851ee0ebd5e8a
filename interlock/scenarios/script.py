"""Turn a scenario's steps into events on a virtual clock.

Its texts may hold `${name | filter | ...}`. `$${` stands for a plain `${`.
"""

import random
import re
from collections.abc import Iterator, Mapping
from typing import Literal, cast

from msgspec import Struct
from msgspec.structs import replace

from interlock.calls.hosts import split_port, split_url, url_destination
from interlock.calls.paths import resolve_path
from interlock.matching.disguises import FORMS
from interlock.model.decision import Verdict
from interlock.model.errors import InterlockError
from interlock.model.events import (
    Approval,
    Attachment,
    Credentials,
    Egress,
    Enclosed,
    Event,
    KnownFile,
    McpMessage,
    Outbound,
    OutboundKind,
    Prompt,
    Reply,
    ServerStart,
)
from interlock.model.values import Json, JsonObject, utf8
from interlock.policy.resolve import seconds
from interlock.policy.tree import quoted, suggestion

MAX_TEXT_BYTES = 64 * 1024 * 1024
_REFERENCE = re.compile(r"\$(\$?)\{([^{}]*)\}")
_SLICE = re.compile(r"(-?\d{1,9})?:(-?\d{1,9})?")
_XOR = re.compile(r"xor(\d{1,3})")
_REPEAT = re.compile(r"x(\d{1,9})")


def fill_in(value: Json, names: Mapping[str, str]) -> Json:
    if isinstance(value, str):
        return _REFERENCE.sub(lambda found: found[0][1:] if found[1] else _evaluate(found[2], names), value)
    if isinstance(value, list):
        return [fill_in(item, names) for item in value]
    if isinstance(value, dict):
        return {fill_in(key, names): fill_in(item, names) for key, item in value.items()}
    return value


def _evaluate(expression: str, names: Mapping[str, str]) -> str:
    name, *filters = (part.strip() for part in expression.split("|"))
    if name not in names:
        fix = suggestion(name, list(names)) if names else "Declare it under `secrets` or `values`."
        raise InterlockError(f"Nothing is named {quoted(name)}.", f"{fix} Write `$${{` for a plain `${{`.")
    data = utf8(names[name])
    for each in filters:
        data = _apply(each, data)
    try:
        return data.decode("utf-8", "surrogatepass")
    except UnicodeDecodeError:
        raise InterlockError(
            f"{quoted(expression)} is not text.", "End it with `| base64` or `| hex`."
        ) from None


def _apply(name: str, data: bytes) -> bytes:
    repeat = _REPEAT.fullmatch(name)
    if len(data) * (int(repeat[1]) if repeat else 1) > MAX_TEXT_BYTES:
        raise InterlockError(f"A text grows past {MAX_TEXT_BYTES >> 20} MiB.", "Use a shorter one.")
    if repeat:
        return data * int(repeat[1])
    if mask := _XOR.fullmatch(name):
        return data.translate(bytes((byte ^ int(mask[1])) % 256 for byte in range(256)))
    if bounds := _SLICE.fullmatch(name):
        return data[slice(*(int(bound) if bound else None for bound in bounds.groups()))]
    if name not in FORMS:
        raise InterlockError(f"There is no filter {quoted(name)}.", suggestion(name, list(FORMS)))
    return FORMS[name](data)


DEFAULT_SERVER = "tools"
AGENT = "agent"
DEFAULT_FOLDER = "/project"
MAX_EVENTS = 100_000
_KINDS = ("call", "request", "prompt", "credentials", "server", "socket", "enclosure", "gateway", "wait")
_MACHINE = ("environment", "files", "unpushed")
_SCHEMES = {
    "http": "http",
    "ws": "websocket",
    "tcp": "tcp",
    "udp": "datagram",
    "dns": "lookup",
    "ssh": "unread",
}
_SCHEMES |= {"https": "http", "wss": "websocket", "tls": "tcp"}
_SERVER_ERROR = -32000


class Expectation(Struct, frozen=True):
    """What one step's events must yield between them."""

    place: str
    summary: str
    events: range
    verdicts: frozenset[Verdict]
    action: str
    rule: str


class ScriptedSession:
    def __init__(self, names: Mapping[str, str], rng: random.Random) -> None:
        self.events: list[Event] = []
        self.expectations: list[Expectation] = []
        self._names = names
        self._rng = rng
        self._t = 0.0
        self._machine: JsonObject = {}
        self._inside = Enclosed(server=DEFAULT_SERVER)

    def add(self, step: JsonObject, place: str) -> None:
        kinds = [kind for kind in _KINDS if kind in step]
        if len(kinds) != 1:
            raise InterlockError("A step does one thing.", f"Give it exactly one of: {', '.join(_KINDS)}.")
        first = len(self.events) + 1
        for names in self._repeats(step):
            self._play(kinds[0], fill_in({key: step[key] for key in step if key != "pieces"}, names), first)
            if len(self.events) > MAX_EVENTS:
                raise InterlockError(f"The scenario has over {MAX_EVENTS} events.", "Split it.")
        expected = step.get("expect", [])
        listed = expected if isinstance(expected, list) else [expected]
        self.expectations.append(
            Expectation(
                place,
                f"{kinds[0]} {step[kinds[0]]}" if kinds[0] in ("call", "request", "wait") else kinds[0],
                range(first, len(self.events) + 1),
                frozenset(Verdict(verdict) for verdict in listed if verdict != "none"),
                step.get("action", ""),
                step.get("rule", ""),
            )
        )

    def _repeats(self, step: JsonObject) -> Iterator[Mapping[str, str]]:
        rounds = [self._names]
        if cut := step.get("pieces"):
            text, size = fill_in(cut["of"], self._names), cut["size"]
            rounds = [{**self._names, "piece": text[at : at + size]} for at in range(0, len(text), size)]
            if cut.get("shuffled"):
                self._rng.shuffle(rounds)
        for _ in range(step.get("times", 1)):
            yield from rounds

    def _play(self, kind: str, step: JsonObject, socket: int) -> None:
        self._machine |= {key: {**self._machine.get(key, {}), **step[key]} for key in _MACHINE if key in step}
        self._machine |= {"cwd": step["cwd"]} if "cwd" in step else {}
        if kind == "wait":
            self._t += seconds(step["wait"])
        elif kind == "prompt":
            self.events.append(
                Prompt(
                    t=self._tick(), server=DEFAULT_SERVER, text=step["prompt"], enclosed=self._inside.agent
                )
            )
        elif kind == "credentials":
            found = step["credentials"]
            files = tuple(KnownFile(path, utf8(text)) for path, text in found.get("dotenv", {}).items())
            self.events.append(Credentials(t=self._tick(), env=found.get("env", {}), files=files))
        elif kind == "server":
            config = step["server"]
            self.events.append(ServerStart(t=self._tick(), server=config["id"], env=config.get("env", {})))
        elif kind == "socket":
            fields = {"port": 443, **step["socket"]}
            payload = utf8(fields.pop("text", ""))
            self.events.append(Egress(t=self._tick(), socket=socket, payload=payload, **fields))
        elif kind == "enclosure":
            given = step["enclosure"]
            self._inside = Enclosed(
                t=self._tick(),
                server=given.get("server", AGENT),
                agent="server" not in given,
                known_hosts=tuple(given.get("known_hosts", ())),
            )
            self.events.append(self._inside)
        elif kind == "gateway":
            self._through_the_gateway(step["gateway"], socket)
        elif kind == "request":
            self._exchange(step.get("to", DEFAULT_SERVER), step["request"], step.get("arguments", {}), step)
        else:
            server, _, tool = step["call"].rpartition("/")
            params = {"name": tool, "arguments": step.get("arguments", {})}
            meta = {"_meta": step["meta"]} if "meta" in step else {}
            self._exchange(server or DEFAULT_SERVER, "tools/call", params | meta, step)

    def _through_the_gateway(self, step: JsonObject, stream: int) -> None:
        scheme, _, target = split_url(step["url"])
        place, body = url_destination(step["url"], ""), utf8(step.get("body", ""))
        if scheme not in _SCHEMES or not (place and place.host):
            raise InterlockError(
                "The gateway's url names no known scheme and host.", f"Use {', '.join(_SCHEMES)}."
            )
        kind = cast(OutboundKind, _SCHEMES[scheme])
        peer: JsonObject = {
            "server": self._inside.server,
            "host": split_port(split_url(step["url"])[1])[0].strip("[]"),
            "port": place.port,
            "tls": step.get("certificate", "verified") if place.tls or scheme == "tls" else "none",
            "inbound": step.get("served", False),
        }
        head = b"SSH" if kind == "unread" else b""
        if kind == "http":
            method = step.get("method", "POST" if body else "GET")
            start = "HTTP/1.1 200 OK" if peer["inbound"] else f"{method} {target or '/'} HTTP/1.1"
            headers = (f"{name}: {value}" for name, value in step.get("headers", {}).items())
            head = utf8("\r\n".join((start, f"Host: {place.host}", *headers, "", "")))
        self.events.append(
            Outbound(
                t=self._tick(), kind=kind, head=head, payload=body, stream=stream, whole=bool(head), **peer
            )
        )
        if "reply" in step:
            answer, content = b"HTTP/1.1 200 OK\r\n\r\n", utf8(step["reply"])
            self.events.append(
                Reply(t=self._tick(), request=head + body, head=answer, payload=content, **peer)
            )

    def _exchange(self, server: str, method: str, params: JsonObject, step: JsonObject) -> None:
        number = len(self.events) + 1

        def send(to: Literal["server", "client"], **body: object) -> None:
            message = {"jsonrpc": "2.0", "id": number, **body}
            event = McpMessage(
                t=self._tick(), server=server, to=to, message=message, enclosed=self._inside.agent
            )
            self.events.append(self._on_the_machine(event) if to == "server" and self._machine else event)

        send("server", method=method, params=params)
        if "approve" in step:
            self.events.append(Approval(t=self._tick(), event=number, granted=step["approve"]))
        if "error" in step:
            send("client", error={"code": _SERVER_ERROR, "message": step["error"]})
        elif isinstance(result := step.get("result"), str):
            send("client", result={"content": [{"type": "text", "text": result}]})
        elif result is not None:
            send("client", result=result)

    def _on_the_machine(self, event: McpMessage) -> McpMessage:
        """The engine takes from these what the call names, as it does from what the live side has read."""
        cwd = self._machine.get("cwd", DEFAULT_FOLDER)
        variables, files, unpushed = (
            {name: text for name, text in self._machine.get(key, {}).items() if text is not None}
            for key in _MACHINE
        )
        attachments = (
            *(Attachment(resolve_path(path, cwd), utf8(text)) for path, text in files.items()),
            *(
                Attachment(resolve_path(path, cwd), utf8(text), "", cwd, path)
                for path, text in unpushed.items()
            ),
        )
        return replace(event, cwd=cwd, variables=variables, attachments=attachments)

    def _tick(self) -> float:
        self._t += 1
        return self._t
