"""The hook's own process: hand stdin to the daemon, starting it if need be, and its answer to the client.

It runs twice for every tool call, so it parses nothing and imports next to nothing. Everything on the socket
is a frame: four bytes of length, then that many bytes. An empty one says that the daemon is still at work.

    hook:    the client's name, NUL, the environment as a frame, the event
    daemon:  DONE or FAILED, NUL, the output, NUL, the messages

Clients take any exit status but 2 as leave to go ahead, so every failure here must end in a chosen status.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import os

from interlock.model.errors import InterlockError
from interlock.scope.place import (
    DEFAULT_SCOPE,
    ENCLOSURE_SOCKET,
    NO_ANSWER,
    SOCKET,
    connect,
    greeting,
    is_enclosed,
    scope_folder,
)

PROTOCOL = 3
"""Part of the socket's name, so that after an upgrade the old daemon is left alone until it is idle."""
DONE, FAILED, READY = b"done", b"failed", b"ready"
SILENCE_SECONDS = 15.0
START_SECONDS = 30.0
MAX_ATTEMPTS = 5
_HEADER_BYTES = 4

CLIENTS = ("claude-code", "codex", "gemini", "cursor", "copilot")
PROMPT_EVENTS = ("UserPromptSubmit", "BeforeAgent", "beforeSubmitPrompt")
BLOCK = 2
DEADLINE_SECONDS = 45
"""A client that gives up on a hook runs the tool, and Gemini CLI gives up after 60 s."""
MAX_INPUT_BYTES = 128 * 1024 * 1024
_CHUNK_BYTES = 1 << 16
_OWN_FOLDER = "Give --home a folder that you can write to."
_PROMPT_FIX = "`interlock doctor` checks the set-up, and `interlock unwrap` removes the hooks."


def relay(client: str, policy: str | None, scope: str | None, home: str | None, record: str | None) -> None:
    """Ends the process."""
    status, event = BLOCK, b""
    try:
        try:
            if home:
                os.environ["INTERLOCK_HOME"] = home
            for number in (_signal.SIGALRM, _signal.SIGTERM, _signal.SIGHUP):
                _signal.signal(number, _interrupt)
            _signal.alarm(DEADLINE_SECONDS)
            event = _read_input()
        except InterlockError as error:
            status = _unchecked(str(error), policy_source(policy), event)
        else:
            name = DEFAULT_SCOPE if scope is None else scope
            status = _relay(client, policy_source(policy), name, record or "", event)
    except BaseException as error:
        cause = (
            str(error) if isinstance(error, InterlockError) else f"The hook failed ({type(error).__name__})."
        )
        if _excuses_a_prompt(cause, event):
            status = 0
        else:
            _complain(cause)
    finally:
        os._exit(status)


def _relay(client: str, source: str, name: str, record: str, event: bytes) -> int:
    scope_folder(name)
    try:
        outcome, output, messages = call_daemon(
            name, source, record and os.path.abspath(record), client, event
        )
    except InterlockError as error:
        return _unchecked(str(error), source, event)
    except OSError as error:
        cause = f"The scope {name!r} cannot be reached ({error.strerror}). {_OWN_FOLDER}"
        return _unchecked(cause, source, event)
    if outcome != DONE:
        return _unchecked(messages.decode(errors="replace"), source, event)
    _write(1, output)
    _write(2, messages)
    return 0


def _interrupt(number: int, _: object) -> None:
    timed_out = number == _signal.SIGALRM
    raise InterlockError(f"No verdict came in {DEADLINE_SECONDS} s." if timed_out else "The hook was ended.")


def _read_input() -> bytes:
    chunks, size = [], 0
    while chunk := os.read(0, _CHUNK_BYTES):
        chunks.append(chunk)
        size += len(chunk)
        if size > MAX_INPUT_BYTES:
            raise InterlockError(f"The hook's input is larger than the limit of {MAX_INPUT_BYTES >> 20} MiB.")
    return b"".join(chunks)


def _excuses_a_prompt(cause: str, event: bytes) -> bool:
    """Status 2 would erase a prompt, and every later one, so the user gets a warning in its place."""
    import json

    if (name := _name_of(event)) not in PROMPT_EVENTS:
        return False
    warning = f"Interlock did not search this prompt for secrets. {printable(cause)}\n{_PROMPT_FIX}"
    answer = {"continue": True, "user_message": warning} if _is_cursors(name) else {"systemMessage": warning}
    _write(1, json.dumps(answer).encode() + b"\n")
    return True


def _name_of(event: bytes) -> str:
    import json

    try:
        payload = json.loads(event)
        return str(payload.get("hook_event_name") or payload["hookEventName"])
    except (ValueError, LookupError, AttributeError, RecursionError):
        return ""


def _is_cursors(name: str) -> bool:
    return name[:1].islower()


def _unchecked(cause: str, source: str, event: bytes) -> int:
    """Nothing was judged. Only a valid policy that says so lets the call go on."""
    if _excuses_a_prompt(cause, event):
        return 0
    from interlock.policy.loader import find_policy, load_policy

    try:
        policy = load_policy(find_policy(source or None, use_cwd=False)).policy
        blocks = policy.fails_closed
    except InterlockError:
        blocks = True
    _complain(f"{cause}\nUNCHECKED, so {'refused' if blocks else 'let through as the policy says'}.")
    if not blocks and _is_cursors(_name_of(event)):
        _write(1, b'{"permission": "allow"}\n')
    return BLOCK if blocks else 0


