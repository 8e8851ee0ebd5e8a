"""The `interlock` executable."""

import os
import sys

_HOOK_OPTIONS = ("--policy", "--scope", "--home", "--record")


def main() -> None:
    if sys.argv[1:2] == ["hook"]:
        _hook(sys.argv[2:])
    else:
        _run_app()


def _run_app() -> None:
    # Or another file would get a closed stream's number. A command that we run finds it closed again.
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, os.O_RDWR), mode, errors="replace"))
    from interlock.cli.app import run

    run()


def _hook(words: list[str]) -> None:
    """A hook runs on every tool call, so its usual command line is read without loading Typer."""
    try:
        from interlock.hooks.relay import CLIENTS, relay

        options, clients, rest = {}, [], iter(words)
        for word in rest:
            name, equals, value = word.partition("=")
            if name in _HOOK_OPTIONS:
                options[name] = value if equals else next(rest, "")
            else:
                clients.append(word)
        if len(clients) == 1 and clients[0] in CLIENTS and all(options.values()):
            relay(clients[0], *map(options.get, _HOOK_OPTIONS))
        _run_app()
    except Exception as error:
        # Clients take any status but 2 as leave to go ahead, and Python's own is 1.
        print(f"interlock: the hook failed ({type(error).__name__}).", file=sys.stderr)
        sys.exit(2)
