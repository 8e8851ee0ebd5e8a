"""The hook's own process: hand stdin to the resident, and its answer to the client.

It runs twice for every tool call, so it parses nothing and imports only what `dial` does.
"""

import _signal  # type: ignore[import-not-found]
import os

from interlock.hooks.dial import DONE, ask, policy_source
from interlock.model.errors import InterlockError
from interlock.scope.place import DEFAULT_SCOPE, scope_folder

CLIENTS = ("claude-code", "codex", "gemini")
PROMPT_EVENTS = ("UserPromptSubmit", "BeforeAgent")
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
            status = _despite(str(error), policy_source(policy), event)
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
        outcome, output, messages = ask(name, source, record and os.path.abspath(record), client, event)
    except InterlockError as error:
        return _despite(str(error), source, event)
    except OSError as error:
        cause = f"The scope {name!r} cannot be reached ({error.strerror}). {_OWN_FOLDER}"
        return _despite(cause, source, event)
    if outcome != DONE:
        return _despite(messages.decode(errors="replace"), source, event)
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

    try:
        if json.loads(event)["hook_event_name"] not in PROMPT_EVENTS:
            return False
    except (ValueError, LookupError, TypeError, RecursionError):
        return False
    warning = f"Interlock did not search this prompt for secrets. {_printable(cause)}\n{_PROMPT_FIX}"
    _write(1, json.dumps({"systemMessage": warning}).encode() + b"\n")
    return True


def _despite(cause: str, source: str, event: bytes) -> int:
    """Nothing was judged. Only a valid policy that says so lets the call go on."""
    if _excuses_a_prompt(cause, event):
        return 0
    from interlock.policy.loader import find_policy, load_policy

    try:
        policy = load_policy(find_policy(source or None, use_cwd=False)).policy
        blocks = policy.fail_closed and policy.enforcement == "block"
    except InterlockError:
        blocks = True
    _complain(f"{cause}\nUNCHECKED, so {'refused' if blocks else 'let through as the policy says'}.")
    return BLOCK if blocks else 0


def _printable(text: str) -> str:
    return "".join(letter if letter.isprintable() or letter == "\n" else "?" for letter in text)


def _complain(text: str) -> None:
    _write(2, f"interlock: {_printable(text)}\n".encode())


def _write(descriptor: int, data: bytes) -> None:
    view = memoryview(data)
    while view:
        view = view[os.write(descriptor, view) :]