def printable(text: str) -> str:
    return "".join(letter if letter.isprintable() or letter == "\n" else "?" for letter in text)


def _complain(text: str) -> None:
    _write(2, f"interlock: {printable(text)}\n".encode())


def _write(descriptor: int, data: bytes) -> None:
    view = memoryview(data)
    while view:
        view = view[os.write(descriptor, view) :]


def policy_source(policy: str | None) -> str:
    """What a --policy means to a process in another folder. Empty stands for the user's own policy."""
    if not policy:
        return ""
    if "/" not in policy and "." not in policy:
        if not os.path.lexists(policy):
            return policy
        from interlock.policy.layers import preset_names

        if policy in preset_names():
            return policy
    return os.path.abspath(os.path.expanduser(policy))


def socket_path(scope: str, policy: str, record: str) -> str:
    """A scope has one daemon for each policy and --record."""
    options = "default"
    if policy or record:
        from _blake2 import blake2s

        options = blake2s(os.fsencode(f"{policy}\0{record}"), digest_size=8).hexdigest()
    return os.path.join(scope_folder(scope), f"hooks{PROTOCOL}-{options}.{SOCKET}")


def _frame(content: bytes) -> bytes:
    """As `wire.frames` makes them. Importing that would cost every tool call two more modules."""
    return len(content).to_bytes(_HEADER_BYTES) + content


def stalled(scope: str) -> InterlockError:
    return InterlockError(f"The scope {scope!r} does not answer.", f"Run `interlock scope stop {scope}`.")


def read_request(frame: bytes) -> tuple[str, dict[str, str], bytes]:
    """The client, the hook's environment, and the event."""
    client, _, body = frame.partition(b"\0")
    end = _HEADER_BYTES + int.from_bytes(body[:_HEADER_BYTES], "big")
    pairs = (entry.partition("=") for entry in os.fsdecode(body[_HEADER_BYTES:end]).split("\0") if entry)
    return client.decode(), {name: value for name, _, value in pairs}, body[end:]


def call_daemon(scope: str, policy: str, record: str, client: str, event: bytes) -> list[bytes]:
    """The daemon's outcome, output and messages."""
    path, variables = socket_path(scope, policy, record), b"\0".join(map(b"=".join, os.environb.items()))
    request = b"".join((client.encode(), b"\0", _frame(variables), event))
    if is_enclosed():
        return _call_enclosure(_frame(greeting("hook", policy, record)) + _frame(request))
    for _ in range(MAX_ATTEMPTS):
        connection = connect(path, SILENCE_SECONDS)
        if connection is None:
            _start(path, scope, policy, record)
            continue
        try:
            connection.sendall(_frame(request))
            return _next_frame(connection).split(b"\0", 2)
        except TimeoutError:
            raise stalled(scope) from None
        except ConnectionError:
            continue
        finally:
            connection.close()
    raise InterlockError(f"The scope {scope!r} keeps ending before it answers.", "Run `interlock doctor`.")


def _call_enclosure(request: bytes) -> list[bytes]:
    """No daemon can run in there, where the keys are hidden. The Interlock outside answers in its place."""
    try:
        if connection := connect(ENCLOSURE_SOCKET, DEADLINE_SECONDS):
            connection.sendall(request)
            return _next_frame(connection).split(b"\0", 2)
    except OSError:
        pass
    raise InterlockError(*NO_ANSWER)


def _start(path: str, scope: str, policy: str, record: str) -> None:
    """Once, however many hooks want it at the same moment."""
    import subprocess
    import sys
    from pathlib import Path

    from interlock.scope.control import STARTING, is_listening, take_lock
    from interlock.system.home import make_private_folder

    try:
        folder = make_private_folder(Path(path).parent)
    except InterlockError as error:
        raise InterlockError(error.cause, _OWN_FOLDER) from None
    too_slow = InterlockError(f"The scope {scope!r} did not start in {START_SECONDS:.0f} s.", "Try again.")
    turn = take_lock(path, STARTING, START_SECONDS)
    if turn is None:
        raise too_slow
    try:
        if is_listening(path):
            return
        # -P keeps a project's own files from standing in for our modules.
        started = subprocess.run(
            [sys.executable, "-P", "-m", "interlock", "scope", "serve-hooks", scope, "--", policy, record],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env={**os.environ, "INTERLOCK_HOME": str(folder.parent.parent)},
            start_new_session=True,
            timeout=START_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise too_slow from None
    finally:
        os.close(turn)
    if started.stdout != READY and started.stderr:
        reason = started.stderr.decode(errors="replace").strip().removeprefix("interlock: ")
        if reason.startswith("Traceback"):
            reason = reason.splitlines()[-1]
        raise InterlockError(f"The scope {scope!r} cannot start: {reason}")


def _next_frame(connection: _socket.socket) -> bytes:
    size = 0
    while not size:
        size = int.from_bytes(_exactly(connection, _HEADER_BYTES), "big")
    return _exactly(connection, size)


def _exactly(connection: _socket.socket, size: int) -> bytes:
    chunks = []
    while size:
        chunks.append(connection.recv(min(size, _CHUNK_BYTES)))
        if not chunks[-1]:
            raise ConnectionResetError
        size -= len(chunks[-1])
    return b"".join(chunks)
