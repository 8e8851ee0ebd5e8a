"""Ask servers for their tools, through the very `interlock run` that their clients will start."""

import asyncio
import contextlib
import json
import os
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from interlock.clients.entries import env_file, fill, read_launch
from interlock.clients.wrapping import NewServer
from interlock.model.values import JsonObject

PROBE_SECONDS = 30.0
EXIT_SECONDS = 5.0
MAX_AT_ONCE = 8
MAX_PAGES = 50
MAX_LINE_BYTES = 64 * 1024 * 1024
_HELLO = {
    "protocolVersion": "2025-11-25",
    "capabilities": {},
    "clientInfo": {"name": "interlock", "version": "1"},
}


class NoToolListError(Exception):
    """Says why. The error that came as an answer is kept apart, as it may hold a server's own words."""

    def __init__(self, cause: str, answer: str = "") -> None:
        super().__init__(cause)
        self.answer = answer


class NotTriedError(NoToolListError):
    pass


def list_tools(servers: Sequence[NewServer]) -> list[list[JsonObject] | NoToolListError]:
    async def probe_all() -> list[list[JsonObject] | NoToolListError]:
        turn = asyncio.Semaphore(MAX_AT_ONCE)

        async def probe(server: NewServer) -> list[JsonObject] | NoToolListError:
            async with turn:
                try:
                    # A folder of its own, so that a trial leaves no pins, taint or audit records.
                    with tempfile.TemporaryDirectory() as home:
                        return await _probe(server, home)
                except NoToolListError as error:
                    return error
                except (OSError, ValueError):
                    return NoToolListError("it could not be started")

        return await asyncio.gather(*map(probe, servers))

    return asyncio.run(probe_all())


async def _probe(server: NewServer, home: str) -> list[JsonObject]:
    def filled(text: object) -> str:
        if (value := fill(str(text), server.folder)) is None:
            raise NotTriedError("it uses a variable that only its client knows")
        return value

    entry, launch = server.wrapped, read_launch(server.wrapped)
    assert launch is not None
    options = [word for option in launch.options if option[0].endswith("-env") for word in option]
    env = {name: filled(value) for name, value in (entry.get("env") or {}).items()}
    return await tools_through_run(
        ["--home", home, "--name", server.id, *options, "--", *map(filled, launch.command)],
        PROBE_SECONDS,
        cwd=server.folder / filled(entry.get("cwd") or "."),
        env={**os.environ, **env_file(entry, server.folder), **env},
    )


async def tools_through_run(
    arguments: Sequence[str], seconds: float, cwd: Path | None = None, env: Mapping[str, str] | None = None
) -> list[JsonObject]:
    """Start `interlock run` with these arguments, outside any scope, and be its client."""
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", "interlock", "run", "--sensor", "disabled", "--no-scope", *arguments),
        cwd=cwd,
        env=env,
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.DEVNULL,
        limit=MAX_LINE_BYTES,
    )
    assert process.stdin is not None
    assert process.stdout is not None
    try:
        return await asyncio.wait_for(_converse(process.stdout, process.stdin), seconds)
    except TimeoutError:
        raise NoToolListError(f"it did not answer in {seconds:.0f} s") from None
    finally:
        process.stdin.close()
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(process.wait(), EXIT_SECONDS)
        if process.returncode is None:
            process.kill()
            await process.wait()


async def _converse(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> list[JsonObject]:
    def send(**message: object) -> None:
        writer.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")

    async def ask(number: int, method: str, params: JsonObject) -> JsonObject:
        send(id=number, method=method, params=params)
        while line := await reader.readline():
            message = json.loads(line)
            if message.get("id") == number and "method" not in message:
                if not isinstance(result := message.get("result"), dict):
                    raise NoToolListError(f"its {method} failed", message.get("error", {}).get("message", ""))
                return result
        raise NoToolListError("it could not be started")

    if "tools" not in (await ask(0, "initialize", _HELLO)).get("capabilities", {}):
        return []
    send(method="notifications/initialized")
    tools: list[JsonObject] = []
    params: JsonObject = {}
    for number in range(1, MAX_PAGES + 1):
        page = await ask(number, "tools/list", params)
        listed = page.get("tools")
        tools += [tool for tool in (listed if isinstance(listed, list) else ()) if isinstance(tool, dict)]
        if not page.get("nextCursor"):
            break
        params = {"cursor": page["nextCursor"]}
    return tools
